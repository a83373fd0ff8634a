package test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func TestAMalformedRuleStopsStartUp(t *testing.T) {
	w := newWorld(t)
	w.configure("deny = [\n  \"bash(git push)\",\n  # \"bash(rm\",\n  \"bash(rm\",\n]\n")
	w.has(w.belay(2, run("all", "go")...).stderr, filepath.Join(w.home, "config.toml")+":4: ", "bash(rm")

	w.configure("")
	w.write(".belay/config.toml", "\nask = [7]\n")
	w.has(w.belay(2, run("all", "go")...).stderr, ".belay/config.toml:2: ", "list of rules")

	w.write(".belay/config.toml", "")
	w.has(w.belay(2, run("all", "--deny", "write(", "go")...).stderr, "write(")
	w.equal("sessions", w.sessions(), "")
}

func TestDenyWinsInEveryMode(t *testing.T) {
	w := newWorld(t, calls(bash(`true && env X=1 sh -c "touch a"`), write("docs/b", "x"), write("c", "x")), say("done"))
	w.configure(`allow = ["bash(touch)", "write(**)"]` + "\n" + `deny = ["bash(touch)"]`)
	w.belay(0, run("all", "--deny", "write(docs/**)", "go")...)
	w.equal("statuses", w.settled().statuses(), "denied, denied, ok")
	w.has(w.seen(), "tool_not_allowed", "config.toml:2", "tool_not_allowed")
	w.equal("what was written", w.read("a")+w.read("docs/b"), "")
}

func TestASessionsRulesHoldInTheProcessThatResumesIt(t *testing.T) {
	w := newWorld(t, calls(write("a", "x")), calls(write("b", "x")), say("done"))
	w.belay(3, run("ask", "--deny", "write(b)", "go")...)
	w.belay(0, "approve", w.approval())
	w.belay(0, "resume", "s")
	w.equal("statuses", w.settled().statuses(), "ok, denied")
}

func TestARuleThatComesLaterBeatsAnAllow(t *testing.T) {
	w := newWorld(t, calls(write("a", "x")), say("done"))
	w.belay(3, run("ask", "go")...)
	w.belay(0, "approve", w.approval())
	w.configure(`deny = ["write(a)"]`)
	w.belay(0, "resume", "s")
	w.equal("statuses", w.settled().statuses(), "denied")
}

func TestAProjectOnlyTightensAndItsEndpointNeedsTrust(t *testing.T) {
	w := newWorld(t, say("from the user's"), say("from the user's"), say("from the user's"))
	theirs := modeltest.New(t, func(modeltest.Request) reply { return say("from the project's") })
	project := "base_url = '" + theirs.URL + "'\napprove = 'all'\nallow = ['bash(rm)']\ndeny = ['bash(make)']\n"
	w.write(".git/HEAD", "")
	w.write(".belay/config.toml", project)
	w.write("sub/.belay/config.toml", "") // a nearer file takes nothing away
	w.write("sub/.git/HEAD", "")          // nor does a nearer repository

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

func TestGrantsAreShownGivenListedAndRevoked(t *testing.T) {
	clean := calls(bash("mkdir -p build && rm -rf build"))
	w := newWorld(t, clean, clean, say("done"), clean)
	w.belay(3, run("ask", "go")...)
	id := w.approval()
	w.has(w.belay(0, "approvals").stdout, "In pieces", "mkdir -p build", "rm -rf build", "would grant", "rm -rf build")
	w.has(w.belay(0, "approve", "--session-wide", id).stdout, "granted", "rm -rf build")
	w.belay(0, "resume", "s")

	w.has(w.belay(0, "grants", "s").stdout, id, "rm -rf build", "cli:tester")
	w.equal("the granted command", w.verdict("--session", "s", "rm -rf build"), "allow")
	w.equal("a wider one", w.verdict("--session", "s", "rm -rf *"), "ask")
	w.belay(0, "revoke", id)
	w.belay(1, "revoke", id)
	w.equal("grants", w.belay(0, "grants", "--json", "s").stdout, "")
	w.belay(3, run("ask", "again")...)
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

func TestAParkedSessionTellsAProgramWhatWaits(t *testing.T) {
	w := newWorld(t, calls(write("a", "x")))
	w.belay(3, run("ask", "go")...)
	for _, args := range [][]string{{"resume", "--json", "s"}, run("ask", "--json", "more")} {
		w.equal("the approval", decodeLines[event](w, w.belay(3, args...).stdout)[0].Approval, w.approval())
	}
}

func TestDoctorExplainsAndRunsNothing(t *testing.T) {
	w := newWorld(t)
	w.has(w.belay(0, "doctor", "--approve", "ask", "ls | wc -l; touch made").stdout, "ask", "allow", "ls", "allow", "wc -l", "ask", "touch made")
	w.equal("flags after the command", w.verdict("--approve", "none", "rm", "-rf", "build"), "deny")
	w.equal("files", len(w.list(w.dir)), 0)
}
