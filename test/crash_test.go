package test

import (
	"path/filepath"
	"testing"
)

func TestAKillKeepsWhatWasStreamed(t *testing.T) {
	for name, c := range map[string]struct {
		reply reply
		saved string
		want  []string
	}{
		"text":   {hang("Half a thought"), "thought", []string{"assistant: Half a thought"}},
		"output": {calls(held()), "so far", []string{"tool: so far", "may have partly run"}},
	} {
		for how, again := range map[string][]string{"resume": {"resume", "s"}, "run": run("all", "second")} {
			t.Run(name+"/"+how, func(t *testing.T) {
				w := newWorld(t, c.reply, say("done"))
				p := w.start(run("all", "first")...)
				w.await("the text to be saved", func() bool { return w.stored(c.saved) })
				p.kill()
				w.awaitNoProcesses()

				w.equal("stdout", w.belay(0, again...).stdout, "done\n")
				w.has(w.seen(), c.want...)
				endings := map[string]string{"resume": "completed/done", "run": "interrupted/crashed, completed/done"}
				w.equal("endings", w.checkedLog().endings(), endings[how])
			})
		}
	}
}

func TestAResumedTurnNamesTheCallsOfTheRunBefore(t *testing.T) {
	t.Run("killed", func(t *testing.T) {
		w := newWorld(t, calls(bash("echo so $((40+2)); sleep 600")), say("done"))
		p := w.start(run("all", "go")...)
		w.await("the output to be saved", func() bool { return w.stored("so 42") })
		p.kill()
		w.awaitNoProcesses()
		w.has(w.belay(0, "resume", "s").stderr, "▸ bash echo so $((40+2)); sleep 600\n", "resumed after a crash")
	})
	t.Run("denied long before", func(t *testing.T) {
		w := newWorld(t, calls(bash("touch made")), say("done"))
		w.belay(3, run("ask", "go")...)
		w.belay(0, "deny", w.approval())
		for range 20 {
			w.belay(0, "steer", "s", "more")
		}
		w.has(w.belay(0, "resume", "s").stderr, "▸ bash touch made\n")
	})
}

func TestThreeCrashesWithoutProgressFailTheTurn(t *testing.T) {
	w := newWorld(t, hang(""), hang(""), hang(""), say("done"))
	for i, args := range [][]string{run("all", "first"), {"resume", "s"}, {"resume", "s"}} {
		p := w.start(args...)
		w.awaitRequests(i + 1)
		p.kill()
	}
	w.has(w.belay(1, "resume", "s").stderr, "crashed three times")
	w.belay(0, run("all", "second")...)
	w.equal("endings", w.checkedLog().endings(), "failed/crashed, completed/done")
}

func TestDemo(t *testing.T) {
	w := newWorld(t)
	delete(w.env, "OPENAI_API_KEY")
	r := w.belay(0, "demo")
	w.has(r.stderr, "is a script", "FAIL", "edit total.sh", "kill -9", "resumed after a crash", "PASS", "│ Add the numbers", "+# a note of my own")
	w.has(r.stdout, "Fixed", "restored   .git/refs/heads/", "merged     total.sh")
	w.equal("the user's own sessions", w.sessions(), "")

	projects, _ := filepath.Glob(filepath.Join(w.root, "belay-demo-*", "project", "total.sh"))
	w.equal("projects", len(projects), 1)
	for _, path := range projects {
		w.has(w.read(path), "total - n", "a note of my own")
	}
}
