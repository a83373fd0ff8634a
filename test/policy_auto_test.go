package test

import (
	"crypto/rand"
	"os"
	"testing"

	"github.com/belay/belay/internal/sandbox/local"
)

// watchedWorld makes a world whose commands are confined, and whose writes are watched.
func watchedWorld(t *testing.T, replies ...reply) *world {
	needSandbox(t)
	w := newWorld(t, replies...)
	w.needWatcher()
	return w
}

func TestAutoRunsWhatCanBeTakenBack(t *testing.T) {
	commands := []string{
		"cat ../dependency/source.go", "cat ../top.txt", "rm -rf .pytest_cache", "git reset -q --hard", "git clean -fdq",
		"git stash drop -q; git reflog expire --expire=now --all; git gc -q --prune=now",
		"ln -s $(command -v sleep) ./vite-dev; ./vite-dev 600 & until pkill -x vite-dev; do :; done; wait; echo it ended",
		`echo 'echo piped' | sh; eval "$(echo echo evaluated)"`,
	}
	step := []call{read("../dependency/source.go")}
	for _, command := range commands {
		step = append(step, bash(command))
	}
	w := watchedWorld(t, calls(step...), say("done"))
	w.sh(repository + "mkdir .pytest_cache; echo cached > .pytest_cache/v; echo mine > untracked")
	w.write("../dependency/source.go", "package dependency")
	w.write("../top.txt", "above the workspace")
	before := w.sh(gitState)
	for _, command := range commands {
		w.equal("the doctor on "+command, w.verdict(command), "allow")
	}

	w.belay(0, run("auto", "go")...)
	w.equal("statuses", w.checkedLog().statuses(), "ok, ok, ok, ok, ok, ok, ok, ok, ok")
	w.has(w.seen(), "package dependency", "package dependency", "above the workspace", "it ended", "piped", "evaluated")
	w.equal("what was removed", w.read(".pytest_cache/v")+w.read("untracked"), "")
	w.belay(0, "undo", "s")
	w.equal("after the undo", w.sh(gitState)+w.read(".pytest_cache/v"), before+"cached\n")
}

func TestAutoWritesInTheSessionsTmp(t *testing.T) {
	tmp := "/tmp/belay-test-" + rand.Text()
	t.Cleanup(func() { _ = os.RemoveAll(tmp) }) // Without namespaces, /tmp is the host's.
	w := watchedWorld(t, calls(write(tmp+"/repro.sh", "echo reproduced")), calls(bash("sh "+tmp+"/repro.sh > "+tmp+"/out.log; mv src "+tmp)),
		calls(read(tmp+"/out.log")), calls(bash("rm -rf "+tmp)), say("done"))
	w.write("src/deep/main.go", "package main")
	w.belay(0, run("auto", "go")...)
	w.equal("statuses", w.checkedLog().statuses(), "ok, ok, ok, ok")
	w.has(w.seen(), "reproduced")
	w.lacks(w.belay(0, "undo", "s").stdout, "lost")
	w.equal("what was moved there", w.read("src/deep/main.go"), "package main")
}

func TestDestructiveCommandsAskWhereChangesAreInferred(t *testing.T) {
	needSandbox(t)
	for _, setting := range []string{"watch = false", "checkpoints = false"} {
		t.Run(setting, func(t *testing.T) {
			w := newWorld(t, calls(bash("cat ../source.go")), calls(bash("rm -rf build")))
			w.configure(setting)
			w.write("../source.go", "package dependency")
			w.write("build/a", "built")
			w.equal("the doctor on a read", w.verdict("cat ../source.go"), "allow")
			w.equal("the doctor on a removal", w.verdict("rm -rf build"), "ask")
			w.belay(3, run("auto", "go")...)
			w.has(w.seen(), "package dependency")
			w.equal("the file", w.read("build/a"), "built")
		})
	}
}

func TestFileToolsCannotReadBelaysOwnProcess(t *testing.T) {
	w := watchedWorld(t, calls(read("/proc/self/environ"), read("/proc/self/root/proc/self/cmdline"), read("/proc/self/cwd/../home/config.toml"),
		use("grep", args{"pattern": "dummy", "path": "/proc/self"})), say("done"))
	w.belay(0, run("auto", "go")...)
	w.equal("statuses", w.checkedLog().statuses(), "denied, denied, denied, denied")
}

func TestAPreviewNamesARedirectsWrite(t *testing.T) {
	w := newWorld(t, calls(bash(`rm -rf junk; echo "" > main.py`)))
	w.configure("watch = false")
	w.belay(3, run("auto", "go")...)
	shown := w.belay(0, "approvals").stdout
	w.has(shown, "write main.py", "its output is written to main.py")
	w.lacks(shown, "only reads")
}

func TestAPreviewPromisesNoUndoOfWhatIsSent(t *testing.T) {
	w := watchedWorld(t, calls(use("bash", args{"command": "npm publish", "write_hosts": []string{"registry.invalid"}})))
	w.belay(3, run("auto", "go")...)
	shown := w.belay(0, "approvals").stdout
	w.has(shown, "undo cannot take back what it sends")
	w.lacks(shown, "undo can take")
}

func TestAGrantToReadAFolderCoversAFileInIt(t *testing.T) {
	w := newWorld(t, calls(read("../library")), calls(read("../library/deep/a.go")), say("done"))
	w.write("../library/deep/a.go", "package deep")
	w.belay(3, run("ask", "go")...)
	w.belay(0, "approve", "--session-wide", w.approval())
	w.belay(0, "resume", "s")
	w.has(w.seen(), "package deep")
}

func TestADenyRuleOnWritingHoldsForScripts(t *testing.T) {
	const attempts = `echo new > db/schema.sql; rm db/schema.sql; mv db old; ln db/schema.sql hard; ln -s db soft; echo new > soft/schema.sql
		mkdir fresh; echo new > fresh/other; mv fresh/other db/schema.sql; echo fine > db/notes; mkdir -p db; true`
	background := use("bash", args{"command": "echo new > $(echo db/schema.sql); touch tried", "background": true})
	w := watchedWorld(t, calls(bash("sh try.sh")), calls(background, bash("until [ -e tried ]; do sleep 0.02; done")),
		calls(use("task", args{"prompt": "help"})), calls(bash("sh try.sh; touch helped")), say("helped"), say("done"))
	w.write("try.sh", attempts)
	w.write("db/schema.sql", "old")
	w.belay(0, run("auto", "--deny", "write(db/schema.sql)", "go")...)
	w.equal("the files", w.read("db/schema.sql")+w.read("hard")+w.read("db/notes"), "oldfine\n")
	w.has(w.sh("ls"), "helped", "tried")
	w.has(w.seen(), "[Sandbox: a write to db/schema.sql was refused by the deny rule write(db/schema.sql)", "moving db was refused")
}

func TestAnAskRuleOnWritingHoldsUntilTheCallAsks(t *testing.T) {
	w := watchedWorld(t, calls(bash("sh try.sh")), calls(use("bash", args{"command": "sh try.sh", "write_paths": []string{"docs/a.md"}})),
		calls(bash("sed -i s/old/edited/ docs/c.md")), say("done"))
	w.write("try.sh", "echo new > docs/a.md; echo new > docs/b.md")
	w.write("docs/c.md", "old")
	w.belay(3, run("auto", "--ask", "write(docs)", "go")...)
	w.has(w.seen(), "the ask rule write(docs)", `write_paths: ["docs/a.md"]`)
	w.equal("before the approval", w.read("docs/a.md"), "")
	w.belay(0, "approve", w.approval())
	w.belay(3, "resume", "s")
	w.belay(0, "approve", w.approval())
	w.belay(0, "resume", "s")
	w.equal("after the approvals", w.read("docs/a.md")+w.read("docs/b.md")+w.read("docs/c.md"), "new\nedited")
}

func TestARuleOnNamesSparesGitsOwnFiles(t *testing.T) {
	w := watchedWorld(t, calls(bash(`f=$(echo go.lock); echo new > "$f"; git commit -qam new`)), say("done"))
	w.sh(repository)
	w.belay(0, run("auto", "--deny", "write(*.lock)", "go")...)
	w.equal("the lock and the commit", w.read("go.lock")+w.sh("git log -1 --format=%s"), "new\n")
}

func TestADenyRuleOnReadingHoldsForScripts(t *testing.T) {
	if !local.CanHide() {
		t.Skip("a file in the workspace can be hidden only with namespaces")
	}
	w := watchedWorld(t, calls(bash("sh try.sh; grep -r words .")), say("done"))
	w.write("try.sh", "cat deep/er/a.secret; cat private/b; cat ../outside/c; mv private public; cat public/b; cat open")
	for _, name := range []string{"deep/er/a.secret", "private/b", "../outside/c"} {
		w.write(name, "hidden words")
	}
	w.write("open", "open words")
	w.belay(0, run("auto", "--deny", "read(*.secret)", "--deny", "read(./private)", "--deny", "read(../outside)", "go")...)
	w.has(w.seen(), "open words", "open:open words")
	w.lacks(w.seen(), "hidden words")
}

func TestRulesOnWritingHoldForAHostedAgentsOwnCommands(t *testing.T) {
	needSandbox(t)
	w := hosting(t)
	w.needWatcher()
	w.write(".belay/config.toml", "deny = ['write(denied)']\nask = ['write(*.md)']")
	s, f, a := w.served("auto", args{})
	a.sh("echo x > denied; echo x > unasked.md; true")
	answer := a.ask(shellCall("1", "echo x > asked.md"))
	s.decide(f.until("approval.requested"), "allow")
	w.equal("the answer", answer(), "yes")
	a.report("1", "completed", a.sh("echo x > asked.md"))
	terminal := w.object(a.request("terminal/create", args{"command": "echo x > $(echo unasked.md)"})())
	a.request("terminal/wait_for_exit", terminal)()
	w.has(a.request("terminal/output", terminal)(), "the ask rule write(*.md)", "name unasked.md in an edit or a command")
	a.answer("done")
	f.until("turn.finished")
	w.equal("the files", w.read("denied")+"|"+w.read("unasked.md")+"|"+w.read("asked.md"), "||x\n")
}

func TestAHostedAgentsStoredDenialHoldsOnce(t *testing.T) {
	w := hosting(t)
	w.belay(0, "deny", w.parks(shellCall("1", "touch made")))
	p, a := w.start("resume", "s"), w.guest()
	w.equal("the answer to the same call", a.ask(shellCall("2", "touch made"))(), "no")
	w.equal("questions", len(w.log("s").of("approval.requested")), 1)
	a.ask(shellCall("3", "touch made"))
	a.yields()
	p.wait(3)
	w.equal("statuses", w.log("s").statuses(), "denied, denied")
	w.equal("questions after the third", len(w.log("s").of("approval.requested")), 2)
}
