package test

import (
	"os"
	"testing"
)

func TestUndoTakesBackHarmlessSettings(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	for name, command := range map[string]string{
		"identity": "git config user.email new@example.com",
		"tracking": "git remote add origin .; git fetch -q origin; git branch -qu origin/other; git branch -m renamed",
		"removal":  "git config --unset user.name",
	} {
		t.Run(name, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.needWatcher()
			w.sh(repository)
			w.checkGitUndo(command)
			w.lacks(w.seen(), "[Sandbox")
		})
	}
}

func TestAHookIsAskedForOnceAndCanBeUndone(t *testing.T) {
	needSandbox(t)
	approved := use("bash", args{"command": "sh install.sh", "write_paths": []string{".git/hooks"}})
	w := newWorld(t, calls(bash("sh install.sh")), calls(approved), say("done"))
	w.needWatcher()
	w.sh(repository)
	w.write("install.sh", "(echo true >.git/hooks/pre-commit) 2>/dev/null; exit 0")

	w.belay(3, run("auto", "go")...)
	w.has(w.seen(), `write_paths: [".git/hooks"]`)
	w.sh("test ! -e .git/hooks/pre-commit")
	w.belay(0, "approve", w.approval())
	w.belay(0, "resume", "s")
	w.equal("the hook", w.read(".git/hooks/pre-commit"), "true\n")
	w.belay(0, "undo", "s")
	w.sh("test ! -e .git/hooks/pre-commit")
}

func TestFileToolsCannotWriteTheHooksThatASettingNames(t *testing.T) {
	needSandbox(t)
	w := newWorld(t, calls(write("tools/hooks/pre-commit", "x"), write("tools/other", "x")), say("done"))
	w.sh(repository + "git config core.hooksPath tools/hooks")
	w.belay(0, run("auto", "go")...)
	w.equal("statuses", w.log("s").statuses(), "denied, ok")
	w.has(w.seen(), "write_paths")
}

func TestUndoRemovesACopyThatWasDefused(t *testing.T) {
	needSandbox(t)
	w := scriptedWorld(t, obedient)
	w.needWatcher()
	w.sh("git init -q a; git -C a config alias.b '!c'; echo true >a/.git/hooks/pre-push")
	w.belay(0, run("auto", "$ cp -r a copy")...)
	w.has(w.seen(), "config.refused")
	w.belay(0, "undo", "s")
	w.sh("test ! -e copy")
}

func TestTheNextOwnerDefusesWhatAKilledOneLeft(t *testing.T) {
	needSandbox(t)
	const todo = ".git/rebase-merge/git-rebase-todo"
	w := scriptedWorld(t, obedient)
	w.needWatcher()
	w.sh(repository + "mkdir .git/rebase-merge")
	p := w.start(run("all", "$ echo exec code >"+todo+"; touch .waiting; sleep 100")...)
	w.await("the command", func() bool { _, err := os.Stat(w.path(".waiting")); return err == nil })
	p.kill()
	w.awaitNoProcesses()
	w.equal("the list after the kill", w.read(todo), "exec code\n")

	w.belay(0, "run", "--approve", "all", "$ true")
	w.equal("the list", w.read(todo), "# exec code\n")
	w.has(w.seen(), "git-rebase-todo.refused")
}

func TestADenyRuleHoldsForHarmlessSettingsToo(t *testing.T) {
	needSandbox(t)
	w := newWorld(t, calls(bash("sh set.sh")), say("done"))
	w.needWatcher()
	w.sh(repository)
	w.write("set.sh", "git config user.name other")
	w.configure(`deny = ["write(.git/config)"]`)
	w.belay(0, run("auto", "go")...)
	w.equal("the name", w.sh("git config user.name"), "t\n")
}
