package test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/testkit/mcptest"
	"github.com/belay/belay/internal/testkit/modeltest"
)

func TestMCPServerGetsTheVariablesThatAreNoSecret(t *testing.T) {
	w := newWorld(t, calls(use("mcp__s__env", args{})), say("done"))
	passed := []string{"DISPLAY=:0", "DOCKER_HOST=unix:///run/user/1/docker.sock", "AWS_PROFILE=dev", "KUBECONFIG=/etc/kube/config", "REQUESTS_CA_BUNDLE=/etc/ssl/corp.pem"}
	for _, entry := range append(passed, "GITHUB_TOKEN=ghp-for-the-test-0001", "SLACK_TOKEN=for-the-test-0002", "DB_PASSWORD=hunter2") {
		name, value, _ := strings.Cut(entry, "=")
		w.env[name] = value
	}
	s := w.mcpServer(`: docker run -e GITHUB_TOKEN -e DISPLAY -e OWN_TOKEN -e DB_PASSWORD=other; exec "$@"`)
	w.mcpServers(args{"s": s, "dead": args{"command": "sh", "args": []string{"-c", `echo "set SLACK""_TOKEN" >&2; exit 1`}, "envFile": ".env"}})
	listed := w.belay(1, "mcp").stdout
	w.has(listed, `"envFile", which belay ignores`, "SLACK_TOKEN is withheld", `"env": {"GITHUB_TOKEN": "${GITHUB_TOKEN}"}`)
	w.lacks(listed, "DISPLAY", "OWN_TOKEN", "DB_PASSWORD")
	w.has(w.belay(0, run("all", "go")...).stderr, "GITHUB_TOKEN is withheld")
	for _, entry := range passed {
		w.has(w.seen(), entry)
	}
	w.lacks(w.seen(), "GITHUB_TOKEN", "SLACK_TOKEN", "DB_PASSWORD", "OPENAI_API_KEY")
}

func TestMCPHeadersHelperRunsOnceTrusted(t *testing.T) {
	var wanted atomic.Value
	wanted.Store("Bearer key-of-s-run-1")
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		if r.N > 0 {
			return say("done")
		}
		return calls(use("mcp__s__t", args{}))
	})
	inner := &mcptest.Remote{Tools: mcptest.Tool("t"), Call: func(rw http.ResponseWriter, r *http.Request, _, _ string) string {
		if wanted.Swap("Bearer key-of-s-run-3") != wanted.Load() { // The key expires.
			rw.WriteHeader(http.StatusUnauthorized)
			return ""
		}
		return mcptest.Text(r.Header.Get("X-Team") + " with " + r.Header.Get("Authorization"))
	}}
	url := w.listenMCP(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != wanted.Load() {
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		inner.ServeHTTP(rw, r)
	}))
	const helper = `echo >> runs; printf '\357\273\277{"authorization": "Bearer key-of-%s-run-%d"}\r\n' $CLAUDE_CODE_MCP_SERVER_NAME $(wc -l < runs)`
	w.mcpFile(".mcp.json", args{"s": args{"url": url, "headersHelper": helper, "headers": args{"Authorization": "stale", "X-Team": "blue"}}})
	w.has(w.belay(0, "mcp").stdout, "untrusted")
	w.equal("runs", w.read("runs"), "")
	w.has(w.belay(0, "trust").stdout, "echo >> runs", "for its headers")
	w.has(w.belay(0, "mcp").stdout, "s: connected")
	wanted.Store("Bearer key-of-s-run-2")
	w.belay(0, run("all", "go")...)
	w.has(w.seen(), "blue with Bearer [secret")
	w.equal("a key is on disk", w.homeHolds("key-of-s-run"), false)
}

func TestMCPHeadersHelperThatFailsIsNamed(t *testing.T) {
	w := newWorld(t)
	url := w.listenMCP(&mcptest.Remote{})
	w.mcpServers(args{
		"fails": args{"url": url, "headersHelper": "echo vault is sealed >&2; exit 4"},
		"bare":  args{"url": url, "headersHelper": "echo only-the-key-itself"},
		"split": args{"url": url, "headersHelper": `printf '%s' '{"A": "b\r\nC: d"}'`},
	})
	listed := w.belay(1, "mcp").stdout
	w.has(listed, "did not print a JSON object", "headersHelper ended with code 4", "vault is sealed", "no header can have")
	w.lacks(listed, "only-the-key")
}

func TestMCPInstructionsReachTheModelOnce(t *testing.T) {
	w := scriptedWorld(t, func(modeltest.Request) reply { return say("ok") })
	var server atomic.Pointer[mcptest.Remote]
	server.Store(&mcptest.Remote{Tools: mcptest.Tool("t"), Instructions: "Search before you create."})
	w.mcpServers(args{"s": args{"url": w.listenMCP(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { server.Load().ServeHTTP(rw, r) }))}})
	w.belay(0, "mcp")
	w.belay(0, run("all", "one")...)
	w.has(w.seen(), "Search before you create.", "\n\none\n")
	w.belay(0, run("all", "two")...)
	w.once(w.seen(), "Search before you create.")

	server.Store(&mcptest.Remote{Tools: mcptest.Tool("t"), Instructions: "Never create."})
	w.belay(0, "mcp")
	w.belay(0, run("all", "three")...)
	w.once(w.seen(), "Never create.")
	w.checkedLog()

	w.belay(0, "compact", "s")
	w.belay(0, run("all", "four")...)
	w.once(w.seen(), "Never create.")
	w.lacks(w.seen(), "Search before", "three")

	w.mcpServers(args{})
	w.belay(0, "compact", "s")
	w.belay(0, run("all", "five")...)
	w.lacks(w.seen(), "Never create.")
}
