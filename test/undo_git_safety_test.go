package test

import "testing"

const (
	// committed has one commit on main, and nothing else.
	committed = "git init -qb main .; git config user.name t; git config user.email t@example.com; echo old > a; echo old > b; git add .; git commit -qm first\n"
	prune     = "git reflog expire --expire=now --all; git gc -q --prune=now"

	// checkout fails if an object is missing.
	checkout = "git fsck --no-dangling --no-progress; git status --short --branch; git log --format=%s; git stash list --format=%gs; git for-each-ref --format='%(refname:short)'"
)

func TestNoGitStateComesBackWithoutItsObjects(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ setup, agent, person, verb, lost, want string }{
		"a commit":        {"", "echo new > a; git commit -qam new", prune, "redo", "refs/heads/main", "## main\n M a\nfirst\nmain\n"},
		"a new branch":    {"", "git checkout -qb topic; echo new > a; git commit -qam new", prune, "redo", "HEAD", "## main\n M a\nfirst\nmain\n"},
		"a detached HEAD": {"", "git checkout -q --detach; git commit -q --allow-empty -m new", prune, "redo", "HEAD", "## main\nfirst\nmain\n"},
		"a staged file":   {"", "echo n > n; cp a copy; git add n copy", prune, "redo", "index", "## main\nA  copy\n?? n\nfirst\nmain\n"},
		"a hard reset":    {"echo staged > a; git add a", "git reset -q --hard", prune, "undo", "index", "## main\n M a\nfirst\nmain\n"},
		"the only stash":  {"echo 1 > a; git stash -q", "git stash pop -q", prune, "undo", "logs/refs/stash", "## main\nfirst\nmain\n"},
		"one of two stashes": {"echo 1 > a; git stash push -qm one; echo 2 > a; git stash push -qm two", "git stash pop -q", "git gc -q --prune=now",
			"undo", "logs/refs/stash", "## main\nfirst\nOn main: one\nmain\nstash\n"},
		"a deleted branch": {"git checkout -qb o; git commit -q --allow-empty -m o; git checkout -q main; git tag v1", "git branch -D o; git tag -d v1", prune,
			"undo", "refs/heads/o", "## main\nfirst\nmain\nv1\n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.sh(committed + c.setup)
			if w.agent(c.agent); c.verb == "redo" {
				w.belay(0, "undo", "s")
			}
			before := w.sh(c.person + "; " + checkout)
			w.has(w.belay(1, c.verb, "s", "--dry-run").stdout, "lost       .git/"+c.lost, "git no longer has")
			w.equal("after a dry run", w.sh(checkout), before)
			w.has(w.belay(1, c.verb, "s").stdout, "lost       .git/"+c.lost, "git no longer has")
			w.equal("the checkout", w.sh(checkout), c.want)
			w.sh("git commit -q --allow-empty -m later; git gc -q")
		})
	}
}

func TestGitObjectsThatAreElsewhereAreNotMissing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ setup, agent string }{
		"a gitlink":  {committed + "git update-index --add --cacheinfo 160000,1111111111111111111111111111111111111111,lib; mkdir lib", "git rm -q --cached lib"},
		"alternates": {"mkdir ../base; (cd ../base; " + committed + "); git clone -q --shared ../base .", "find .git -delete"},
		"SHA-256":    {"git init -qb main --object-format=sha256 .; " + committed + "git branch o; git gc -q", "git branch -D o"},
	} {
		t.Run(name, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.configure(`sandbox = "none"`)
			before := w.sh("{ " + c.setup + "; } 2>/dev/null; " + checkout)
			w.agent(c.agent)
			w.belay(0, "undo", "s")
			w.equal("the checkout", w.sh(checkout), before)
		})
	}
}

func TestAGitBranchThatThePersonHasCheckedOutStays(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ use, leave string }{
		"here":          {"git checkout -q new", "git checkout -q main"},
		"in a worktree": {"git worktree add -q ../wt new; cd ../wt", "git worktree remove ../wt"},
	} {
		t.Run(name, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.sh(committed)
			w.agent("git branch new; git branch unused")
			w.sh(c.use)
			w.has(w.belay(1, "undo", "s").stdout, "conflict   .git/refs/heads/new", "checked out")
			w.equal("the branches", w.sh("git log --format=%s new; git branch --format='%(refname:short)'"), "first\nmain\nnew\n")
			w.sh(c.leave)
			w.belay(0, "undo", "s")
			w.equal("after a second try", w.sh(checkout), "## main\nfirst\nmain\n")
		})
	}
}

func TestTheFirstCommitOfABranchIsUndone(t *testing.T) {
	t.Parallel()
	for name, setup := range map[string]string{"a new repository": "git init -qb new .; echo x > a; git add a", "an orphan": committed + "git checkout -q --orphan new"} {
		t.Run(name, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			before := w.sh(setup + "; git status --short --branch")
			w.agent("git -c user.name=t -c user.email=t@example.com commit -qm root")
			w.belay(0, "undo", "s")
			w.equal("the status", w.sh("git status --short --branch"), before)
		})
	}
}

func TestHeadStaysOnABranchWithThePersonsCommit(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh(committed)
	w.agent("git checkout -qb topic; echo new > a; git commit -qam agent")
	w.sh("echo mine > b; git commit -qam mine")
	w.has(w.belay(1, "undo", "s").stdout, "conflict   .git/HEAD", "conflict   .git/index", "conflict   .git/refs/heads/topic")
	w.equal("the checkout", w.sh(checkout), "## topic\n M a\nmine\nagent\nfirst\nmain\ntopic\n")
	w.sh("git reset -q HEAD~; git checkout -q b")
	w.belay(0, "undo", "s")
	w.equal("after a second try", w.sh(checkout), "## main\nfirst\nmain\n")
}

func TestAnyWorkOfThePersonsKeepsARepository(t *testing.T) {
	t.Parallel()
	for name, person := range map[string]string{
		"a remote":     "git remote add up ../up",
		"a setting":    "git config mine.key 1",
		"a hook":       "mkdir -p .git/hooks; echo true > .git/hooks/pre-commit",
		"a packed tag": "git tag mine; git pack-refs --all",
		"staging":      "git rm -q --cached a",
		"nothing":      "touch -t 200001010000 a; git status; git log; git pack-refs --all",
	} {
		t.Run(name, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.configure(`sandbox = "none"`)
			w.agent("mkdir made; cd made; " + committed)
			if w.sh("cd made; " + person); name == "nothing" {
				w.belay(0, "undo", "s")
				w.equal("the files", w.sh("ls"), "")
				return
			}
			const state = "cd made; git config --local -l; git for-each-ref; git ls-files -s; ls -R .git"
			before := w.sh(state)
			w.has(w.belay(1, "undo", "s").stdout, "conflict   made/.git")
			w.equal("the repository", w.sh(state), before)
		})
	}
}

func TestARepositoryThatWasMovedAsideGoesBackAndForth(t *testing.T) {
	t.Parallel()
	const replace = "mv .git .git.bak; git init -qb main"
	for name, c := range map[string]struct{ setup, agent string }{
		"packed refs":        {"", replace},
		"a stale packed ref": {"git commit -qm later", replace},
		"a new history":      {"", replace + "; git add a; git -c user.name=t -c user.email=t@example.com commit -qm anew"},
	} {
		t.Run(name, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.needWatcher()
			w.configure(`sandbox = "none"`)
			w.sh(repository + c.setup)
			w.checkGitUndo(c.agent)
		})
	}
}

func TestARepositoryThatWasMovedAsideLosesTheAgentsPackedRefs(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.configure(`sandbox = "none"`)
	before := w.sh(repository + gitState)
	w.agent("git branch made; git pack-refs --all")
	w.agent("mv .git .git.bak; git init -qb main")
	w.belay(0, "undo", "s", "--to", "0")
	w.equal("the repository", w.sh(gitState), before)
}

// A git that is killed leaves its locks, and every later git stops at them.
func TestUndoClearsTheLocksOfTheAgentsKilledGit(t *testing.T) {
	t.Parallel()
	const work = "git checkout -qb topic; echo new > a; git commit -qam new; git tag v1; git config a.b c; git pack-refs --all; "
	const usable = "git branch later; git pack-refs --all; git branch -qD later; git config d.e f; git add -u; git reset -q; find .git -name '*.lock'; "
	for _, lock := range []string{"packed-refs.lock", "packed-refs.new", "index.lock", "HEAD.lock", "config.lock", "refs/heads/topic.lock"} {
		t.Run(lock, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.needWatcher()
			w.configure(`sandbox = "none"`)
			before := w.sh(committed + checkout)
			w.agent(work + "mkdir -p .git/refs/heads; touch .git/" + lock)
			after := w.sh(checkout)
			w.belay(0, "undo", "s")
			w.equal("after the undo", w.sh(checkout), before)
			w.belay(0, "redo", "s")
			w.equal("after the redo", w.sh(usable+checkout), after)
		})
	}
}

func TestUndoLeavesThePersonsGitLock(t *testing.T) {
	t.Parallel()
	for name, lastly := range map[string]string{"the only one": "true", "in place of the agent's": "touch .git/packed-refs.lock"} {
		t.Run(name, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.needWatcher()
			before := w.sh(committed + checkout)
			w.agent("git tag v1; git pack-refs --all; " + lastly)
			w.sh("rm -f .git/packed-refs.lock; sleep 0.02; touch .git/packed-refs.lock")
			w.has(w.belay(1, "undo", "s").stderr, "git is at work there", ".git/packed-refs.lock")
			w.sh("rm .git/packed-refs.lock")
			w.belay(0, "undo", "s")
			w.equal("after the undo", w.sh(checkout), before)
		})
	}
}
