package test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// remotely starts a server, and points later commands at it from a home that has no sessions.
func (w *world) remotely(approve string, flags ...string) *apiServer {
	s := w.serveAPI(approve, flags...)
	w.env["BELAY_SERVER"], w.env["BELAY_HOME"] = s.url, filepath.Join(w.root, "elsewhere")
	return s
}

// here runs a command on the server's own store.
func (w *world) here(code int, args ...string) result {
	w.Helper()
	p := w.command(args...)
	p.cmd.Env = append(p.cmd.Env, "BELAY_SERVER=", "BELAY_HOME="+w.home)
	return p.start().wait(code)
}

func TestRemoteCommandsPrintWhatLocalOnesDo(t *testing.T) {
	w := newWorld(t, calls(write("a", "A\n")), say("done"), say("again"))
	w.remotely("all")
	var picture bytes.Buffer
	w.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	shot := filepath.Join(w.root, "shot.png")
	w.write(shot, picture.String())
	first := w.belay(0, run("all", "--dir", w.dir, "--image", shot, "go")...)
	w.equal("the answer", first.stdout, "done\n")
	w.has(first.stderr, "session s", "▸ write a", "turn 1 completed")
	w.equal("headings", strings.Count(first.stderr, "session s"), 1)
	w.has(string(w.lastRequest().Body), "data:image/png")
	w.has(w.belay(0, "run", "--continue", "--json", "more").stdout, `"turn.started","session":"s"`, `"output":"again"`)

	for command, code := range map[string]int{
		"sessions": 0, "log s": 0, "log s --json": 0, "usage s": 0, "diff s": 0, "models gpt-4o --json": 0, "undo s --to 0 --dry-run --json": 0,
		"resume s": 0, "cancel s": 0, "log ..": 1, "redo s": 1, "approve ap_none": 1, "fork s --session s": 2,
	} {
		w.equal(command, w.belay(code, strings.Fields(command)...), w.here(code, strings.Fields(command)...))
	}
}

func TestRemoteWorkspaceCommands(t *testing.T) {
	w := newWorld(t, calls(write("a", "A\n")), say("done"))
	s := w.remotely("all")
	w.belay(0, run("all", "--dir", w.dir, "go")...)
	w.belay(0, "checkpoint", "s", "mine")
	w.belay(0, "compact", "s")
	w.has(w.belay(0, "log", "s", "--json").stdout, `"label":"mine"`, "compaction.requested")
	w.has(w.belay(0, "undo", "s", "--server", s.url).stdout, "belay --server "+s.url+" redo s")
	w.equal("after the undo", w.read("a"), "")
	w.belay(0, "redo", "s")
	w.equal("the fork", w.belay(0, "fork", "s", "--session", "f", "--dir", "copy").stdout, "f\n")
	w.equal("its file", w.read("copy/a"), "A\n")

	bundle := filepath.Join(w.root, "s.belay")
	w.belay(0, "export", "s", "-o", bundle)
	w.write("other/b", "B")
	w.has(w.belay(0, "import", bundle, "--session", "i", "--dir", "other").stdout, "Imported session i")
	w.equal("the imported file", w.read("other/a"), "A\n")
	w.belay(0, "delete", "s", "f")
	w.belay(2, "run", "--image", bundle, "leaves no session behind")
	w.equal("sessions", w.sessions(), "i completed")
}

func TestRemoteTurnParks(t *testing.T) {
	w := newWorld(t, calls(write("a", "A"), use("ask_user", args{"question": "Which?"}), bash("touch b")), say("done"))
	s := w.remotely("ask")
	belay := "belay --server " + s.url
	w.has(w.belay(3, run("all", "--server", s.url, "--dir", w.dir, "--ask-user", "go")...).stderr, belay+" approve ap_", belay+" answer ap_", belay+" resume s")
	w.has(w.belay(3, run("ask", "more")...).stderr, "the prompt was refused", "belay approve ap_")
	w.equal("resume", w.belay(3, "resume", "s", "--json"), w.here(3, "resume", "s", "--json"))

	waiting := w.approvals()
	w.has(w.belay(0, "approve", waiting[0].Approval, "--session-wide").stdout, "granted for the session")
	w.has(w.belay(0, "grants", "s").stdout, waiting[0].Approval, "api:cli:tester")
	w.belay(0, "revoke", waiting[0].Approval)
	w.has(w.belay(0, "grants", "s").stderr, "no grants")
	w.belay(0, "answer", waiting[1].Approval, "left")
	w.belay(0, "deny", waiting[2].Approval, "--reason", "use make")
	w.equal("the answer", w.belay(0, "resume", "s").stdout, "done\n")
	w.has(w.seen(), "tool: left", "use make")
}

func TestRemoteApprovalPrompt(t *testing.T) {
	w := newWorld(t, calls(write("a", "A")), calls(write("b", "B")), calls(write("c", "C")))
	w.remotely("ask")
	term := w.onTerminal(run("ask", "--dir", w.dir, "go")...).answer(1, "y\n").answer(2, "")
	w.belay(0, "deny", w.approval()) // The denial withdraws the question.
	term.answer(3, "p\n").screen(3)
	w.has(w.onTerminal("resume", "s").answer(1, "\x03").screen(130), "+C", question, "interrupted")
	w.equal("statuses", w.checkedLog().statuses(), "ok, denied, cancelled")
}

func TestRemoteSubagentIsAskedAbout(t *testing.T) {
	w := newWorld(t, calls(use("task", args{"prompt": "write it"})), calls(write("a", "A")), say("wrote it"), say(`{"ok":true}`), say("in words"))
	w.remotely("ask")
	w.write("schema.json", `{"type":"object"}`)
	w.has(w.onTerminal(run("ask", "--dir", w.dir, "--output-schema", "schema.json", "go")...).answer(1, "y\n").screen(0), "+A", `{"ok":true}`)
	w.equal("the file", w.read("a"), "A")
	w.equal("a turn with no schema", w.belay(0, run("ask", "more")...).stdout, "in words\n")
}

func TestRemoteTurnIsSteeredAndInterrupted(t *testing.T) {
	w := newWorld(t, hang("Half a thought"), say("steered"), hang("A follow-up"))
	w.remotely("all")
	p := w.start(run("all", "--json", "first")...).shows("Half")
	w.has(w.belay(1, run("all", "second")...).stderr, "belay steer")
	w.has(w.belay(1, "delete", "s").stderr, "belay cancel s")
	w.has(w.belay(0, "queue", "s", "later").stdout, "carries on by itself")
	w.belay(0, "steer", "s", "--now", "turn left")
	w.must(p.shows("follow").cmd.Process.Signal(syscall.SIGINT))
	w.has(p.wait(130).stdout, `"output":"steered"`, `"output":"A follow-up"`)
	w.equal("endings", w.checkedLog().endings(), "completed/done, interrupted/cancelled")
}

func TestRemoteRunOutlastsARestart(t *testing.T) {
	w := newWorld(t, hang("Half a thought"), say("done"))
	s := w.remotely("all")
	p := w.start(run("all", "--json", "go")...).shows("Half")
	s.kill()
	w.has(w.belay(1, "sessions").stderr, "cannot reach the server at "+s.url)
	w.env["BELAY_HOME"] = w.home
	w.serveAPI("all", "--listen", strings.TrimPrefix(s.url, "http://"))

	r := p.wait(0)
	w.has(r.stderr, "trying again")
	var shown string
	for line := range strings.Lines(r.stdout) {
		if !strings.HasPrefix(line, `{"type":"delta"`) {
			shown += line
		}
	}
	w.has(shown, "turn.resumed", `"output":"done"`)
	w.equal("the events", shown, w.belay(0, "log", "s", "--json").stdout)
}

func TestRemoteRefusals(t *testing.T) {
	w := newWorld(t, hang("Half a thought"))
	w.env["BELAY_TOKEN"] = "" // so both sides use the one in the home
	s := w.serveAPI("all", "--max-turns", "1")
	w.env["BELAY_SERVER"] = s.url
	p := w.start(run("all", "--json", "go")...).shows("Half")
	w.has(w.belay(1, "run", "one too many").stderr, "is busy", "too many turns", "try again")
	w.has(w.belay(0, "cancel", "s").stdout, "Cancelled")
	p.wait(130)

	for _, command := range []string{"trust", "doctor", "mcp", "skills", "demo --server " + s.url, "serve --server " + s.url} {
		w.has(w.belay(2, strings.Fields(command)...).stderr, "only on this machine")
	}
	w.has(w.belay(2, "run", "--allow", "bash", "go").stderr, "--allow does not go with a server")
	w.has(w.belay(1, "log", "").stderr, "not found")
	w.has(w.belay(2, "sessions", "--server", "localhost:1").stderr, "give a URL")
	w.env["BELAY_TOKEN"] = "wrong"
	w.has(w.belay(1, "sessions").stderr, "refused the token")
}

func TestRemoteKeptTokenStaysHere(t *testing.T) {
	w := newWorld(t)
	w.write(filepath.Join(w.home, "token"), "kept\n")
	var heard atomic.Value
	other := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		heard.Store(r.Host + " " + r.Header.Get("Authorization"))
		rw.WriteHeader(http.StatusUnauthorized)
	}))
	defer other.Close()
	redirect := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer redirect.Close()

	w.has(w.belay(1, "sessions", "--server", redirect.URL).stderr, "redirects")
	w.equal("after a redirect", heard.Load(), nil)
	w.env["HTTP_PROXY"] = other.URL // The proxy stands in for the host, so that its name is never resolved.
	w.has(w.belay(1, "sessions", "--server", "http://belay.invalid").stderr, "needs a token")
	w.equal("another host", heard.Load(), "belay.invalid ")
}

func TestRemoteTextIsMadeSafe(t *testing.T) {
	w := newWorld(t)
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			rw.WriteHeader(http.StatusConflict)
		}
		fmt.Fprintf(rw, `{"id":%[1]s,"session":%[1]s,"code":"busy","detail":%[1]s,
			"items":[{"type":"approval.requested","id":%[1]s,"status":%[1]s,"session":%[1]s,"approval":%[1]s}]}`, `"\u001b[2J"`)
	}))
	defer server.Close()
	w.env["BELAY_SERVER"] = server.URL
	for _, command := range []string{"sessions", "approvals", "grants s", "approve a", "fork s", "revoke a"} {
		r := w.start(strings.Fields(command)...).wait(0, 1)
		w.has(r.stdout+r.stderr, "␛[2J")
		w.lacks(r.stdout+r.stderr, "\x1b")
	}
}
