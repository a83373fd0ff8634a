package test

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// interruption stops a running turn.
type interruption struct {
	name, reason string
	stop         func(*process)
}

func interruptions() []interruption {
	signal := func(s syscall.Signal) func(*process) {
		return func(p *process) { p.w.must(p.cmd.Process.Signal(s)) }
	}
	return []interruption{
		{"SIGINT", "stopped", signal(syscall.SIGINT)},
		{"SIGTERM", "stopped", signal(syscall.SIGTERM)},
		{"cancel", "cancelled", func(p *process) { p.w.has(p.w.belay(0, "cancel", "s").stdout, "Cancelled") }},
	}
}

func TestInterruptedReplyIsKept(t *testing.T) {
	for _, c := range interruptions() {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, hang("Half a thought"), say("ok"))
			p := w.start(run("all", "--json", "first")...).shows("thought")
			c.stop(p)
			w.has(p.wait(130).stdout, `"turn.finished"`, `"output":"Half a thought"`)

			w.belay(0, run("all", "second")...)
			w.has(w.seen(), "user: first", "assistant: Half a thought", "did not finish", "second")
			w.equal("endings", w.settled().endings(), "interrupted/"+c.reason+", completed/done")
		})
	}
}

func TestInterruptedCommandIsKept(t *testing.T) {
	for _, c := range interruptions() {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, calls(bash("echo finished"), held(), write("never", "x")), say("ok"))
			p := w.start(run("all", "--json", "first")...).shows("so far")
			c.stop(p)
			p.wait(130)
			w.awaitNoProcesses()

			w.belay(0, run("all", "second")...)
			w.has(w.seen(), "tool: finished", "tool: so far", "may have partly run", "did not run", "second")
			w.equal("statuses", w.settled().statuses(), "ok, cancelled, cancelled")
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

func TestCancelWithNoOwner(t *testing.T) {
	t.Run("parked", func(t *testing.T) {
		w := newWorld(t, calls(write("a", "x")), say("ok"))
		w.belay(3, run("ask", "first")...)
		id := w.approval()
		w.belay(0, "cancel", "s")
		w.has(w.belay(1, "approve", id).stderr, "already answered", "cancelled")
		w.has(w.belay(0, "cancel", "s").stdout, "no turn to cancel")

		w.belay(0, run("ask", "second")...)
		w.has(w.seen(), "did not run", "second")
		w.equal("endings", w.settled().endings(), "interrupted/cancelled, completed/done")
		w.equal("the file", w.read("a"), "")
	})
	t.Run("crashed", func(t *testing.T) {
		w := newWorld(t, calls(held()), say("ok"))
		w.start(run("all", "--json", "first")...).shows("so far").kill()
		w.equal("sessions", w.sessions(), "s crashed")
		w.belay(0, "cancel", "s")

		w.belay(0, run("all", "second")...)
		w.has(w.seen(), "may have partly run", "second")
		log := w.settled()
		w.equal("endings", log.endings(), "interrupted/cancelled, completed/done")
		w.equal("statuses", log.statuses(), "unknown")
	})
}

func TestFailedTurn(t *testing.T) {
	cut := reply{Text: "Half a thought", Fault: modeltest.Drop}
	for name, c := range map[string]struct {
		replies                     []reply
		reason, cause, stdout, kept string
	}{
		"the stream keeps breaking": {[]reply{cut, cut}, "model_error", "gave up after attempt 2", "", "assistant: Half a thought"},
		"a wrong key": {
			[]reply{{Status: http.StatusUnauthorized, Body: `{"error":{"message":"Incorrect API key"}}`}},
			"model_error", "Incorrect API key", "", "",
		},
		"the output limit": {[]reply{{Text: "A long", Finish: "length"}}, "output_limit", "output limit", "A long\n", "assistant: A long"},
		"an empty reply":   {[]reply{{}}, "empty_reply", "empty", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, append(c.replies, say("ok"))...)
			w.configure("retries = 1")
			r := w.belay(1, run("all", "first")...)
			w.equal("stdout", r.stdout, c.stdout)
			w.has(r.stderr, "failed", c.cause)

			w.belay(0, run("all", "second")...)
			w.has(w.seen(), "user: first", c.kept, "the turn failed ("+c.reason+")", "second")
			w.equal("endings", w.settled().endings(), "failed/"+c.reason+", completed/done")
		})
	}
}
