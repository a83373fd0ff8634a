package test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// repository has main checked out, with a staged and an unstaged edit, a stash, a tag, and another branch that conflicts with it.
const repository = `git init -qb main .; git config user.name t; git config user.email t@example.com
	for f in a b c; do echo old > $f; done; git add .; git commit -qm first; git tag -am release v1
	git checkout -qb other; echo other > a; echo other > only; git add .; git commit -qm other
	git checkout -q main; echo main > a; git commit -qam main; git gc -q
	echo stashed > c; git stash -q; echo staged > b; git add b; echo unstaged >> b
`

// gitState shows all that an undo must put back, and fails if an object is missing.
const gitState = `git fsck --no-dangling --no-progress; cat "$(git rev-parse --git-dir)/HEAD"; git for-each-ref; git ls-files -s; git stash list --format='%H %gs'
	git config --local -l; LC_ALL=C git status; git diff; ls`

var gitWork = map[string]string{
	"add":        "echo new > a; git add -A",
	"commit":     "echo new > a; git commit -qam new",
	"amend":      "git commit -q --amend -m reworded",
	"stash pop":  "git stash pop -q",
	"stash":      "git stash -q",
	"stash drop": "git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
	"merge":      "git commit -qam wip; git merge other",
	"rebase":     "git commit -qam wip; git rebase other",
	"reset":      "git reset -q",
	"hard reset": "git reset -q --hard HEAD~",
	"checkout":   "git checkout -q other",
	"branch":     "git checkout -qb topic/x; git commit -qm x; git tag v2; git pack-refs --all",
	"prune":      "git branch -D other; git tag -d v1; git reflog expire --expire=now HEAD; git gc -q --prune=now",
	"worktree":   "git worktree add -q inner other; cd inner; echo new > a; git commit -qam new",
}

// checkGitUndo has the agent run a command, and then undoes and redoes it twice.
func (w *world) checkGitUndo(command string, undo ...string) {
	w.Helper()
	before := w.sh(gitState)
	w.belay(0, run("all", "$ "+command)...)
	after := w.sh(gitState)
	if after == before {
		w.Fatalf("the command changed nothing:\n%s", w.seen())
	}
	for range 2 {
		w.belay(0, append([]string{"undo", "s"}, undo...)...)
		w.equal("after the undo", w.sh(gitState), before)
		w.belay(0, "redo", "s")
		w.equal("after the redo", w.sh(gitState), after)
	}
}

func TestUndoPutsGitBack(t *testing.T) {
	t.Parallel()
	for name, command := range gitWork {
		t.Run(name, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.needWatcher()
			w.sh(repository)
			w.checkGitUndo(command)
		})
	}
}

func TestAScanPutsGitBackToo(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"commit", "stash pop", "merge", "branch", "prune"} {
		t.Run(name, func(t *testing.T) {
			w := scanWorld(t)
			w.sh(repository)
			w.checkGitUndo(gitWork[name], "--yes")
		})
	}
}

func TestUndoPutsGitBackWhereItsFolderIsElsewhere(t *testing.T) {
	t.Parallel()
	const command = "echo new > c; git add c; git commit -qm new; git branch made; git stash -q"
	for name, c := range map[string]struct{ setup, dir string }{
		"a linked worktree": {"git worktree add -q ../linked -b linked; echo mine > ../linked/b", "../linked"},
		"a submodule":       {"git init -q ../super; cd ../super; git -c protocol.file.allow=always submodule add -q ../work lib/x; cd lib/x; git config user.name t; git config user.email t@example.com", "../super/lib/x"},
		"a subfolder":       {"git commit -qam wip; mkdir pkg; echo mine > pkg/b; git add pkg; echo more >> pkg/b", "pkg"},
	} {
		for mode, flags := range map[string][]string{"watched": nil, "scanned": {"--yes"}} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				w := scriptedWorld(t, obedient)
				if w.needWatcher(); flags != nil {
					w.configure("watch = false")
				}
				w.sh(repository + c.setup)
				w.dir = filepath.Join(w.dir, c.dir)
				w.checkGitUndo(command, flags...)
			})
		}
	}
}

func TestUndoPutsASubmoduleAndTheConfigBack(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.needWatcher()
	w.configure(`sandbox = "none"`)
	w.sh(repository + "git clone -q . ../lib; git -c protocol.file.allow=always submodule add -q ../lib lib/x; git commit -qm lib")
	inner := w.sh("cd lib/x; " + gitState)
	w.checkGitUndo("git remote add up ../lib; git config core.abbrev 9; cd lib/x; echo new > a; git -c user.name=t -c user.email=t@example.com commit -qam new; cd ../..; git add lib/x")
	w.sh("git config mine.key 1")
	w.belay(0, "undo", "s")
	w.equal("the submodule", w.sh("cd lib/x; "+gitState), inner)
	w.equal("the config", w.sh("git config --local -l | grep -e ^mine -e ^remote -e abbrev"), "mine.key=1\n")
}

func TestARemovedRepositoryComesBack(t *testing.T) {
	t.Parallel()
	for _, box := range []string{"os", "none"} {
		t.Run(box, func(t *testing.T) {
			if box == "os" {
				needSandbox(t)
			}
			w := scriptedWorld(t, obedient)
			w.configure("sandbox = '" + box + "'")
			w.sh(repository + "echo 'find .git -delete' > wipe")
			before := w.sh(gitState + "; git reflog")
			w.agent("sh ./wipe")
			w.equal("HEAD", w.read(".git/HEAD"), "")
			w.belay(0, "undo", "s")
			w.equal("the repository", w.sh(gitState+"; git reflog"), before)
		})
	}
}

func TestARepositoryThatTheAgentMadeGoesUnlessThePersonHasUsedIt(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh("mkdir src; cd src; " + repository)
	w.agent("git clone -q src copy")
	made := w.sh("cd copy; " + gitState)
	w.has(w.belay(0, "undo", "s").stdout, "removed    copy/")
	w.equal("the files", w.sh("ls"), "src\n")
	w.belay(0, "redo", "s")
	w.equal("after the redo", w.sh("cd copy; "+gitState), made)
	w.sh("cd copy; echo mine > mine; git add mine; git commit -qm mine")
	w.has(w.belay(1, "undo", "s").stdout, "conflict   copy/.git")
	w.equal("the history", w.sh("cd copy; git fsck --no-progress --no-dangling; git log --format=%s"), "mine\nmain\nfirst\n")
}

func TestThePersonsLaterGitWorkStays(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh(repository + "git worktree add -q ../theirs other")
	w.meanwhile("echo new > a; git commit -qm new a; git tag agent; git stash -q -- b",
		"echo mine > mine; git add mine; git tag mine v1; (cd ../theirs; echo more > only; git commit -qam theirs)", "git status")
	w.sh("echo again > c; git stash push -qm mine -- c; git pack-refs --all")
	commit := w.sh("git rev-parse HEAD")
	w.belay(0, "undo", "s")
	w.equal("the repository", w.sh("git log --format=%s -1 main; git log --format=%s -1 other; git tag; git status --short; git stash list | cut -d: -f2"),
		"main\ntheirs\nmine\nv1\nMM b\nA  mine\n On main\n WIP on main\n")
	w.equal("the agent's commit", w.sh("git cat-file -t "+commit), "commit\n")

	w.belay(0, "redo", "s")
	w.sh("git commit -qm mine; echo staged > a; git add a; echo new > a")
	w.has(w.belay(1, "undo", "s").stdout, "restored   a", "conflict   .git/index", ": a)", "conflict   .git/refs/heads/main")
	w.equal("what stays", w.sh("git log --format=%s -1; git show :a"), "mine\nstaged\n")
}

func TestAPushIsNamedAsBeyondUndo(t *testing.T) {
	t.Parallel()
	for name, push := range map[string]string{"by a script": "sh ./release", "to a URL": "git push -q ./remote HEAD:main"} {
		t.Run(name, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.sh(repository + "git clone -q --bare . remote; git remote add origin ./remote; git fetch -q; echo 'git push -q origin HEAD' > release")
			w.agent("git commit -qm new; " + push)
			w.has(w.belay(1, "undo", "s").stdout, "restored   .git/refs/heads/main", "lost ", "a push is beyond undo")
			w.equal("the branch", w.sh("git log -1 --format=%s"), "main\n")
		})
	}
}

func TestDiffAndExportLeaveOutIgnoredFiles(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.write("../.gitconfig", "[core]\n\texcludesFile = ~/ignored\n")
	w.write("../ignored", ".cache\n")
	w.sh(repository + "printf '*.log\nc\n' > .gitignore; echo KEY=hush > .env")
	w.agent("echo fixed > c; mkdir .cache; echo TOKEN-z9x8 | tee build.log > .cache/x; cp .env copied")
	diff := w.belay(0, "diff", "s")
	w.has(diff.stdout, "+fixed")
	w.lacks(diff.stdout, "TOKEN")
	w.has(diff.stderr, ".cache/", "build.log", "--ignored")
	w.has(w.belay(0, "diff", "s", "--ignored").stdout, ".cache/x", "build.log", "+fixed")
	contents := func(flags ...string) (all string) {
		w.belay(0, append([]string{"export", "s", "-o", "../s.belay"}, flags...)...)
		w.rezip(w.root+"/s.belay", func(name, content string) string {
			if strings.HasPrefix(name, "contents/") {
				all += content
			}
			return content
		})
		return all
	}
	w.equal("the contents", contents(), "old\nfixed\n")
	w.has(contents("--ignored"), "TOKEN")
	w.lacks(contents("--ignored"), "hush")
}

// committedInCI exports a session that is parked on a push. The world that it returns is a laptop with a clone.
func committedInCI(t *testing.T) (w *world, commit string) {
	w = scriptedWorld(t, func(r modeltest.Request) reply {
		work := "git checkout -qb fix; echo fixed > a; git rm -q c; git commit -qam fix; git tag fixed; echo unfinished > d"
		return []reply{calls(bash(work)), calls(bash("git push -q origin HEAD:fix")), say("done")}[min(r.N, 2)]
	})
	w.sh(repository + "git checkout -q .; git commit -qm staged; git clone -q --bare . ../origin; git clone -q ../origin ../laptop; echo dirty > b")
	w.belay(3, "run", "--session", "s", "--sandbox", "none", "--approve", "ask", "--allow", "bash", "--ask", "bash(git push)", "go")
	commit = w.sh("git rev-parse HEAD")
	w.belay(0, "export", "s", "-o", "../s.belay")
	w.dir, w.home = filepath.Join(w.root, "laptop"), filepath.Join(w.root, "home2")
	w.env["BELAY_HOME"], w.env["BELAY_SANDBOX"] = w.home, "none"
	return w, commit
}

func TestACommitTravelsThroughABundle(t *testing.T) {
	w, commit := committedInCI(t)
	before := w.sh("git rev-parse HEAD; git branch; git tag")
	w.belay(0, "import", "../s.belay")
	w.equal("the checkout", w.sh("git rev-parse fixed; git status --short --branch; cat a b"), commit+"## fix\n?? d\nfixed\ndirty\n")
	w.belay(0, "approve", w.approval())
	w.belay(0, "resume", "s")
	w.equal("what was pushed", w.sh("git -C ../origin rev-parse fix"), commit)
	w.has(w.belay(1, "undo", "s").stdout, "push is beyond undo")
	w.equal("after an undo", w.sh("git rev-parse HEAD; git branch; git tag; git status --short"), before+" M b\n")
}

func TestAnImportOverwritesNoRefThatHasMoved(t *testing.T) {
	w, commit := committedInCI(t)
	mine := w.sh("git branch -q fix origin/other; git rev-parse fix")
	w.has(w.belay(0, "import", "../s.belay").stdout, "conflict   .git/refs/heads/fix", "detached")
	w.equal("the refs", w.sh("git rev-parse fix HEAD; git status --short"), mine+commit+"?? d\n")
}

func TestARepositoryThatTheAgentMadeTravelsWhole(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.agent("git init -qb main .; echo x > f; git add f; git -c user.name=t -c user.email=t@example.com commit -qm first")
	commit := w.sh("git rev-parse HEAD; mkdir ../elsewhere")
	w.belay(0, "export", "s", "-o", "../s.belay")
	w.dir = w.root + "/elsewhere"
	w.belay(0, "import", "../s.belay", "--session", "again")
	w.equal("the checkout", w.sh("git rev-parse HEAD; git status --short --branch; git fsck --no-progress"), commit+"## main\n")
}

func TestCommittedCredentialsAreExportedOnlyOnRequest(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh(repository + "echo KEY=hush > .env")
	w.agent("git add .env; git commit -qm oops; git rm -q --cached .env; git commit -qm mended")
	w.has(w.belay(2, "export", "s", "-o", "../s.belay").stderr, "commits change .env", "--credentials")
	w.belay(0, "export", "s", "-o", "../s.belay", "--credentials")
}

func TestAForkHasTheCommitsOfItsTurn(t *testing.T) {
	t.Parallel()
	for name, dir := range map[string]string{"a repository": ".", "a linked worktree": "../linked"} {
		t.Run(name, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.sh(repository + "git worktree add -q ../linked other")
			w.dir = filepath.Join(w.dir, dir)
			began := w.sh("mkdir node_modules; echo x > node_modules/x; git rev-parse HEAD")
			w.agent("git checkout -qb topic; echo 1 > c; git commit -qam one")
			w.agent("echo 2 > c; git commit -qam two")
			w.write("mine", "later")
			w.has(w.belay(0, "log", "s", "--json").stdout, `"commit":"`+strings.TrimSpace(began))
			original := w.sh(gitState)
			w.has(w.belay(0, "fork", "s", "--turn", "1", "--session", "f", "--dir", "../copy").stderr, "node_modules/")
			w.equal("the copy", w.sh("cd ../copy; git fsck --no-progress --no-dangling; git log -1 --format=%s; git status --short --branch; cat c"), "one\n## topic\n?? mine\n1\n")
			w.belay(0, "undo", "f")
			w.equal("the original", w.sh(gitState), original)
		})
	}
}

func TestAKilledForkIsFinishedByTheNext(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh("seq 3000 | split -l 1 -a 3")
	w.agent("echo new > xaaa")
	p := w.start("fork", "s", "--session", "f", "--dir", "../copy")
	for begun := []string{}; len(begun) == 0 && !p.exited(); {
		begun, _ = filepath.Glob(w.root + "/copy/x*")
	}
	if p.kill(); strings.Contains(w.sessions(), "f ") {
		t.Skip("the fork was too quick to be killed")
	}
	w.belay(0, "fork", "s", "--session", "f", "--dir", "../copy")
	w.equal("the differences", w.sh("diff -r . ../copy"), "")
	w.has(w.belay(2, "fork", "s", "--dir", "../copy").stderr, "empty folder")
}
