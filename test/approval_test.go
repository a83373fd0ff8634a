package test

import (
	"strings"
	"testing"
)

func TestRacingAnswersAndResumes(t *testing.T) {
	w := newWorld(t, calls(bash("echo run >> runs")), say("done"))
	w.belay(3, run("ask", "go")...)
	race := func(args ...string) (stdout string) {
		for _, p := range []*process{w.start(args...), w.start(args...), w.start(args...)} {
			stdout += p.wait(0, 1).stdout
		}
		return stdout
	}
	w.equal("answers that won", strings.Count(race("approve", w.approval()), "Approved"), 1)
	w.has(race("resume", "s"), "done")
	w.equal("runs", w.read("runs"), "run\n")
	w.equal("endings", w.checkedLog().endings(), "completed/done")
}
