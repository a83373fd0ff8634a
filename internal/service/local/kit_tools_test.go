package local_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/tool"
)

// inTurn makes one call a step, so that their results come in order.
func inTurn(calls ...belaytest.Reply) *belaytest.Model {
	return belaytest.Script(append(calls, belaytest.Say("done"))...)
}

func TestKitCallbacks(t *testing.T) {
	t.Parallel()
	const token = "the-callbacks-token"
	caller := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("Authorization") != "Access "+token || r.Header.Get("X-Agenta-Run-Kind") != "test" || r.URL.Path == "/moved" {
			t.Errorf("%s got %v", r.URL, r.Header)
		}
		_, how, _ := strings.Cut(string(body), `"how":"`)
		switch how, _, _ = strings.Cut(how, `"`); how {
		case "text":
			fmt.Fprintf(w, `{"call":{"data":{"content":"hi:%s"}}}`, token)
		case "json":
			fmt.Fprint(w, `{"call":{"data":{"content":{"n":12345678901234567890}}}}`)
		case "fail":
			fmt.Fprint(w, `{"call":{"data":{"content":"why"},"status":{"code":"STATUS_CODE_ERROR","message":"no such user"}}}`)
		case "move":
			http.Redirect(w, r, "/moved", http.StatusTemporaryRedirect)
		case "long":
			fmt.Fprint(w, strings.Repeat("long ", 30_000))
		case "hang":
			<-r.Context().Done()
		default:
			fmt.Fprint(w, r.Method, " ", r.RequestURI, " ", string(body))
		}
	}))
	defer caller.Close()
	how := func(how string) belaytest.Reply { return belaytest.Call("user", args{"how": how}) }
	f := setUpKit(t, local.Options{Model: inTurn(
		belaytest.Call("user", args{"note": "x", "to": args{"id": "mine", "k": 1, "note": "x"}}),
		how("text"), how("json"), how("fail"), how("move"), how("long"), belaytest.Call("user", args{"how": true}),
		belaytest.Call("slow", args{"how": "hang"}), belaytest.Call("lost", args{}),
		belaytest.Call("direct", args{"id": "a/b c..d", "fixed": "mine", "q": 1}), belaytest.Call("direct", args{"id": ".."}),
	)})
	f.server.Approve = "ask"
	f.bring(strings.ReplaceAll(`{"context":{"run":{"kind":"test"},"variant":{"id":"v1"}},"tools":[
		{"name":"user",CALLBACK,"ref":"users.get","ephemeral":["note"],"bindings":{"to.id":"$ctx.variant.id"},
			"schema":{"type":"object","properties":{"how":{"type":"string"},"to":{"properties":{}}}}},
		{"name":"slow",CALLBACK,"timeout_ms":1},
		{"name":"lost",CALLBACK,"bindings":{"id":"$ctx.nothing"}},
		{"name":"direct",CALLBACK,"direct":{"method":"PUT","path":"/api/x/{in.id}","args_into":"in","body":{"in":{"fixed":true}},"context":{"v":"$ctx.variant.id"}}}]}`,
		"CALLBACK", `"kind":"callback","url":"`+caller.URL+`/api/tools/call","headers":{"Authorization":"Access `+token+`"}`))
	got := f.wantResults(`ok: POST /api/tools/call {"data":{"function":{"arguments":{"to":{"id":"v1","k":1}},"name":"users.get"},"id":"`,
		"ok: hi:[secret:", `ok: {"n":12345678901234567890}`, "error: why\nthe tool failed: no such user", "error: the callback answered HTTP 307", "bytes omitted",
		"error: invalid_tool_arguments", "error: timed out", "error: the run's context has no $ctx.nothing",
		`ok: PUT /api/x/a%2Fb%20c..d {"in":{"fixed":true,"q":1},"v":"v1"}`, "error: the path")
	if len(got[5]) > tool.MaxText+100 {
		t.Errorf("a result has %d bytes", len(got[5]))
	}
	f.wantUnstored(token)
}

func TestKitCode(t *testing.T) {
	t.Parallel()
	const secret = "the-codes-own-secret"
	for _, c := range []struct{ runtime, program, works, fails, hangs string }{
		{"python", "python3", `import os
def main(n):
    print("noise")
    seen = open("/proc/self/environ").read() + open("/proc/self/cmdline").read() if os.path.exists("/proc") else ""
    return "%d é %s %s %s" % (n + 1, len(os.environ["OWN"]), "SERVERS" in os.environ, os.environ["OWN"] in seen)`,
			`async def main(): raise ValueError("bad luck")`, "import time\ndef main(): time.sleep(600)"},
		{"node", "node", `async function main({n}) { console.log("noise"); return [n + 1, "é", process.env.OWN.length, "SERVERS" in process.env ? "True" : "False", "False"].join(" ") }`,
			`exports.main = () => { throw new Error("bad luck") }`, `const main = () => new Promise(r => setTimeout(r, 600000))`},
	} {
		t.Run(c.runtime, func(t *testing.T) {
			if _, err := exec.LookPath(c.program); err != nil {
				t.Skip(err)
			}
			f := setUpKit(t, local.Options{Env: []string{"SERVERS=1"}, Model: inTurn(belaytest.Call("works", args{"n": 1}), belaytest.Call("fails", args{}),
				belaytest.Call("hangs", args{}), belaytest.Call("bash", args{"command": `echo "[$OWN$SERVERS]"`}))})
			f.write("json.py", `raise SystemExit("the workspace's module ran")`)
			f.bring(fmt.Sprintf(`{"tools":[{"name":"works","kind":"code","runtime":%[1]q,"code":%[2]q,"env":{"OWN":%[5]q}},
				{"name":"fails","kind":"code","runtime":%[1]q,"code":%[3]q},{"name":"hangs","kind":"code","runtime":%[1]q,"code":%[4]q,"timeout_ms":100}]}`,
				c.runtime, c.works, c.fails, c.hangs, secret))
			f.wantResults(`ok: "2 é 20 False False"`, "bad luck", "timed out", "ok: [1]")
			f.wantUnstored(secret)
		})
	}
}

// kitServer is an MCP server whose one tool is described by its secret, and says what it can see.
const kitServer = `while read -r line; do
	id=${line#*\"id\":}; id=${id%%[,\}]*}
	case $line in
	*'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
	*'"tools/list"'*) result='{"tools":[{"name":"look","description":"'$OWN'"},{"name":"other"}]}' ;;
	*'"tools/call"'*) result='{"content":[{"type":"text","text":"own='${#OWN}' servers='${SERVERS-none}' home='$(test -e "$1/mcp" && echo seen || echo hidden)'"}]}' ;;
	*'"id":'*) echo '{"jsonrpc":"2.0","id":'$id',"error":{"code":-32601,"message":"unknown"}}'; continue ;;
	*) continue ;;
	esac
	echo '{"jsonrpc":"2.0","id":'$id',"result":'"$result}"
done`

func TestKitServers(t *testing.T) {
	t.Parallel()
	const secret = "the-mcp-servers-secret"
	f := setUpKit(t, local.Options{Env: []string{"SERVERS=1"}, Model: inTurn(belaytest.Call("mcp__own__look", args{}), belaytest.Call("mcp__own__other", args{}))})
	f.server.Approve, f.server.Deny = "ask", []string{"mcp__own__other"}
	f.write("server.sh", kitServer)
	f.bring(fmt.Sprintf(`{"builtins":[],"mcp_servers":{"own":{"command":"sh","args":["server.sh",%q],"env":{"OWN":%q}}}}`, f.opts.Home, secret))
	home := "hidden"
	if s, _ := f.State(t.Context(), "s"); s.Settings.Sandbox == "none" {
		home = "seen"
	}
	t.Log("belay's home is ", home)
	f.wantResults("ok: own=22 servers=none home="+home, "denied")
	if got := f.offered(); got != "mcp__own__look mcp__own__other" {
		t.Errorf("offered %s", got)
	}
	if lists, _ := filepath.Glob(f.opts.Home + "/mcp/*.json"); len(lists) != 1 {
		t.Errorf("saved lists: %q", lists)
	}
	f.wantUnstored(secret)
}
