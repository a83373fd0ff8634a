package test

import (
	"syscall"
	"testing"
)

// answering is a server that outlives its call: it turns the file "ping" into "pong".
func answering() call {
	return bash(`(until [ -e ping ]; do sleep 0.02; done; echo here >pong; sleep 600) >/dev/null 2>&1 &`)
}

func (w *world) pingsThenStops(p *process, code int) {
	w.Helper()
	w.write("ping", "")
	w.await("the server to answer", func() bool { return w.read("pong") != "" })
	w.must(p.cmd.Process.Signal(syscall.SIGTERM))
	p.wait(code)
}

func TestARunThatLingersKeepsItsServersUntilASignal(t *testing.T) {
	w := newWorld(t, calls(answering()), say("Started."))
	p := w.start(run("all", "--linger", "--json", "go")...).shows("turn.finished")
	w.pingsThenStops(p, 0)
}

func TestCancellingALingeringRunEndsItsTurnAndNotItsServers(t *testing.T) {
	w := newWorld(t, calls(answering()), calls(held()))
	p := w.start(run("all", "--linger", "--json", "go")...)
	w.awaitHeld()
	w.belay(0, "cancel", "s")
	w.pingsThenStops(p.shows(`"reason":"cancelled"`), 130)
}

func TestARunThatParksDoesNotLinger(t *testing.T) {
	w := newWorld(t, calls(write("a", "x")))
	w.belay(3, run("ask", "--linger", "go")...)
}
