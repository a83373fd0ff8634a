//go:build real

package real_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// mcpCase is a call, and what its result must hold.
type mcpCase struct{ tool, input, status, want string }

// trustServer makes it the project's server "s".
func (w workspace) trustServer(server map[string]any) {
	w.t.Helper()
	config, err := json.Marshal(map[string]any{"mcpServers": map[string]any{"s": server}})
	if err == nil {
		err = os.WriteFile(filepath.Join(w.dir, ".mcp.json"), config, 0o600)
	}
	if err != nil {
		w.t.Fatal(err)
	}
	w.belay("trust").wantCode(0)
}

// nodeServer is a Node program whose servers are kept to loopback.
func nodeServer(ctx context.Context, t *testing.T, bin string, args ...string) *exec.Cmd {
	loopback, err := filepath.Abs("testdata/loopback.cjs")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(ctx, filepath.Join(bin, "node"), append([]string{"--require", loopback}, args...)...)
	cmd.Env = cleanEnv(t)
	return cmd
}

// startOnFreePorts gives a server a port in each of the variables, and gives the first once all answer.
func startOnFreePorts(t *testing.T, server *exec.Cmd, variables ...string) int {
	var taken []net.Listener
	for _, variable := range variables {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		taken = append(taken, free)
		server.Env = append(server.Env, fmt.Sprint(variable, "=", free.Addr().(*net.TCPAddr).Port))
	}
	for _, free := range taken {
		_ = free.Close()
	}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	for _, free := range taken {
		for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
			if conn, err := net.Dial("tcp", free.Addr().String()); err == nil {
				_ = conn.Close()
				break
			} else if time.Now().After(deadline) {
				t.Fatal(err)
			}
		}
	}
	return taken[0].Addr().(*net.TCPAddr).Port
}

// runMCP has the mock model make the calls, one a step, with the server under the name "s". It gives the first request.
func runMCP(t *testing.T, w workspace, server map[string]any, cases []mcpCase) modeltest.Request {
	t.Helper()
	w.trustServer(server)
	if listed := string(w.belay("mcp").wantCode(0).stdout); !strings.Contains(listed, "connected, revision 2025-11-25") || strings.Contains(listed, "  ! ") {
		t.Errorf("belay mcp gave:\n%s", listed)
	}
	mock := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.N == len(cases) {
			return modeltest.Reply{Text: "done"}
		}
		return modeltest.Reply{Calls: []modeltest.Call{{Tool: "mcp__s__" + cases[r.N].tool, Input: cases[r.N].input}}}
	})
	results := w.belay("run", "--model", "openai/mock", "--base-url", mock.URL, "--approve", "all", "--json", "go").wantCode(0).all("call.finished")
	if len(results) != len(cases) {
		t.Fatalf("%d results, want %d", len(results), len(cases))
	}
	requests := mock.Requests()
	for i, c := range cases {
		var seen strings.Builder
		for _, m := range requests[i+1].Messages[len(requests[i].Messages):] {
			seen.WriteString(m.Content)
		}
		if results[i].Status != c.status || !strings.Contains(seen.String(), c.want) {
			t.Errorf("%s gave %s %.500q, want %s with %q", c.tool, results[i].Status, &seen, c.status, c.want)
		}
		if strings.Contains(seen.String(), apiKey) || strings.Contains(seen.String(), "OPENAI_API_KEY") {
			t.Errorf("%s saw belay's key", c.tool)
		}
	}
	return requests[0]
}

var everythingCases = []mcpCase{
	{"echo", `{"message": "it's $HOME"}`, "ok", "Echo: it's $HOME"},
	{"get-sum", `{"a": 2, "b": 40}`, "ok", "42"},
	{"get-sum", `{"a": "two"}`, "error", "invalid_tool_arguments"},
	{"get-tiny-image", `{}`, "ok", "[image]"},
	{"get-resource-links", `{"count": 2}`, "ok", "[link to the resource demo://"},
	{"get-resource-reference", `{"resourceType": "Text", "resourceId": 1}`, "ok", "Resource 1: "},
	{"get-structured-content", `{"location": "Chicago"}`, "ok", `"humidity"`},
	{"trigger-long-running-operation", `{"duration": 0.3, "steps": 3}`, "ok", "completed"},
	{"get-env", `{}`, "ok", `"PATH"`},
}

func TestMCPEverythingOnStdio(t *testing.T) {
	bin := filepath.Join(installed(t, "mcp"), "bin")
	first := runMCP(t, newWorkspace(t), map[string]any{
		"command": "mcp-server-everything", "args": []string{"stdio"}, "env": map[string]string{"PATH": bin + ":${PATH}"},
	}, everythingCases)
	if slices.Contains(first.Tools, "mcp__s__simulate-research-query") {
		t.Error("a tool that runs only as a task is offered")
	}
	if last := first.Messages[len(first.Messages)-1].Content; !strings.Contains(last, "Server Instructions") {
		t.Errorf("the server's instructions are not in %q", last)
	}
}

func TestMCPEverythingOnHTTP(t *testing.T) {
	bin := filepath.Join(installed(t, "mcp"), "bin")
	port := startOnFreePorts(t, nodeServer(t.Context(), t, bin, filepath.Join(bin, "mcp-server-everything"), "streamableHttp"), "PORT")
	runMCP(t, newWorkspace(t), map[string]any{"type": "http", "url": fmt.Sprintf("http://127.0.0.1:%d/mcp", port)}, everythingCases)
}

func TestMCPEverythingOnSSEWithNoType(t *testing.T) {
	bin := filepath.Join(installed(t, "mcp"), "bin")
	port := startOnFreePorts(t, nodeServer(t.Context(), t, bin, filepath.Join(bin, "mcp-server-everything"), "sse"), "PORT")
	runMCP(t, newWorkspace(t), map[string]any{"url": fmt.Sprintf("http://127.0.0.1:%d/sse", port)}, everythingCases)
}

func TestMCPFilesystem(t *testing.T) {
	bin, w := filepath.Join(installed(t, "mcp"), "bin"), newWorkspace(t)
	runMCP(t, w, map[string]any{"command": filepath.Join(bin, "node"), "args": []string{filepath.Join(bin, "mcp-server-filesystem"), "."}}, []mcpCase{
		{"read_text_file", `{"path": "notes.txt", "head": null}`, "ok", notesText},
		{"write_file", `{"path": "new.txt", "content": "written"}`, "ok", "new.txt"},
		{"read_text_file", `{"path": "missing.txt"}`, "error", "ENOENT"},
	})
	if data, err := os.ReadFile(filepath.Join(w.dir, "new.txt")); string(data) != "written" {
		t.Errorf("new.txt holds %q, %v", data, err)
	}
}

// TestMCPConformance runs the client scenarios, less those of auth, which have their own test, those of extensions, and
// elicitation-sep1034-client-defaults, in which a client must accept a form for its user.
func TestMCPConformance(t *testing.T) {
	suites := []struct{ install, revision, scenarios string }{
		{"mcp", "", "initialize tools_call sse-retry"},
		{"mcp-next", "2025-11-25", "json-schema-2020-12-preservation"},
		{"mcp-next", "2026-07-28", `tools_call request-metadata sep-2322-client-request-state http-standard-headers
			http-custom-headers http-invalid-tool-headers json-schema-ref-no-deref json-schema-2020-12-preservation`},
	}
	installed(t, "mcp")
	client := filepath.Join(t.TempDir(), "mcpclient")
	if out, err := exec.Command("go", "build", "-tags", "real", "-o", client, "./mcpclient").CombinedOutput(); err != nil {
		t.Fatalf("building the client: %v\n%s", err, out)
	}
	for _, suite := range suites {
		for scenario := range strings.FieldsSeq(suite.scenarios) {
			t.Run(suite.install+"/"+suite.revision+"/"+scenario, func(t *testing.T) {
				bin := filepath.Join(installed(t, suite.install), "bin")
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				cmd := nodeServer(ctx, t, bin, filepath.Join(bin, "conformance"), "client", "--command", client, "--scenario", scenario)
				if suite.revision != "" {
					cmd.Args = append(cmd.Args, "--spec-version", suite.revision)
				}
				cmd.Dir = t.TempDir()
				out, err := cmd.CombinedOutput()
				if err != nil || !strings.Contains(string(out), "OVERALL: PASSED") || strings.Contains(string(out), "Passed: 0/") {
					t.Errorf("%v\n%s", err, out)
				}
			})
		}
	}
}
