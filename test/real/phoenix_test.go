//go:build real

package real_test

import (
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// servePhoenix runs Phoenix on a loopback port of its own choice, with nothing
// fetched or reported. No setting keeps its gRPC port to loopback, so that is left shut.
const servePhoenix = `
import os, sys
os.environ.update(
    PHOENIX_HOST="127.0.0.1", PHOENIX_PORT="0", PHOENIX_TELEMETRY_ENABLED="false",
    PHOENIX_ALLOW_EXTERNAL_RESOURCES="false", PHOENIX_DISABLE_AGENT_ASSISTANT="true",
    PHOENIX_ENABLE_MCP_SERVER="false", PHOENIX_ALLOWED_SANDBOX_PROVIDERS="NONE",
)
import uvicorn
from phoenix.server.grpc_server import GrpcServer
from phoenix.server.main import main

async def stay_shut(self):
    pass

def announce(self, sockets):
    print("listening on http://%s:%d" % sockets[0].getsockname(), flush=True)

GrpcServer.__aenter__ = stay_shut
uvicorn.Server._log_started_message = announce
sys.argv = ["phoenix", "serve"]
main()
`

type phoenixSpan struct {
	Name    string
	Kind    string    `json:"span_kind"`
	Parent  string    `json:"parent_id"`
	Start   time.Time `json:"start_time"`
	Context struct {
		Trace string `json:"trace_id"`
		Span  string `json:"span_id"`
	}
	Attributes map[string]any
}

// phoenixSpans waits for n spans, since Phoenix stores them after it has answered.
func phoenixSpans(t *testing.T, url string, n int) []phoenixSpan {
	t.Helper()
	var page struct{ Data []phoenixSpan }
	for deadline := time.Now().Add(patience); len(page.Data) < n; <-time.After(100 * time.Millisecond) {
		resp, err := http.Get(url + "/v1/projects/default/spans")
		if err != nil {
			t.Fatal(err)
		}
		data, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if err != nil || time.Now().After(deadline) {
			t.Fatalf("want %d spans, and Phoenix has %s (%v)", n, data, err)
		}
		decode(t, data, &page)
	}
	slices.SortFunc(page.Data, func(a, b phoenixSpan) int { return a.Start.Compare(b.Start) })
	return page.Data
}

func phoenixTree(spans []phoenixSpan, parent, indent string) (tree string) {
	for _, s := range spans {
		if s.Parent == parent {
			tree += indent + s.Kind + " " + s.Name + "\n" + phoenixTree(spans, s.Context.Span, indent+"  ")
		}
	}
	return tree
}

func TestPhoenixShowsTheTree(t *testing.T) {
	const trace, caller = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	url := startServer(t, filepath.Join(installed(t, "phoenix"), "bin", "python"), "-c", servePhoenix)
	mock, w := startAimock(t), newWorkspace(t)
	w.env = append(w.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+url, "OTEL_EXPORTER_OTLP_COMPRESSION=gzip", "TRACEPARENT=00-"+trace+"-"+caller+"-01",
		"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true")
	run := []string{"run", "--model", "openai/mock", "--base-url", mock.url + "/v1", "--approve", "ask", "--json"}

	w.belay(append(run, "Where is the key?")...).wantCode(0)
	asked := w.belay(append(run, "Add to the tally.")...).wantCode(3).one("approval.requested")
	w.belay("approve", asked.Approval).wantCode(0)
	w.belay("resume", asked.Session).wantCode(0)

	const want = `AGENT invoke_agent
  CHAIN turn 0
    LLM chat mock
    TOOL execute_tool read
  CHAIN turn 1
    LLM chat mock
AGENT invoke_agent
  CHAIN turn 0
    LLM chat mock
AGENT invoke_agent
  CHAIN turn 0
    CHAIN approval bash
    TOOL execute_tool bash
  CHAIN turn 1
    LLM chat mock
`
	spans := phoenixSpans(t, url, strings.Count(want, "\n"))
	if got := phoenixTree(spans, caller, ""); got != want {
		t.Errorf("Phoenix shows\n%swant\n%s", got, want)
	}
	if i := slices.IndexFunc(spans, func(s phoenixSpan) bool { return s.Context.Trace != trace }); i >= 0 {
		t.Errorf("%+v is not in the caller's trace", spans[i])
	}
	// We do not send the first two: Phoenix has them only if it understood ours.
	chat := spans[slices.IndexFunc(spans, func(s phoenixSpan) bool { return s.Kind == "LLM" })]
	for key, want := range map[string]any{"llm.token_count.prompt": 100.0, "llm.model_name": "mock", "llm.input_messages.1.message.content": "Where is the key?"} {
		if got := chat.Attributes[key]; got != want {
			t.Errorf("the first chat has %s = %v, want %v", key, got, want)
		}
	}
}
