package test

import (
	"strings"
	"testing"

	"github.com/coder/acp-go-sdk"
)

func (e *editor) decisions() string {
	return e.w.log(string(e.id)).list("approval.resolved", func(e event) string { return e.Decision + " by " + e.By })
}

func (e *editor) awaitWithdrawn(p permission) {
	e.w.Helper()
	select {
	case <-p.withdrawn:
	case <-e.ctx().Done():
		e.w.Fatal("the request was never withdrawn")
	}
}

func TestACPPermissions(t *testing.T) {
	w := newWorld(t, calls(write("a.txt", "one\n2")), calls(bash("touch no")), calls(bash("touch x")), calls(bash("touch x")),
		calls(use("task", args{"prompt": "help"})), calls(write("child.txt", "c\n")), say("helped"), calls(write("late.txt", "l\n")), say("done"))
	w.write("a.txt", "one\ntwo\n")
	e := w.editor("--approve", "ask").open()
	wait := e.send("go")
	p := e.question()
	w.has(p.String(), `"allow_once"`, `"allow_always"`, `"reject_once"`, `"newText":"one\n2","oldText":"one\ntwo\n","path":"`+w.path("a.txt"), `"rawInput":{"content"`)
	p.reply <- "allow"
	e.question().reply <- "deny"
	e.question().reply <- "allow_session"
	p = e.question()
	w.has(p.String(), "Subagent: write child.txt")
	p.reply <- "allow"

	// Another process answers the last approval, so the editor's answer comes too late.
	late := e.question()
	w.belay(0, "approve", w.approval())
	e.awaitWithdrawn(late)
	late.reply <- "deny"
	e.ends(wait, "end_turn")
	w.equal("decisions", e.decisions(), "allow by acp:test, deny by acp:test, allow_session by acp:test, allow by cli:tester")
	w.equal("files", w.read("a.txt")+w.read("child.txt")+w.read("late.txt"), "one\n2c\nl\n")
	w.equal("calls completed", strings.Count(e.shown(), "update: completed"), 6)
	w.has(e.shown(), "write late.txt", "update: in_progress", "update: completed")
	e.quit()
}

func TestACPCancelSettlesAnOpenRequest(t *testing.T) {
	w := newWorld(t, calls(write("a", "1")), calls(write("b", "2")), calls(write("c", "3")), say("done"))
	e := w.editor("--approve", "ask").open()
	wait := e.send("one")
	p := e.question()
	w.must(e.Cancel(e.ctx(), acp.CancelNotification{SessionId: e.id}))
	e.ends(wait, "cancelled")
	e.awaitWithdrawn(p)
	p.reply <- "allow"

	wait = e.send("two")
	e.question().reply <- "cancelled"
	e.ends(wait, "cancelled")

	// An editor that cannot answer parks the turn, which the next prompt gives up.
	wait = e.send("three")
	e.question().reply <- ""
	e.ends(wait, "end_turn")
	w.has(e.shown(), "belay approve "+w.approval())
	e.ends(e.send("four"), "end_turn")
	w.equal("files", w.read("a")+w.read("b")+w.read("c"), "")
	w.equal("calls", w.log(string(e.id)).statuses(), "cancelled, cancelled, cancelled")
	w.equal("calls shown as failed", strings.Count(e.stdout.String(), `"rawOutput"`), 3)
	e.quit()
}

func TestACPLoadAsksAgain(t *testing.T) {
	w := newWorld(t, calls(write("a", "1")), say("Carried"))
	e := w.editor("--approve", "ask").open()
	e.send("go")
	e.question()
	e.quit()
	w.has(w.sessions(), "parked")

	e = w.editor().load(e.id)
	e.question()
	e.kill()

	e = w.editor().load(e.id)
	p := e.question()
	w.has(e.stdout.String(), `"tool_call"`, `"availableModes"`, "session/request_permission")
	p.reply <- "allow"
	e.says("Carried")
	w.equal("the file", w.read("a"), "1")
	e.quit()
}

func TestACPModeChangesWithinATurn(t *testing.T) {
	w := newWorld(t, calls(write("a", "1")), calls(write("b", "2")), say("done"), calls(held()), calls(write("c", "3")), calls(write("d", "4")), say("done"))
	e := w.editor("--approve", "ask").open()
	wait := e.send("looser")
	p := e.question()
	e.setMode("all")
	e.awaitWithdrawn(p)
	e.ends(wait, "end_turn")

	wait = e.send("stricter")
	w.awaitHeld()
	e.setMode("ask")
	w.write("go", "")
	e.question()
	e.setMode("none")
	e.ends(wait, "end_turn")
	w.equal("files", w.read("a")+w.read("b")+w.read("c")+w.read("d"), "12")
	w.equal("calls", w.log(string(e.id)).statuses(), "ok, ok, ok, denied, denied")
	_, err := e.SetSessionMode(e.ctx(), acp.SetSessionModeRequest{SessionId: e.id, ModeId: "wild"})
	w.equal("an unknown mode is refused", err != nil, true)
	e.quit()
}
