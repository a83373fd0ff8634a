package local_test

import "testing"

func TestNestedProjectsAreGuarded(t *testing.T) {
	b := site{setup: "cd w; for d in svc a/b/c; do git init -q $d; done; rm -r a/b/c/.git/hooks; mkdir -p app/.belay"}.forbids(t,
		"echo >svc/.git/hooks/x", "git -C svc config a.b c", "mv app moved",
		"mkdir -p a/b/c/.git/hooks; echo >a/b/c/.git/hooks/x", "echo >app/.belay/config.toml")
	b.can("cd svc; echo >file; git add file; git commit -qm first")
	b.host("git -C w/svc config a.b c")
	b.cannot("git -C svc config a.b d")
	b.host("rm -rf w/svc")
	b.can("mkdir svc; rmdir svc")
}

func TestWhatTheSearchForProjectsLeavesAlone(t *testing.T) {
	b := site{setup: `cd w; for d in . a/b/c/d node_modules/dep; do git init -q $d; done
		git commit -qm first --allow-empty; git worktree add -q tree`}.open(t, true)
	b.can("rm -rf a node_modules; git worktree remove tree; git init -q later", "rm -rf later")

	b = site{setup: "cd w; mkdir -p a/{1..1000} a/z/.belay z/.belay"}.open(t, true)
	b.can("rmdir a/z/.belay")
	b.cannot("rmdir z/.belay")
}

func TestALinkToTmpDoesNotShowTheHosts(t *testing.T) {
	needNamespaces(t)
	other := site{parent: "/tmp"}.open(t, false)
	b := site{setup: "mkdir w/app; ln -s /tmp w/app/.belay"}.open(t, true)
	b.can("test ! -e " + other.root)
}
