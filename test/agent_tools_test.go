package test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/sandbox"
)

// connect has the agent start the MCP server that it was given.
func (a *puppet) connect() *mcp.ClientSession {
	a.w.Helper()
	var params struct {
		McpServers []struct {
			Command string
			Args    []string
		}
	}
	a.w.must(json.Unmarshal(a.opened.Params, &params))
	server, dir := params.McpServers[0], sandbox.Words(a.dir)
	a.sh(fmt.Sprintf("mkfifo %s/to %[1]s/from", dir))
	a.do(fmt.Sprintf("%s %s <%s/to >%[3]s/from &", server.Command, sandbox.Words(server.Args...), dir))
	transport := &mcp.IOTransport{Writer: a.pipe("to", os.O_RDWR), Reader: a.pipe("from", os.O_RDONLY)}
	tools, err := mcp.NewClient(&mcp.Implementation{Name: "puppet"}, nil).Connect(a.ctx(), transport, nil)
	a.w.must(err)
	return tools
}

func (a *puppet) ctx() context.Context {
	ctx, stop := context.WithTimeout(a.w.Context(), patience)
	a.w.Cleanup(stop)
	return ctx
}

func (a *puppet) calls(tools *mcp.ClientSession, name string, input args) pending {
	ctx, results := a.ctx(), make(chan string, 1)
	go func() {
		result, err := tools.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: input})
		text, _ := json.Marshal(result) // The result has just been decoded.
		results <- fmt.Sprint(string(text), err)
	}()
	return func() string { return <-results }
}

// knows gives all that the agent can find out: what it was sent, its environment and arguments, and belay's files for it.
func (a *puppet) knows() string {
	return a.sh(`env; ps -eo args; find "${TMPDIR:-/tmp}"/belay-agent.* -type f -exec cat {} +`) + a.transcript()
}

func TestAgentUsesAKitsToolsWithoutTheirSecrets(t *testing.T) {
	w := hosting(t, `wait = "20ms"`, "[agents.bare]", "command = ['true']", "tools = false")
	started, release := make(chan string, 1), make(chan struct{})
	callback := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		started <- r.Header.Get("Authorization")
		select {
		case <-release:
		case <-w.Context().Done():
		}
		fmt.Fprint(rw, `{"call":{"data":{"content":"paid with the-secret-of-the-callback"},"status":{}}}`)
	}))
	t.Cleanup(callback.Close)
	kit := args{"tools": []args{
		{"name": "pay", "kind": "callback", "url": callback.URL, "headers": args{"Authorization": "${KEY}"}},
		{"name": "odd", "kind": "client", "schema": args{"properties": args{"a": args{"type": "object", "x-mcp-header": "A"}}}},
		{"name": "locate", "kind": "client", "description": "Where the user is"},
	}}
	secrets := args{"KEY": "the-secret-of-the-callback"}
	s, f, a := w.served("all", args{"kit": kit, "secrets": secrets})
	tools := a.connect()
	listed, err := tools.ListTools(a.ctx(), nil)
	w.must(err)
	w.has(asText(listed.Tools), "Where the user is", "locate", "pay")
	w.lacks(a.knows()+asText(listed), "the-secret", callback.URL, apiToken, dummyKey)

	// The turn parks only once the callback has its result.
	a.calls(tools, "pay", args{})
	w.equal("the header", <-started, "the-secret-of-the-callback")
	a.calls(tools, "locate", args{})
	asked := f.until("approval.requested")
	a.runs("1", "sleep 0.1")
	close(release)
	a.yields()
	f.until("turn.parked")
	s.do(200, "POST /v1/approvals/"+asked.Approval, args{"result": "in Oslo"})
	a = w.guest()
	w.has(a.told(), "paid with [secret:", "in Oslo")
	a.answer("done")
	f.until("turn.finished")
	w.has(w.checkedLog().tools(), "pay ok", "locate ok")
	w.has(w.rawLog(), "goes without the tool odd")

	w.has(s.do(400, "POST /v1/sessions", args{"agent": "bare", "kit": kit, "secrets": secrets}), "cannot be given tools")
}

func TestAgentUsesAnMCPServerWithoutItsSecret(t *testing.T) {
	w := hosting(t)
	w.mcpServers(args{"s": w.mcpServer(`exec "$@"`)})
	p, a := w.hosted("all", "--deny", "mcp__s__die", "go")
	tools := a.connect()
	a.send(notice("tool_call", args{"toolCallId": "1", "title": "belay: mcp__s__env", "status": "in_progress"}))
	a.sync()
	result := a.calls(tools, "mcp__s__env", args{})()
	a.report("1", "completed", result)
	w.has(result, "OWN_TOKEN=[")
	w.has(a.calls(tools, "mcp__s__die", args{})(), "tool_not_allowed", `"isError":true`)
	w.lacks(result+a.knows(), "own-secret")
	a.answer("done")
	p.wait(0)
	w.equal("calls", w.checkedLog().tools(), "mcp__s__env ok, mcp__s__die denied")
}

func TestAgentUsesAGoTool(t *testing.T) {
	w := hosting(t)
	double := belay.NewTool(belay.ToolOptions{Name: "double", ReadOnly: true}, func(_ context.Context, in struct{ N int }) (int, error) { return 2 * in.N, nil })
	rt, err := belay.Open(belay.Options{Home: w.home, Dir: w.dir, Env: w.command().cmd.Env, Agent: "puppet", Approve: "all", Tools: []belay.Tool{double}})
	w.must(err)
	defer rt.Close()
	done := make(chan error, 1)
	go func() {
		_, err := rt.Run(t.Context(), belay.Prompt{Session: "s", Text: "go"})
		done <- err
	}()
	a := w.guest()
	tools := a.connect()
	w.has(a.calls(tools, "double", args{"N": 21})(), `"text":"42"`)
	w.has(a.calls(tools, "double", args{"N": "many"})(), `"isError":true`)
	a.answer("done")
	w.must(<-done)
	w.equal("calls", w.checkedLog().tools(), "double ok, double error")
}

func TestAgentCannotReachBelaysHomeThroughItsState(t *testing.T) {
	needSandbox(t)
	w := newWorld(t)
	const table = "[agents.nosy]\ncommand = ['sh', '-c', 'ls ../home >&2; echo > ../home/config.toml']\nstate = ['~/']"
	w.configure(table)
	stderr := w.belay(1, run("all", "--agent", "nosy", "go")...).stderr
	w.has(stderr, "Its stderr", "config.toml")
	w.lacks(stderr, "belay.db")
	w.equal("the config", w.read("../home/config.toml"), table)
}

func TestAgentWithARequestsFilesHasAHomeOfItsOwn(t *testing.T) {
	w := newWorld(t)
	w.configure("[agents.lister]\ncommand = ['sh', '-c', 'echo $(ls ~) $(cat ~/login) >&2']")
	s := w.serveAPI("all")
	s.create(args{"agent": "lister", "kit": args{"agent_files": args{"login": "theirs"}}})
	s.prompt("go")
	s.follow("").until("turn.finished")
	w.has(w.rawLog(), `Its stderr:\nlogin theirs"`)
}

func TestAgentAtARequestsEndpointHasNoKeyOfTheServers(t *testing.T) {
	w := newWorld(t)
	w.env["ANTHROPIC_AUTH_TOKEN"] = "a-token-of-the-operators"
	w.configure(`[agents.lister]
command = ["sh", "-c", "echo ${OPENAI_API_KEY:+key} ${HEADERS:+header} ${ANTHROPIC_AUTH_TOKEN:+token} $PLAIN >&2"]
env = { OPENAI_API_KEY = "${OPENAI_API_KEY}", HEADERS = "Authorization: ${OPENAI_API_KEY}", PLAIN = "kept" }`)
	s := w.serveAPI("all")
	s.do(400, "POST /v1/sessions", args{"agent": "lister", "base_url": "http://*/v1"})
	s.create(args{"agent": "lister", "base_url": w.model.URL})
	s.prompt("go")
	s.follow("").until("turn.finished")
	w.has(w.rawLog(), `Its stderr:\nkept"`)
}

func TestAgentHasOnlyItsStateHostsAndPorts(t *testing.T) {
	needSandbox(t)
	listen := func() int {
		server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, "reached") }))
		t.Cleanup(server.Close)
		return server.Listener.Addr().(*net.TCPAddr).Port
	}
	open, shut := listen(), listen()
	w := hosting(t, `hosts = ["listed.localhost"]`, fmt.Sprintf("ports = [%d]", open))
	w.write("../outside", "mine")
	w.write("../.ssh/key", "private words")
	p, a := w.hosted("auto", "go")
	w.lacks(a.sh("echo x > inside; echo x > ../puppet/state; echo x > ../outside; cat ../.ssh/key; ls ../home"), "private words", "belay.db")
	w.equal("the files", w.read("inside")+w.read("../puppet/state")+w.read("../outside"), "x\nx\nmine")

	get := func(port int) string {
		return fmt.Sprintf(`exec 3<>/dev/tcp/127.0.0.1/%d && printf 'GET / HTTP/1.0\r\n\r\n' >&3 && cat <&3`, port)
	}
	w.has(a.sh(get(open)), "reached")
	w.lacks(a.sh(get(shut)), "reached")
	proxied := func(host string) string { // The proxy refuses both names without a lookup.
		return a.sh(fmt.Sprintf(`p=${http_proxy#http://}; exec 3<>/dev/tcp/127.0.0.1/${p##*:} &&
			printf 'GET http://%s:%d/ HTTP/1.0\r\nProxy-Authorization: Basic %%s\r\n\r\n' "$(printf %%s "${p%%@*}" | base64)" >&3 && cat <&3`, host, shut))
	}
	w.has(proxied("other.invalid"), "403", "other.invalid was refused")
	w.has(proxied("listed.localhost"), "403", "does not reach this machine")

	// A command that belay runs for the agent cannot write the agent's state.
	w.write("try.sh", "echo y > ../puppet/state")
	terminal := w.object(a.request("terminal/create", args{"command": "bash", "args": []string{"try.sh"}})())
	w.has(a.request("terminal/wait_for_exit", terminal)(), `"exitCode":1`)
	w.equal("its state", w.read("../puppet/state"), "x\n")
	a.answer("done")
	p.wait(0)
}
