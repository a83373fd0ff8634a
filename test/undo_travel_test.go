package test

import (
	"strings"
	"testing"
)

// checkedOut shows the branch, its last commit, and how the index and the files differ from that.
const checkedOut = "git fsck --no-progress --no-dangling; git status --short --branch | sed 's/\\.\\.\\..*//'; git log -1 --format=%s"

func TestUndoInAForkTakesACommitBackWhereTheGitFolderWasElsewhere(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ setup, dir, want string }{
		"a linked worktree": {"git worktree add -q ../linked other", "/linked", "## other\nother\n"},
		"a submodule": {"git init -q ../super; cd ../super; git -c protocol.file.allow=always submodule add -q ../work lib/x; cd lib/x; " +
			"git config user.name t; git config user.email t@example.com", "/super/lib/x", "## main\nmain\n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.sh(repository + c.setup)
			w.dir = w.root + c.dir
			w.agent("git checkout -qb topic; echo 1 > a; git commit -qam one")
			w.agent("echo 2 > a; git commit -qam two")
			w.belay(0, "fork", "s", "--turn", "1", "--session", "f", "--dir", w.root+"/copy")
			w.belay(0, "fork", "f", "--session", "g", "--dir", w.root+"/second")
			w.sh("mv " + w.root + "/work " + w.root + "/away") // A copy needs nothing of the original.
			for id, dir := range map[string]string{"f": "/copy", "g": "/second"} {
				w.dir = w.root + dir
				w.belay(0, "undo", id)
				w.equal("after an undo", w.sh(checkedOut+"; git branch --list topic"), c.want)
				w.belay(0, "redo", id)
				w.equal("after a redo", w.sh(checkedOut), "## topic\none\n")
			}
		})
	}
}

func TestUndoFollowsAWorktreeToAnotherDepth(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh(repository + "git worktree add -q ../linked other")
	w.dir = w.root + "/linked"
	w.agent("echo 1 > a; git commit -qam one")
	w.sh("mkdir ../deep; cd ../work; git worktree move ../linked ../deep/linked")
	w.dir = w.root + "/deep/linked"
	w.belay(0, "undo", "s")
	w.equal("after an undo", w.sh(checkedOut), "## other\nother\n")
	w.belay(0, "redo", "s")
	w.equal("after a redo", w.sh(checkedOut), "## other\none\n")
}

func TestAPushIsNamedIfItMayHaveSucceeded(t *testing.T) {
	t.Parallel()
	for command, named := range map[string]bool{
		"git push origin v2; false":                       true,
		"git push -q origin v2; false":                    true,
		"git push origin v2 2>/dev/null; false":           true,
		"git push ./remote HEAD:fix && false":             true,
		"git fetch ./none; git push -q origin v2":         true,
		"sh ./push origin v2":                             true,
		"sh ./push --porcelain origin v2":                 true,
		"sh ./push origin :other":                         true,
		"git push ./none v2":                              false,
		"git push origin v1":                              false,
		"git push origin other:main":                      false,
		"git push -n origin v2":                           false,
		"false && git push origin v2":                     false,
		"git fetch ./remote other:refs/heads/new-fetched": false,
	} {
		t.Run(command, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.sh(repository + `git clone -q --bare . remote; git remote add origin ./remote; git fetch -q; git tag v2; echo 'git push "$@"' > push`)
			w.agent("touch made; " + command)
			tracking := w.sh("git branch -r")
			if named {
				w.has(w.belay(1, "undo", "s").stdout, "a push is beyond undo")
			} else {
				w.belay(0, "undo", "s")
			}
			w.equal("the remote-tracking branches", w.sh("git branch -r"), tracking)
		})
	}
}

func TestAnImportChecksOutTheSessionsCommitWhereTheCloneHasMovedOn(t *testing.T) {
	t.Parallel()
	const detached = "## HEAD (no branch)\n"
	for name, c := range map[string]struct{ work, branch, want, undone string }{
		"its own branch":  {"git checkout -qb fix; echo fixed > a; git commit -qam fix", "main", "## fix\nfix\n", detached},
		"the same branch": {"echo fixed > a; git commit -qam fix", "main", detached + "fix\n", detached},
		"no commit":       {"echo fixed > a", "main", detached + " M a\nbase\n", detached},
		"another branch":  {"echo fixed > a", "mine", "## main\n M a\nbase\n", "## main\n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.sh(repository + "mkdir d; echo x > d/x; echo y > run; chmod +x run; ln -s a link; git add .; git commit -qm base; git clone -q . ../clone")
			w.agent(c.work)
			w.belay(0, "export", "s", "-o", "../s.belay")
			w.dir = w.root + "/clone"
			mine := w.sh("git checkout -qB " + c.branch + "; git rm -qr d run link c; mkdir -p c new/deep; echo x | tee d c/x new/deep/f >> b; " +
				"git add .; git commit -qm mine; git rev-parse HEAD; echo uncommitted >> b")
			w.has(w.belay(1, "import", "../s.belay", "--session", "i").stderr, "not committed", ": b")
			w.sh("git checkout -q b")
			w.belay(0, "import", "../s.belay", "--session", "i")
			w.equal("the checkout", w.sh(checkedOut+"; cat a; test ! -e new; git rev-parse "+c.branch), c.want+"fixed\n"+mine)
			w.belay(0, "undo", "i")
			w.equal("after an undo", w.sh(checkedOut+"; git rev-parse "+c.branch), c.undone+"base\n"+mine)
		})
	}
}

func TestASessionFollowsItsFolderFromAnOccupiedPathOnlyIfAsked(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.agent("echo 1 >> f")
	w.sh("cd ..; mv work backup; cp -a backup work")
	w.belay(0, "undo", "s")
	w.agent("echo 2 >> f")
	w.equal("the files", w.sh("cat f ../backup/f"), "2\n1\n")

	w.sh("cd ..; mv work renamed; mkdir work")
	w.dir = w.root + "/renamed"
	w.has(w.belay(0, "undo", "s").stderr, "now works in", "/renamed")
	w.equal("the renamed folder", w.sh("ls"), "")
}

func TestASessionFollowsItsFolderToAnotherFileSystem(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.agent("echo 1 >> f")
	w.sh("cd ..; cp -a work moved; rm -r work")
	w.dir = w.root + "/moved"
	w.has(w.belay(0, run("all", "--dir", ".", "$ echo 2 >> f")...).stderr, "now works in", "/moved")
	w.belay(0, "undo", "s", "--to", "0")
	w.equal("the files", w.sh("ls"), "")
}

func TestAnUndoNamesAWorkspaceThatTheSessionHasLeft(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.agent("echo 1 > f")
	w.sh("mkdir ../unrelated")
	w.belay(0, run("all", "--dir", "../unrelated", "$ echo 2 > g")...)
	w.belay(0, "undo", "s", "--to", "1", "--dry-run")
	w.has(w.belay(1, "undo", "s", "--to", "0").stdout, "removed    g", "lost ", "/work/", "has left")
	w.equal("the files", w.sh("ls . ../unrelated | xargs"), ".: f ../unrelated:\n")
}

func TestAForkHasNoWayIntoTheOriginalsRepository(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh(repository + "git clone -q . ../lib; git -c protocol.file.allow=always submodule add -q ../lib lib; git worktree add -q inner other")
	w.agent("echo 1 > a")
	lacking := w.belay(0, "fork", "s", "--dir", "../copy").stderr
	w.has(lacking, "inner/.git")
	w.lacks(lacking, "lib/.git")
	w.sh("test ! -e ../copy/inner/.git")
	w.has(w.sh("git -C ../copy/lib rev-parse --absolute-git-dir"), "/copy/.git/modules/lib")
}

func TestAForkOfASubfolderSaysThatItHasNoRepository(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh(repository + "mkdir pkg")
	w.dir += "/pkg"
	w.agent("echo 1 > f; git add f; git commit -qm one")
	w.has(w.belay(0, "fork", "s", "--session", "f", "--dir", "../../copy").stderr, ".git (the workspace is only a part of the repository")
	w.belay(0, "undo", "f")
	w.equal("the original", w.sh("git log -1 --format=%s"), "one\n")
}

func TestAnExportNamesACommitThatFollowsTheAgents(t *testing.T) {
	t.Parallel()
	for _, work := range []string{"echo 1 > a", "echo 1 > a; git commit -qam one"} {
		t.Run(work, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.sh(repository)
			w.agent("touch first")
			w.sh("git commit -qm between")
			w.agent(work)
			w.lacks(w.belay(0, "export", "s", "-o", "../s.belay").stderr, "since the agent")
			mine := w.sh("echo mine > c; git commit -qam mine; git rev-parse --short=12 HEAD")
			w.has(w.belay(0, "export", "s", "-o", "../s.belay").stderr, "since the agent", "refs/heads/main at "+strings.TrimSpace(mine))
		})
	}
}
