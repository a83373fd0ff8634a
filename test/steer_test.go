package test

import (
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func TestAnAnswerThatSteeringOvertakesIsShown(t *testing.T) {
	steered := make(chan struct{})
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		if r.N > 0 {
			return say("late answer")
		}
		select {
		case <-steered:
		case <-t.Context().Done():
		}
		return say("early answer")
	})
	p := w.start(run("all", "go")...)
	w.awaitRequests(1)
	w.belay(0, "steer", "s", "one more thing")
	close(steered)

	r := p.wait(0)
	w.equal("stdout", r.stdout, "late answer\n")
	w.has(r.stderr, "early answer", "> one more thing")
}

func TestSteeringAndQueueSurviveAKill(t *testing.T) {
	w := newWorld(t, calls(held()), say("first answer"), say("second answer"))
	p := w.start(run("all", "go")...)
	w.awaitHeld()
	w.belay(0, "steer", "s", "use tabs")
	w.belay(0, "queue", "s", "then the docs")
	p.kill()
	w.has(w.belay(0, "steer", "--now", "s", "and hurry").stdout, "belay resume s")

	w.equal("stdout", w.belay(0, "resume", "s").stdout, "first answer\nsecond answer\n")
	w.has(w.seen(), "may have partly run", "use tabs", "and hurry", "assistant: first answer", "user: then the docs")
	w.equal("runs", w.read("runs"), "run\n")
	w.equal("endings", w.checkedLog().endings(), "completed/done, completed/done")
}
