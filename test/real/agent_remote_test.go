//go:build real

package real_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestAgentInARemoteSandbox(t *testing.T) {
	s, root := newStage(t, engineNamed("pi")), t.TempDir()
	write := func(name, text string) {
		s.must(os.MkdirAll(filepath.Dir(name), 0o700))
		s.must(os.WriteFile(name, []byte(text), 0o600))
	}
	box := fmt.Sprintf("[sandboxes.box]\nurl = %q\ntoken = %q\nisolated = true\ndir = %q\n", startDaemon(t, agentsPath(t)), daemonToken, root)
	write(filepath.Join(s.variable("BELAY_HOME"), "config.toml"), box)
	write(filepath.Join(s.variable("BELAY_HOME"), "mcp.json"), asJSON(fields{"mcpServers": fields{"shed": fields{"url": serveShed(t), "headers": fields{"Authorization": toolSecret}}}}))
	write(filepath.Join(s.variable("HOME"), ".pi/agent/auth.json"), `{"other":{"type":"api_key","key":"the-login"}}`)
	s.env = append(s.env, "PATH=/usr/bin:/bin") // pi is only there
	s.belay("mcp").wantCode(0)

	look := s.shell("pwd; env; cat ~/.pi/agent/auth.json; echo there >>made")
	s.mock.script(look, s.ours("mcp__shed__find", fields{}), cue{text: "Done."})
	r := s.run(0, "--session", "s", "--sandbox", "box", "--approve", "all", "Look by the gazebo.")
	calls := r.all("call.finished")
	if len(calls) != 2 {
		t.Fatalf("the calls are %+v", calls)
	}
	mentions(t, calls[0].Output, root, "!the-login", "OPENAI_API_KEY=belay-placeholder-")
	same(t, "our tool", calls[1].Tool+": "+calls[1].Output, "mcp__shed__find: "+callbackAnswer)
	shows(t, s.mock.request(-1), callbackAnswer, "Bearer "+apiKey, "!"+toolSecret, "!"+daemonToken)
	same(t, "the usage", r.one("turn.finished").Usage, s.mock.total())
	same(t, "the file", s.file("made"), "there\n")

	s.mock.script(look, cue{text: "Done."})
	s.env = append(s.env, "GH_TOKEN=pass")
	again := s.run(0, "--session", "s", "--approve", "all", "--pass-env", "GH_TOKEN", "Look again.")
	mentions(t, again.one("call.finished").Output, "GH_TOKEN=pass")
	shows(t, s.mock.request(0), "gazebo")
	same(t, "the file", s.file("made"), "there\nthere\n")
	s.belay("undo", "s", "--to", "0", "--yes").wantCode(0)
	same(t, "the file after undo", s.file("made"), absent)
}

// serveShed is an MCP server with one tool.
func serveShed(t *testing.T) string {
	shed := mcp.NewServer(&mcp.Implementation{Name: "shed"}, nil)
	shed.AddTool(&mcp.Tool{Name: "find", InputSchema: fields{"type": "object"}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: callbackAnswer}}}, nil
	})
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return shed }, nil))
	t.Cleanup(server.Close)
	return server.URL
}
