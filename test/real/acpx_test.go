//go:build real

package real_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/acptest"
	"github.com/belay/belay/internal/testkit/modeltest"
)

func TestAcpxDrivesBelay(t *testing.T) {
	const before = "\uFEFFone\r\ntwo\r\n"
	for _, c := range []struct {
		flag, told, file string
		code             int
	}{
		{"--approve-all", "marked", "\uFEFF1\r\ntwo\r\nmark\r\n", 0},
		{"--deny-all", "tool_approval_denied", before, 5},
	} {
		t.Run(c.flag, func(t *testing.T) {
			replies := []modeltest.Reply{
				{Reasoning: "A plan first.", Calls: []modeltest.Call{
					{Tool: "update_plan", Input: `{"plan":[{"step":"Edit","status":"in_progress"}]}`},
					{Tool: "read", Input: `{"path":"list.txt"}`},
					{Tool: "edit", Input: `{"path":"list.txt","old_text":"one","new_text":"1"}`},
					{Tool: "bash", Input: `{"command":"printf 'mark\\r\\n' >> list.txt; echo marked"}`},
				}},
				{Text: "Finished."},
			}
			model := modeltest.New(t, func(r modeltest.Request) modeltest.Reply { return replies[min(r.N, 1)] })
			w := newWorkspace(t)
			file := filepath.Join(w.dir, "list.txt")
			if err := os.WriteFile(file, []byte(before), 0o644); err != nil {
				t.Fatal(err)
			}
			sent := w.acpx(c.flag, c.code, "--model openai/mock --context-window 100000 --approve ask --base-url "+model.URL)

			for _, want := range []string{`"agent_thought_chunk"`, `"plan"`, `"diff"`, `"usage_update"`, "fs/read_text_file", "session/request_permission", "Finished.", `"end_turn"`} {
				if !strings.Contains(sent, want) {
					t.Errorf("belay never sent %s:\n%s", want, sent)
				}
			}
			if got, _ := os.ReadFile(file); string(got) != c.file {
				t.Errorf("the file holds %q, want %q", got, c.file)
			}
			if seen := model.Requests()[1].Messages; !strings.Contains(seen[len(seen)-1].Content, c.told) {
				t.Errorf("the model was told %q, want %q", seen[len(seen)-1].Content, c.told)
			}
		})
	}
}

// acpx runs one prompt, and gives all that belay sent, each line of which must fit the official schema.
func (w workspace) acpx(policy string, code int, flags string) (sent string) {
	t, dir, tapped := w.t, installed(w.t, "acpx"), w.t.TempDir()
	agent := filepath.Join(tapped, "agent")
	script := fmt.Sprintf("#!/bin/sh\ntee '%[1]s/in' | '%[2]s' acp %[3]s | tee '%[1]s/out'\n", tapped, binary, flags)
	if err := os.WriteFile(agent, []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(dir, "bin/node"), filepath.Join(dir, "bin/acpx"),
		"--agent", agent, policy, "--format", "json", "--timeout", "60", "exec", "Mark the list.")
	cmd.Dir, cmd.Env = w.dir, w.env
	if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code {
		t.Fatalf("acpx: %v, want exit %d\n%s", err, code, out)
	}

	schemas := filepath.Join(dir, "lib/node_modules/@agentclientprotocol/sdk/schema/v1")
	checker := acptest.New(t, filepath.Join(schemas, "schema.json"), filepath.Join(schemas, "schema.unstable.json"))
	in, _ := os.ReadFile(filepath.Join(tapped, "in"))
	out, _ := os.ReadFile(filepath.Join(tapped, "out"))
	for line := range bytes.Lines(in) {
		_ = checker.Check(line, acptest.Client) // only so that it knows the requests
	}
	for line := range bytes.Lines(out) {
		if err := checker.Check(line, acptest.Agent); err != nil {
			t.Error(err)
		}
	}
	if checker.Check([]byte(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"plan"}}}`), acptest.Agent) == nil {
		t.Error("the official schema took a plan with no entries")
	}
	return string(out)
}
