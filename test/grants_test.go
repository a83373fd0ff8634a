package test

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestAProjectsGrantHoldsInEverySessionUntilItIsRevoked(t *testing.T) {
	touch := calls(bash("touch made"))
	w := newWorld(t, touch, say("done"), touch, touch, calls(held()), touch)
	w.belay(3, run("ask", "go")...)
	id := w.approval()
	w.has(w.belay(0, "approve", "--project", id).stdout, "granted for the project", "touch made")
	w.belay(1, "approve", "--project", id)
	w.belay(0, "resume", "s")
	w.equal("the workspace's files", w.sh("ls -A"), "made\n")
	w.has(w.belay(0, "grants", "s").stdout, id, "touch made", w.dir)
	w.belay(0, "delete", "s")

	w.write("../other/file", "")
	w.sh("ln -s work ../link")
	w.has(w.belay(0, "grants", "--dir", "../link").stdout, id, "touch made", "cli:tester")
	w.has(w.belay(0, "grants", "--all", "--json").stdout, id, `"project":"`+w.dir)
	w.equal("another project's grants", w.belay(0, "grants", "--json", "--dir", "../other").stdout, "")
	w.equal("the doctor", w.verdict("--approve", "ask", "touch made"), "allow")
	w.equal("the doctor in mode none", w.verdict("--approve", "none", "touch made"), "deny")
	w.belay(3, "run", "--approve", "ask", "--dir", "../other", "go")

	// It is revoked while a session that has used it runs.
	p := w.start(run("ask", "--allow", "write(runs)", "--allow", "bash(sleep)", "go")...)
	w.awaitHeld()
	w.belay(0, "revoke", id)
	w.write("go", "")
	p.wait(3)
	w.equal("statuses", w.log("s").statuses(), "ok, ok")
	w.belay(1, "revoke", id)
}

func TestProjectGrantAtTheTerminal(t *testing.T) {
	w := newWorld(t, calls(write("a", "1")), calls(write("a", "2")), say("done"))
	screen := w.onTerminal(run("ask", "go")...).answer(1, "a\n").screen(0)
	w.has(screen, "[a]lways in this project")
	w.equal("questions", strings.Count(screen, question), 1)
	w.has(w.belay(0, "grants").stdout, "write(./a)")
}

func TestTUIKeepsAGrantForTheProject(t *testing.T) {
	w := newWorld(t, calls(bash("touch one")), say("Made."))
	v := w.window("--session", "s", "--approve", "ask").sees(emptyEditor).send("go").sees(choosing, "every session of this project")
	v.press("4").sees("allowed for the project", "Made.", "Done in").send("/exit").closed(0)
	w.has(w.belay(0, "grants").stdout, "touch one")
}

func TestACPKeepsAGrantForTheProject(t *testing.T) {
	w := newWorld(t, calls(use("task", args{"prompt": "help"})), calls(bash("touch x")), say("helped"), calls(bash("touch x")), say("done"))
	e := w.editor("--approve", "ask").open()
	wait := e.send("go")
	e.question().reply <- "allow_project"
	e.ends(wait, "end_turn")
	e.quit()
	w.has(w.belay(0, "grants").stdout, "touch x", "acp:test")
}

func TestAServersCallersNeitherUseNorChangeAProjectsGrants(t *testing.T) {
	w := newWorld(t, calls(bash("touch x")), calls(bash("touch x")))
	w.belay(3, "run", "--approve", "ask", "go")
	kept := w.approval()
	w.belay(0, "approve", "--project", kept)

	s := w.serveAPI("ask")
	s.create(args{})
	s.prompt("go")
	asked := s.follow("").until("approval.requested")
	s.do(400, "POST /v1/approvals/"+asked.Approval, args{"decision": "allow_project"})
	w.has(w.belay(2, "approve", "--project", asked.Approval).stderr, "a server's sessions")
	s.do(404, "DELETE /v1/grants/"+kept, nil)
	w.equal("grants", strings.Count(w.belay(0, "grants", "--all").stdout, "\n"), 1)
}

func TestADamagedGrantAllowsNothingAndCanBeRevoked(t *testing.T) {
	w := newWorld(t, calls(bash("touch x")))
	w.belay(3, run("ask", "go")...)
	id := w.approval()
	w.belay(0, "approve", "--project", id)
	files, err := filepath.Glob(filepath.Join(w.home, "grants", "*", id))
	w.must(err)
	w.write(files[0], `{"covers": ["exact(touch x) in ."`)
	w.equal("the doctor", w.verdict("--approve", "ask", "touch x"), "ask")
	w.has(w.belay(1, "grants").stderr, files[0], "belay revoke "+id)
	w.belay(1, "revoke", "../../belay.db")
	w.belay(0, "revoke", id)
	w.belay(0, "grants")
}

func TestAHostCanBeKeptForTheProject(t *testing.T) {
	needSandbox(t)
	fetch := func(command string) reply {
		return calls(use("bash", args{"command": command, "hosts": []string{"registry.test"}}))
	}
	w := newWorld(t, fetch("true"), say("done"), fetch("echo another"), say("done"))
	w.belay(3, run("auto", "go")...)
	w.has(w.belay(0, "approve", "--project", w.approval()).stdout, "network(registry.test)")
	w.belay(0, "resume", "s")
	w.belay(0, "run", "go")
}
