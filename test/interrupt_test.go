package test

import (
	"syscall"
	"testing"
)

var stopSignals = []syscall.Signal{syscall.SIGINT, syscall.SIGTERM}

func TestInterruptedReplyIsKept(t *testing.T) {
	for _, signal := range stopSignals {
		t.Run(signal.String(), func(t *testing.T) {
			w := newWorld(t, hang("Half a thought"), say("ok"))
			p := w.start(run("all", "--json", "first")...).shows("thought")
			w.must(p.cmd.Process.Signal(signal))
			w.has(p.wait(130).stdout, `"turn.finished"`, `"output":"Half a thought"`)

			w.belay(0, run("all", "second")...)
			w.has(w.seen(), "user: first", "assistant: Half a thought", "did not finish", "second")
			w.equal("endings", w.checkedLog().endings(), "interrupted/stopped, completed/done")
		})
	}
}

func TestInterruptedCommandIsKept(t *testing.T) {
	for _, signal := range stopSignals {
		t.Run(signal.String(), func(t *testing.T) {
			w := newWorld(t, calls(bash("echo finished"), held(), write("never", "x")), say("ok"))
			p := w.start(run("all", "--json", "first")...).shows("so far")
			w.must(p.cmd.Process.Signal(signal))
			p.wait(130)
			w.awaitNoProcesses()

			w.belay(0, run("all", "second")...)
			w.has(w.seen(), "tool: finished", "tool: so far", "may have partly run", "did not run", "second")
			w.equal("statuses", w.checkedLog().statuses(), "ok, cancelled, cancelled")
			w.equal("effects", w.read("runs")+w.read("never"), "run\n")
		})
	}
}

func TestInterruptedTurnPrintsNoAnswer(t *testing.T) {
	w := newWorld(t, reply{Text: "Starting.", Calls: []call{held()}})
	p := w.start(run("all", "go")...)
	w.awaitHeld()
	w.must(p.cmd.Process.Signal(syscall.SIGHUP))
	r := p.wait(130)
	w.equal("stdout", r.stdout, "")
	w.has(r.stderr, "interrupted", "belay run --session=s")
	w.has(w.belay(1, "resume", "s").stderr, "no turn to resume")
}

func TestACrashedTurnCanBeCancelled(t *testing.T) {
	w := newWorld(t, calls(held()), say("ok"))
	w.start(run("all", "--json", "first")...).shows("so far").kill()
	w.equal("sessions", w.sessions(), "s crashed")
	w.belay(0, "cancel", "s")

	w.belay(0, run("all", "second")...)
	w.has(w.seen(), "may have partly run", "second")
	log := w.checkedLog()
	w.equal("endings", log.endings(), "interrupted/cancelled, completed/done")
	w.equal("statuses", log.statuses(), "unknown")
}
