package test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func TestAProjectOnlyTightensAndItsEndpointNeedsTrust(t *testing.T) {
	w := newWorld(t, say("from the user's"), say("from the user's"), say("from the user's"))
	theirs := modeltest.New(t, func(modeltest.Request) reply { return say("from the project's") })
	project := "base_url = '" + theirs.URL + "'\napprove = 'all'\nallow = ['bash(rm)']\ndeny = ['bash(make)']\n"
	w.write(".git/HEAD", "")
	w.write(".belay/config.toml", project)
	w.write("sub/.belay/config.toml", "") // A nearer file takes nothing away.
	w.write("sub/.git/HEAD", "")          // A nearer repository takes nothing away either.

	first := w.belay(0, "run", "go")
	w.has(first.stdout, "user's")
	w.has(first.stderr, "base_url is ignored", "belay trust", "approve is ignored", "allow is ignored")

	w.has(w.belay(0, "trust").stdout, "Trusted", theirs.URL)
	w.has(w.belay(0, "run", "go").stdout, "project's")
	w.equal("what the project would allow", w.verdict("--approve", "ask", "rm -rf build"), "ask")
	w.lacks(w.belay(0, "doctor", "ls").stdout, "approve all")
	w.has(w.belay(0, "doctor", "--dir", "sub", "make").stdout, "deny")

	w.write(".belay/config.toml", project+"retries = 1\n")
	w.has(w.belay(0, "run", "go").stdout, "user's")
	w.belay(0, "trust")
	w.belay(0, "trust", "--revoke")
	w.has(w.belay(0, "run", "go").stdout, "user's")
}

func (w *world) verdict(args ...string) string {
	w.Helper()
	return decodeLines[struct{ Verdict string }](w, w.belay(0, append([]string{"doctor", "--json"}, args...)...).stdout)[0].Verdict
}

func TestSessionGrantAtTheTerminal(t *testing.T) {
	w := newWorld(t, calls(write("a", "1")), calls(write("a", "2")), say("done"))
	screen := w.onTerminal(run("ask", "go")...).answer(1, "s\n").screen(0)
	w.has(screen, "would grant", question)
	w.equal("questions", strings.Count(screen, question), 1)
	w.equal("the file", w.read("a"), "2")
}

func TestAnApprovalTimesOutAcrossProcesses(t *testing.T) {
	w := newWorld(t, calls(write("a", "x")), say("done"))
	w.start(run("ask", "--approval-timeout", "300ms", "go")...).wait(3, 0)
	id := w.log("s").of("approval.requested")[0].Approval
	w.await("the deadline", func() bool { return len(w.approvals()) == 0 })
	w.has(w.belay(1, "approve", id).stderr, "deadline")
	w.belay(0, "resume", "s")
	w.has(w.seen(), "tool_approval_timeout")
}
