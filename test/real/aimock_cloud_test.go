//go:build real

package real_test

import (
	"strings"
	"testing"
)

// aimock writes Bedrock's binary frames with an encoder of its own.
func TestAimockAsEachCloud(t *testing.T) {
	mock := startAimock(t)
	for model, path := range map[string]string{
		"azure/gpt-6.2-sol": "", "azure/DeepSeek-V4": "", "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0": "",
		"vertex/gemini-4-carbon": "/v1/projects/p/locations/global",
	} {
		run := newWorkspace(t).belay("run", "--model", model, "--base-url", mock.url+path, "--json", "Where is the key?").wantCode(0)
		if call, end := run.one("call.finished"), run.one("turn.finished"); call.Status != "ok" || !strings.Contains(end.Output, "flowerpot by the door") {
			t.Errorf("%s: the call was %s, and the answer %q", model, call.Status, end.Output)
		}
	}
}
