package test

import (
	"os"
	"strings"
	"testing"
)

func TestAgentStoredAnswerHoldsOnceForTheSameCall(t *testing.T) {
	w := hosting(t)
	w.belay(0, "approve", w.parks(shellCall("1", "echo run >> runs")))
	w.write("AGENTS.md", "Mind the gap.")
	p, a := w.start("resume", "s"), w.guest()
	w.equal("how it was opened", a.opened.Method, "session/load")
	w.has(a.told(), "echo run >> runs", "approved", "the task")
	a.runs("2", "echo run >> runs")
	a.ask(shellCall("3", "echo run >> runs"))
	a.yields()
	p.wait(3)

	w.belay(0, "approve", w.approval())
	p, a = w.start("resume", "s"), w.guest()
	a.ask(shellCall("4", "echo other >> runs"))
	a.yields()
	p.wait(3)

	w.belay(0, "deny", w.approval(), "--reason", "not that")
	p, a = w.start("resume", "s"), w.guest()
	w.has(a.told(), "echo other >> runs", "not that")
	a.answer("done") // The agent ends without making the call that was allowed.
	p.wait(0)
	w.equal("runs", w.read("runs"), "run\n")
	w.equal("statuses", w.checkedLog().statuses(), "ok, denied, cancelled")

	p, a = w.hosted("all", "next")
	w.has(a.told(), "Mind the gap.", "next")
	a.answer("done")
	p.wait(0)
}

func TestAgentApprovalOutlastsAKillAndALostSession(t *testing.T) {
	needSandbox(t)
	w := hosting(t)
	s, f, a := w.served("ask", args{})
	for range 3 {
		a.say(strings.Repeat("Long ago. ", 5_000))
		a.runsUnasked("1", "seq 2000")
	}
	a.ask(shellCall("2", "echo run >> runs"))
	asked := f.until("approval.requested")
	s.kill()
	w.awaitNoProcesses()

	s = w.serveAPI("ask")
	s.decide(asked, "allow")
	a = w.puppet().greet(args{"loadSession": true})
	a.send(args{"id": a.opened.ID, "error": args{"code": -32002, "message": "no such session"}})
	a.opened = a.expect("session/new")
	told := a.open().told()
	w.has(told, "user: go", "[...]", "result of bash: 1\n2\n", "[...]", "2000", "echo run >> runs", "approved")
	w.equal("the prompt is bounded", len(told) < 105_000, true)
	a.runs("1", "echo run >> runs")
	a.answer("done")
	s.follow("").until("turn.finished")
	w.equal("approvals", len(w.checkedLog().of("approval.requested")), 1)
}

func TestAgentIsToldOfACallThatAKillCut(t *testing.T) {
	needSandbox(t) // Without a sandbox, the kill leaves the agent's temporary folder.
	w := hosting(t)
	p, a := w.hosted("all", "go")
	w.equal("the answer", a.ask(shellCall("1", "make deploy"))(), "yes")
	p.kill()
	w.awaitNoProcesses()
	p, a = w.start("resume", "s"), w.guest()
	w.has(a.told(), "make deploy", "may have partly run")
	a.answer("done")
	p.wait(0)
	w.equal("statuses", w.checkedLog().statuses(), "unknown")
}

func TestAgentAsksAgainAboutAFileThatChanged(t *testing.T) {
	w := hosting(t)
	w.write("a", "old\n")
	call := writeCall("1", w.path("a"), "new\n")
	w.belay(0, "approve", w.parks(call))
	w.write("a", "mine\n")
	p, a := w.start("resume", "s"), w.guest()
	answer := a.ask(call)
	w.equal("the answer", answer(), "cancelled")
	a.yields()
	p.wait(3)
	w.has(w.approvals()[0].Reason+w.approvals()[0].Preview, "has changed", "-mine", "+new")
}

func TestAgentIsStoppedOnceItHasWaited(t *testing.T) {
	w := hosting(t, `wait = "20ms"`)
	s, f, a := w.served("ask", args{})
	a.ask(shellCall("1", "touch a"))
	asked := f.until("approval.requested")
	a.yields()
	f.until("turn.parked")
	w.await("the server to be alone", func() bool { return len(w.processes()) == 1 })
	s.decide(asked, "allow")
	a = w.guest()
	a.runs("1", "touch a")
	a.answer("done")
	w.equal("the answer", f.until("turn.finished").Output, "done")
}

func TestAgentOfAServersSessionParksAtOnceUnderTheCLI(t *testing.T) {
	w := hosting(t, `wait = "1h"`)
	s, f, a := w.served("ask", args{})
	a.ask(shellCall("1", "touch a"))
	asked := f.until("approval.requested")
	s.terminate()
	a.yields()
	s.wait(0)
	w.belay(0, "deny", asked.Approval)
	p, a := w.start("resume", "s"), w.guest()
	a.ask(shellCall("2", "touch b"))
	a.yields()
	p.wait(3)
}

func TestAgentIsCancelledWithARequestOpen(t *testing.T) {
	w := hosting(t)
	s, f, a := w.served("ask", args{})
	answer := a.ask(shellCall("1", "touch a"))
	f.until("approval.requested")
	p := w.start("cancel", "s")
	w.equal("the answer", answer(), "cancelled")
	p.wait(0) // The run ends, though the agent never ends its prompt.
	w.has(a.transcript(), "session/cancel", `"cancelled"`)
	w.equal("endings", w.checkedLog().endings(), "interrupted/cancelled")
	w.equal("what waits", len(pages[event](s, "/v1/approvals?")), 0)
}

func TestAgentIsInterruptedAndItsWorkUndone(t *testing.T) {
	w := hosting(t)
	p, a := w.hosted("all", "go")
	w.equal("the answer", a.ask(shellCall("1", "build"))(), "yes")
	a.do("sleep 600 &")
	a.say("so far")
	a.sync()
	w.must(p.cmd.Process.Signal(os.Interrupt))
	a.expect("session/cancel")
	a.sh("echo late > a")
	a.respond(a.prompt, args{"stopReason": "cancelled", "usage": args{"inputTokens": 123, "outputTokens": 7, "totalTokens": 130}})
	p.wait(130)
	log := w.checkedLog()
	w.equal("what is left", log.statuses()+", "+log.answers(), "cancelled, so far")
	w.has(w.rawLog(), `"for":"agent"`, "turn.finished", `"input":123`)
	w.belay(0, "undo", "s")
	w.equal("the file", w.read("a"), "")
}

func TestAgentIsSteered(t *testing.T) {
	w := hosting(t)
	p, a := w.hosted("all", "go")
	w.belay(0, "steer", "s", "and then this")
	a.answer("one")
	w.equal("the prompt", a.prompted(), "and then this")
	w.equal("the answer", a.ask(shellCall("1", "build"))(), "yes")
	steering := w.start("steer", "s", "--now", "no, this")
	a.yields()
	steering.wait(0)
	a = w.guest()
	w.equal("the prompt", a.told(), "no, this")
	a.answer("two")
	p.wait(0)
	log := w.checkedLog()
	w.equal("the turn", log.statuses()+", "+log.answers(), "cancelled, two")
}

func TestAgentFinishesItsCallsWhileAServerDrains(t *testing.T) {
	w := hosting(t)
	s, f, a := w.served("all", args{}, "--grace", "10m")
	w.equal("the answer", a.ask(shellCall("1", "build"))(), "yes")
	s.terminate()
	w.await("draining", func() bool { return s.open("GET /health", nil).StatusCode == 503 })
	a.plan("pending")
	a.runsUnasked("2", "true")
	late := a.ask(shellCall("3", "deploy"))
	a.report("1", "completed", "built")
	w.equal("a call that comes too late", late(), "cancelled")
	a.yields()
	f.until("turn.parked")
	s.wait(0)

	s, a = w.serveAPI("all"), w.guest()
	w.has(a.told(), "built", "Carry on")
	a.answer("done")
	w.equal("the answer", s.follow("").until("turn.finished").Output, "done")
	w.has(w.checkedLog().tools(), "update_plan ok, bash ok, bash ok")
}
