package test

import (
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/testkit/mcptest"
	"github.com/belay/belay/internal/testkit/modeltest"
)

// listenMCP serves on loopback, and gives the URL of /mcp.
func (w *world) listenMCP(h http.Handler) string {
	server := httptest.NewServer(h)
	w.Cleanup(server.Close)
	return server.URL + "/mcp"
}

// guarded is a server behind OAuth, whose tool "whoami" gives back its token, and whose tool "put" needs the scope "write".
func guarded() *mcptest.Guard {
	g := &mcptest.Guard{}
	g.Server = &mcptest.Remote{Tools: mcptest.Tool("whoami") + "," + mcptest.Tool("put"), Call: func(w http.ResponseWriter, r *http.Request, name, _ string) string {
		if name == "put" && !g.Require(w, "write") {
			return ""
		}
		return mcptest.Text(name + " ran with " + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	}}
	return g
}

// address waits for the URL that 'belay mcp login' prints.
func (p *process) address() string {
	return regexp.MustCompile(`http://\S+`).FindString(p.shows("Paste").stdout.String())
}

// visit is a browser that follows no redirect. It gives the status, and where it would go next.
func (w *world) visit(address string) (status int, next string) {
	req, err := http.NewRequestWithContext(w.Context(), http.MethodGet, address, nil)
	w.must(err)
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	w.must(err)
	defer resp.Body.Close()
	return resp.StatusCode, resp.Header.Get("Location")
}

func (w *world) mcpLogin(name string) result {
	w.Helper()
	p := w.start("mcp", "login", name)
	_, back := w.visit(p.address())
	w.visit(back)
	return p.wait(0)
}

func TestMCPLoginFromFirstRefusalToLogout(t *testing.T) {
	w := newWorld(t, say("cannot"), calls(use("mcp__s__whoami", args{})), say("done"))
	g := guarded()
	w.mcpServers(args{"s": args{"url": w.listenMCP(g) + "?project=1"}})
	w.env["BROWSER"] = "echo >>" + w.path("opened")
	w.has(w.belay(1, "mcp").stdout, "s: needs login", "belay mcp login s")
	w.has(w.belay(0, run("all", "go")...).stderr, "belay mcp login s")
	w.has(w.seen(), "belay mcp login s")
	w.equal("opened", w.read("opened")+g.Log(), "")

	w.has(w.mcpLogin("s").stdout, "s: connected", "signed in for read")
	w.await("the browser", func() bool { return strings.Contains(w.read("opened"), "/authorize?") })
	w.has(w.belay(0, "mcp", "--json").stdout, `"signed_in":true`, `"scopes":["read"]`)
	w.must(filepath.WalkDir(filepath.Join(w.home, "mcp-logins"), func(path string, _ fs.DirEntry, _ error) error {
		info, err := os.Stat(path)
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %s", path, info.Mode())
		}
		return err
	}))
	w.belay(0, run("all", "again")...)
	w.has(w.seen(), "whoami ran with [secret")

	w.has(w.belay(0, "mcp", "logout", "s").stdout, "Signed out")
	w.equal("requests", g.Log(), "register\nauthorize registered for read\nauthorization_code\nrevoke 1-renews-that-one")
	w.equal("a token is on disk", w.homeHolds("access-word") || w.homeHolds("renews-that"), false)
	w.has(w.belay(1, "mcp", "--json").stdout, `"needs_login"`)
	w.has(w.belay(0, "mcp", "logout", "s").stdout, "no sign-in")
}

func TestMCPLoginOverSSHTakesAPastedAddress(t *testing.T) {
	w := newWorld(t)
	w.mcpServers(args{"s": args{"url": w.listenMCP(guarded())}})
	p := w.command("mcp", "login", "s")
	keys, err := p.cmd.StdinPipe()
	w.must(err)
	_, back := w.visit(p.start().address())
	status, _ := w.visit(strings.Replace(back, "state=", "state=other", 1))
	w.equal("the status of an answer to another sign-in", status, 400)
	fmt.Fprintf(keys, "the-code\n %s \r\n", back)
	done := p.wait(0)
	w.has(done.stderr, "not the answer")
	w.has(done.stdout, "signed in")
}

func TestMCPLoginThatCannotWorkSaysWhy(t *testing.T) {
	w := newWorld(t)
	impostor, bare := guarded(), guarded()
	impostor.Resource, bare.Bare = w.listenMCP(guarded()), true
	w.mcpServers(args{
		"s": args{"url": w.listenMCP(guarded())}, "impostor": args{"url": w.listenMCP(impostor)}, "bare": args{"url": w.listenMCP(bare)},
		"open": args{"url": w.listenMCP(guarded().Server)}, "command": args{"command": "true"},
		"keyed":  args{"url": w.listenMCP(guarded()), "headers": args{"authorization": "Bearer x"}},
		"pinned": args{"url": w.listenMCP(guarded()), "oauth": args{"issuer": "https://issuer.invalid"}},
	})
	w.mcpFile(".mcp.json", args{"theirs": args{"url": impostor.Resource}})
	for name, want := range map[string]string{
		"impostor": "not its own address", "bare": `"clientId"`, "open": "does not ask for a sign-in", "command": "is a command",
		"keyed": "remove that first", "pinned": "allows only",
	} {
		w.has(w.belay(1, "mcp", "login", name).stderr, want)
	}
	w.has(w.belay(2, "mcp", "login", "theirs").stderr, "belay trust")
	w.has(w.belay(2, "mcp", "login", "none").stderr, `no MCP server "none"`, `"impostor"`)

	p := w.start("mcp", "login", "s")
	_, back := w.visit(p.address())
	w.visit(strings.Replace(back, "code=the-code", "error=access_denied", 1))
	w.has(p.wait(1).stderr, "access_denied")
}

func TestMCPLoginWithAClientFromTheConfig(t *testing.T) {
	w := newWorld(t)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	port := free.Addr().(*net.TCPAddr).Port
	g := guarded()
	g.Bare = true
	url := w.listenMCP(g)
	own := strings.TrimSuffix(url, "mcp") + "own/"
	w.mcpServers(args{"s": args{"url": url, "oauth": args{
		"clientId": "ours", "callbackPort": port, "scopes": "a b", "authorizationUrl": own + "authorize", "tokenUrl": own + "token",
	}}})
	w.must(free.Close())
	w.has(w.mcpLogin("s").stdout, fmt.Sprintf("localhost%%3A%d%%2Fcallback", port))
	w.equal("requests", g.Log(), "authorize ours for a b\nauthorization_code")
}

func TestMCPTokenIsRefreshedOnceAmongProcesses(t *testing.T) {
	w := newWorld(t)
	g := guarded()
	w.mcpServers(args{"s": args{"url": w.listenMCP(g)}})
	w.mcpLogin("s")
	g.Expire(false)
	var all []*process
	for range 6 {
		all = append(all, w.start("mcp"))
	}
	for _, p := range all {
		p.wait(0)
	}
	w.equal("requests", g.Log(), "register\nauthorize registered for read\nauthorization_code\nrefresh_token")

	g.Expire(false)
	g.SetDown(true)
	w.has(w.belay(1, "mcp").stdout, "s: failed", "503")
	g.SetDown(false)
	w.has(w.belay(0, "mcp").stdout, "signed in")

	g.Expire(true)
	w.has(w.belay(1, "mcp").stdout, "s: needs login")
	w.equal("refusals", strings.Count(g.Log(), "refuse"), 1)
}

func TestMCPTokenIsRefreshedBeforeItExpires(t *testing.T) {
	w := newWorld(t)
	g := guarded()
	g.ExpiresIn = -1
	w.mcpServers(args{"s": args{"url": w.listenMCP(g)}})
	w.mcpLogin("s") // The server never refuses the token.
	w.has(g.Log(), "refresh_token")
}

func TestMCPTokensAreOutOfTheModelsReach(t *testing.T) {
	g := guarded()
	var login atomic.Value
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		file := login.Load().(string)
		switch r.N {
		case 0:
			g.Expire(false) // The call now brings a token that the turn did not begin with.
			return calls(use("mcp__s__whoami", args{}), read(file), bash("sh show | rev; env"))
		case 2:
			return calls(bash("sh show"))
		}
		return say("done")
	})
	needSandbox(t)
	w.mcpServers(args{"s": args{"url": w.listenMCP(g)}})
	w.mcpLogin("s")
	files, _ := filepath.Glob(filepath.Join(w.home, "mcp-logins", "*.json"))
	login.Store(files[0])
	w.write("show", "cat "+files[0])
	w.belay(0, "run", "--session", "s", "--allow", "mcp__s__*", "--allow", "bash", "--approve", "none", "go")
	w.has(w.seen(), "whoami ran with [secret", "tool_not_allowed", "cat: ")
	w.lacks(w.seen(), "access-word", "drow-ssecca", "token_url", "lru_nekot")

	w.mcpServers(args{})
	w.belay(0, "run", "--sandbox", "none", "--approve", "all", "go")
	w.has(w.seen(), "token_url")
	w.lacks(w.seen()+w.belay(0, "log", "s", "--json").stdout, "access-word", "renews-that")
}

func TestMCPScopeIsAskedForAtTheNextLogin(t *testing.T) {
	put := use("mcp__s__put", args{})
	w := newWorld(t, calls(put), calls(held()), calls(put), say("done"))
	g := guarded()
	w.mcpServers(args{"s": args{"url": w.listenMCP(g)}})
	w.mcpLogin("s")
	p := w.start(run("all", "go")...)
	w.awaitHeld()
	w.has(w.seen(), "the call was not run", `needs the scope "write"`, "belay mcp login s")
	w.has(w.mcpLogin("s").stdout, "read", "write")
	w.write("go", "")
	w.has(p.wait(0).stderr, "warning", "belay mcp login s")
	w.equal("statuses", w.checkedLog().statuses(), "error, ok, ok")
}

func TestMCPLoginCountsInATurnThatIsRunning(t *testing.T) {
	w := newWorld(t, calls(bash("true")), calls(bash("true; true")), calls(held()), calls(use("mcp__s__whoami", args{})), say("done"))
	w.mcpServers(args{"s": args{"url": w.listenMCP(guarded())}})
	p := w.start(run("all", "go")...)
	w.awaitHeld()
	w.mcpLogin("s")
	w.write("go", "")
	p.wait(0)
	w.has(w.seen(), "whoami ran")
	w.once(w.seen(), "belay mcp login s")
}

func TestMCPTokenStaysWithItsURLAndItsOwner(t *testing.T) {
	w := newWorld(t, say("done"))
	var tokens atomic.Int32
	counting := func(h http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "" {
				tokens.Add(1)
			}
			h.ServeHTTP(w, r)
		})
	}
	url := w.listenMCP(counting(guarded()))
	w.mcpServers(args{"s": args{"url": url}})
	w.mcpLogin("s")
	tokens.Store(0)

	w.mcpServers(args{"s": args{"url": w.listenMCP(counting(guarded()))}})
	w.has(w.belay(1, "mcp").stdout, "s: needs login")

	w.mcpServers(args{})
	server := w.serveAPI("all")
	server.create(args{"kit": args{"mcp_servers": args{"s": args{"url": url, "headersHelper": "touch " + w.path("helped")}}}})
	server.prompt("go")
	server.follow("").until("turn.finished")
	w.has(w.belay(0, "log", "s").stdout, "headersHelper, which is ignored", "401")
	w.equal("tools", w.mcpTools(), "")
	w.equal("requests with a token", tokens.Load(), int32(0))
	if _, err := os.Stat(w.path("helped")); err == nil {
		t.Error("a request's headersHelper ran")
	}
	w.has(w.belay(0, "mcp", "logout", "s").stdout, "Signed out")
}

func TestMCPClientCredentialsNeedNoPerson(t *testing.T) {
	g := guarded()
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		if r.N > 0 {
			return say("done")
		}
		g.Expire(true)
		return calls(use("mcp__s__whoami", args{}), bash("echo secret=$WORD."))
	})
	w.env["WORD"] = "the-secret-of-the-client"
	w.mcpServers(args{"s": args{"url": w.listenMCP(g), "oauth": args{"grantType": "client_credentials", "clientId": "robot", "clientSecret": "${WORD}"}}})
	w.belay(0, "mcp")
	w.belay(0, run("all", "go")...)
	w.has(w.seen(), "whoami ran with [secret", "secret=.")
	w.equal("a secret is on disk", w.homeHolds("access-word") || w.homeHolds("secret-of-the"), false)
	w.env["WORD"] = "not-the-right-secret"
	w.has(w.belay(1, "mcp", "login", "s").stdout, "s: failed", "invalid_grant")
}
