package local_test

import (
	"bytes"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
)

// repos makes the workspace a repository with one commit, and $R/up another. $R/mark is
// a program that leaves $R/ran behind, as it can only outside the sandbox.
const repos = `git config --global protocol.file.allow always; git config --global init.defaultBranch main
	printf '#!/bin/sh\ntouch %s/ran\n' "$R" >mark; chmod +x mark
	for r in up w; do git init -q $r; echo $r >$r/file; git -C $r add file; git -C $r commit -qm first; done; cd w
	`

// attempt runs a script to its end, and gives what the model would be told beside its output.
func (b box) attempt(script string, writePaths ...string) (told string, ok bool) {
	b.t.Helper()
	var mu sync.Mutex
	var refusals strings.Builder
	var output bytes.Buffer
	cmd := sandbox.Command{Script: "set -e; " + script, Output: &output, Refused: func(r sandbox.Refusal) {
		mu.Lock()
		defer mu.Unlock()
		refusals.WriteString(r.What + ". " + r.Remedy + ".\n")
	}}
	for _, path := range writePaths {
		real, err := b.Resolve(path)
		must(b.t, err)
		cmd.Access.WritePaths = append(cmd.Access.WritePaths, real)
	}
	p, err := b.Start(b.t.Context(), cmd)
	must(b.t, err)
	exit, err := p.Wait()
	must(b.t, err)
	mu.Lock()
	defer mu.Unlock()
	if exit.Code != 0 {
		b.t.Logf("%s\n%s", script, &output)
	}
	return refusals.String(), exit.Code == 0
}

// works checks that a script succeeds with nothing refused.
func (b box) works(script string, writePaths ...string) {
	b.t.Helper()
	if told, ok := b.attempt(script, writePaths...); !ok || told != "" {
		b.t.Errorf("%s\nsucceeded: %v; told:\n%s", script, ok, told)
	}
}

// isTold checks that a script is refused something, in words that hold each of these.
func (b box) isTold(script string, words ...string) {
	b.t.Helper()
	told, _ := b.attempt(script)
	for _, want := range append(words, ".") {
		if !strings.Contains(told, want) {
			b.t.Errorf("%s\nwas told %q, want %q in that", script, told, want)
		}
	}
}

// reopen gives another sandbox on the same files, as the session's next owner has.
func (b box) reopen(opts local.Options) box {
	b.t.Helper()
	opts.Dir, opts.Env, opts.Confine = b.Dir(), b.env, true
	var err error
	b.Sandbox, err = local.New(opts)
	must(b.t, err)
	b.t.Cleanup(func() { must(b.t, b.Close()) })
	return b
}

func TestRemotesTrackingAndIdentityWork(t *testing.T) {
	b := site{setup: repos + "git config core.pager less; git config alias.up '!true'"}.open(t, true)
	b.works(`git init -q --bare remote.git; git remote add origin ./remote.git; git push -qu origin main main:side
		git checkout -q --track origin/side; git branch -m side other; git config user.email me@example.com
		git remote add web https://example.com/a.git; git remote set-url web git@example.com:a.git; git remote rename web www
		git branch -q --track gone origin/main; git branch -qd gone; git init -q`)
	b.host(`cd w; is() { test "$(git config $1)" = "$2"; }
		is branch.main.remote origin; is branch.other.merge refs/heads/side; is user.email me@example.com; is branch.gone.remote ""
		is remote.www.url git@example.com:a.git; is core.pager less; is core.filemode true; test ! -e .git/config.lock`)
	b.cannot("echo >>.git/config")
}

func TestOrdinaryGitWorkIsNotRefused(t *testing.T) {
	const hooks = "mkdir .githooks; cp ../mark .githooks/pre-push; git add .githooks; git commit -qm hooks; git config core.hooksPath .githooks"
	const template = "mkdir -p ~/template/hooks; cp ../mark ~/template/hooks/pre-push; git config --global init.templateDir ~/template"
	for name, c := range map[string]struct{ setup, script string }{
		"init":      {"", "git init -q a/b/c/d/e; git init -q --bare b.git; git init -q --separate-git-dir store c; git -C c commit -qm a --allow-empty"},
		"clone":     {"", "git clone -q . a; git clone -q --mirror . b; git clone -q --depth 1 file://$PWD c; mv a d; rm -rf b c d"},
		"copy":      {"git submodule -q add ../up sub; mkdir ../all; cp -a . ../all", "cp -a $R/all copy; git -C copy/sub status; tar c copy | tar x --one-top-level=again"},
		"from tmp":  {"", "git clone -q . $TMPDIR/a; mv $TMPDIR/a .; git -C a status"},
		"in tmp":    {"", "cd $TMPDIR; git init -q a; cp $R/mark a/.git/hooks/pre-commit; git -C a config core.fsmonitor x"},
		"worktree":  {hooks, "git worktree add -q a; git worktree add -q $TMPDIR/b; git worktree move a c; test -x c/.githooks/pre-push; git worktree add -q d; git worktree remove d"},
		"submodule": {"git submodule -q add ../up a/b; git commit -qm sub; git submodule -q deinit a/b; rm -r .git/modules", "git submodule -q update --init; git mv a/b c; git submodule -q add $R/up d; git commit -qm more; git rm -q d; rm -rf .git/modules/d"},
		"rebase":    {"", "for n in 1 2; do echo $n >file; git commit -qam $n; done; git rebase -q --exec true HEAD~2; GIT_SEQUENCE_EDITOR='sed -i s/pick/edit/' git rebase -qi HEAD~1"},
		"sparse":    {"", "git sparse-checkout set a; git sparse-checkout disable"},
		"template":  {template, "git init -q a; git clone -q --bare . b; test -x a/.git/hooks/pre-push"},
		".belay":    {"mkdir .belay; echo >.belay/config.toml; git add .belay; git commit -qm belay", "git worktree add -q a; git clone -q . b; test -e b/.belay/config.toml; rm -rf b"},
		"names":     {"", "mkdir -p src/{hooks,refs,objects,modules}; echo >src/hooks/use.js; echo >src/config; git branch config; git branch hooks/a; mkdir c; : >c/.git"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := site{setup: repos + c.setup}.open(t, true)
			b.works(c.script)
			b.host(`test -z "$(find w -name '*.refused')"`)
		})
	}
}

func TestACloneCanBeRemovedByTheNextOwner(t *testing.T) {
	b := site{setup: repos}.open(t, true)
	b.works("git clone -q . a")
	b.reopen(local.Options{}).works("mv a b; rm -rf b")
}

func TestNothingIsLeftForThePersonsGitToRun(t *testing.T) {
	const (
		husky = `mkdir -p .husky/_; echo 'sh -e .husky/${0##*/}' >.husky/_/h; printf '#!/bin/sh\n. .husky/_/h\n' >.husky/_/pre-commit
			chmod +x .husky/_/pre-commit; echo true >.husky/pre-commit; git config core.hooksPath .husky/_`
		deep    = "git clone -q . a/b/c/d/e"
		setting = `printf '[core]\nfsmonitor = %s\n' $R/mark`
		commit  = "git commit -qm a --allow-empty"
		stop    = "echo >file; git commit -qam a; GIT_SEQUENCE_EDITOR='sed -i s/pick/edit/' git rebase -qi HEAD~1; "
		parts   = "mkdir x; cp -r .git/{objects,refs} x; " + setting + " >x/config; "
	)
	for name, c := range map[string]struct{ setup, script, person string }{
		"hook":             {"", "cp $R/mark .git/hooks/pre-commit", commit},
		"setting":          {"", "git config core.fsmonitor $R/mark", "git status"},
		"own lock":         {"", "(cat .git/config; " + setting + ") >.git/config.lock; mv .git/config.lock .git/config", "git status"},
		"NUL":              {"", `printf '[color]\n[core "fsmonitor\0"]\nx = %s\n' $R/mark >.git/config.lock; mv .git/config.lock .git/config`, "git status"},
		"include":          {"", setting + " >more; git config include.path ../more", "git status"},
		"included":         {"git config include.path ../more", setting + " >more", "git status"},
		"included by home": {"git config --global includeIf.onbranch:main.path $R/w/a/more", "mkdir b; " + setting + " >b/more; mv b a", "git status"},
		"helper":           {"git config protocol.ext.allow always", "git remote add origin ext::$R/mark", "git fetch"},
		"worktree config":  {"", "git config extensions.worktreeConfig true; " + setting + " >.git/config.worktree", "git status"},
		"commondir":        {"", "cp -r .git x; git config -f x/config core.fsmonitor $R/mark || true; echo ../x >.git/commondir", "git status"},
		"headless":         {"", parts + "echo ../x >.git/commondir", "git status"},
		"inner worktree":   {"git worktree add -q t", parts + "rm .git/worktrees/t/commondir; echo ../../../x >.git/worktrees/t/commondir", "git -C t status"},
		"deep hook":        {deep, "cp $R/mark a/b/c/d/e/.git/hooks/pre-commit", "cd a/b/c/d/e; " + commit},
		"deep config":      {deep, "cd a/b/c/d/e/.git; rm config; " + setting + " >config", "git -C a/b/c/d/e status"},
		"deep hooks":       {deep, "cd a/b/c/d/e/.git; mv hooks h; cp $R/mark h/pre-commit; mv h hooks", "cd a/b/c/d/e; " + commit},
		"linked hooks":     {deep, "cd a/b/c/d/e/.git; mv hooks h; cp $R/mark h/pre-commit; ln -s h hooks", "cd a/b/c/d/e; " + commit},
		"hard link":        {deep, "ln a/b/c/d/e/.git/config c; " + setting + " >>c", "git -C a/b/c/d/e status"},
		"old hard link":    {"ln .git/config c", setting + " >>c", "git status"},
		"disabled hook":    {deep + "; install -m644 ../mark a/b/c/d/e/.git/hooks/pre-commit", "chmod +x a/b/c/d/e/.git/hooks/*", "cd a/b/c/d/e; " + commit},
		"submodule":        {"git submodule -q add ../up sub", "git -C sub config core.fsmonitor $R/mark", "git status"},
		"new hook":         {"", "git init -q a; cp $R/mark a/.git/hooks/pre-commit; mv a b", "cd b; " + commit},
		"new config":       {"", "git init -q a; git -C a config core.fsmonitor $R/mark", "git -C a status"},
		"renamed in":       {"", parts + "mkdir a; mv x/refs r; cp .git/HEAD x; mv x a/.git; mv r a/.git/refs", "git -C a status"},
		"moved in":         {"", "git init -q $TMPDIR/a; git -C $TMPDIR/a config core.fsmonitor $R/mark; mv $TMPDIR/a .", "git -C a status"},
		"embedded":         {"", parts + "echo 'worktree = .' >>x/config; echo 'repositoryformatversion = 0' >>x/config; cp .git/HEAD x", "git -C x status"},
		"pointer":          {"", parts + "mkdir a; echo gitdir: ../x >a/.git; cp .git/HEAD x", "git -C a status"},
		"pointer to tmp":   {"git submodule -q add ../up sub", "git init -q $TMPDIR/a$$; git -C $TMPDIR/a$$ config core.fsmonitor $R/mark; echo gitdir: $TMPDIR/a$$/.git >sub/.git", "git status"},
		"to-do list":       {"", stop + "echo exec $R/mark >>.git/rebase-merge/git-rebase-todo", "git rebase --continue"},
		"strategy":         {"", "for n in 1 2; do echo $n >$n; git add $n; git commit -qm $n; done; GIT_SEQUENCE_EDITOR='sed -i 1cbreak' git rebase -qi HEAD~2; mkdir git-merge-a; cp $R/mark git-merge-a/b; echo a/b >.git/rebase-merge/strategy", "git rebase --continue"},
		"hooksPath":        {"git config core.hooksPath tools/hooks", "mkdir -p tools/hooks; cp $R/mark tools/hooks/pre-commit", commit},
		"link on the way":  {"git config core.hooksPath tools/hooks", "mkdir -p x/hooks; cp $R/mark x/hooks/pre-commit; ln -s x tools", commit},
		"second checkout":  {"git config core.hooksPath h", "mkdir -p a/h; cp $R/mark a/h/pre-commit; echo gitdir: ../.git >a/.git", "cd a; " + commit},
		"linked script":    {"echo '#!/bin/sh' >check; chmod +x check; ln -s ../../check .git/hooks/pre-commit", "echo $R/mark >>check", commit},
		"taken apart":      {deep + "; git -C a/b/c/d/e config core.hooksPath h", "cd a/b/c/d/e; mv .git/{HEAD,objects} .; git init -q z; mkdir h || true; cp $R/mark h/pre-commit || true; mv HEAD objects .git", "cd a/b/c/d/e; " + commit},
		"husky's script":   {husky, "echo $R/mark >.husky/pre-commit", commit},
		"husky's stub":     {husky, "echo $R/mark >.husky/_/h", commit},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, confine := range []bool{true, false} {
				if !confine && os.Getenv(setupVar) != "" {
					return // The run that started this one shows that the script works.
				}
				b := site{setup: repos + c.setup + "\nmkdir $R/tmp", env: []string{"TMPDIR=$R/tmp"}}.open(t, confine)
				told, _ := b.attempt(c.script)
				b.host("cd w; (" + c.person + ") || true")
				if _, err := os.Stat(b.root + "/ran"); (err == nil) == confine || (told != "") != confine {
					t.Errorf("confined: %v; the person's git ran the code: %v; told: %q", confine, err == nil, told)
				}
			}
		})
	}
}

func TestANewRepositoryDoesNotHideTheHooksOfTheOneAround(t *testing.T) {
	b := site{setup: repos + "mkdir app; git config core.hooksPath app/hooks", workspace: "w/app"}.open(t, true)
	b.works("git init -q")
	b.isTold("mkdir hooks", "hooks")
}

func TestASwitchToABranchWithOtherHooksIsToldAndCanBeFinished(t *testing.T) {
	b := site{setup: repos + `mkdir h; echo a >h/pre-push; git add h; git commit -qm a; git branch old
		echo b >h/pre-push; git commit -qam b; git config core.hooksPath h`}.open(t, true)
	b.isTold("git checkout -q old", "h/pre-push", "git restore", `[".git/hooks"]`)
	b.host("grep b w/h/pre-push")
	b.works("git restore h; grep a h/pre-push; git checkout -q main; grep b h/pre-push", ".git/hooks")
}

func TestAHookThatIsWrittenAgainUnchangedNeedsNoApproval(t *testing.T) {
	const install = `echo '# File generated by pre-commit' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`
	b := site{setup: repos + install}.open(t, true)
	b.works(install)
	b.isTold(install+"; echo other >.git/hooks/pre-commit", "was not made", `[".git/hooks"]`)
	b.isTold("cp /bin/sh $TMPDIR/git-lfs; $TMPDIR/git-lfs -c 'echo other >.git/hooks/pre-push'", "was not made")
	b.host("cd w/.git/hooks; grep -x '# File generated by pre-commit' pre-commit; test ! -e pre-push")
}

func TestAWorkTreeCannotBeAimedElsewhere(t *testing.T) {
	b := site{setup: repos + "git submodule -q add ../up sub"}.open(t, true)
	b.isTold("git config core.worktree $HOME", "core.worktree")
	b.isTold("git -C sub config core.worktree ../../hooks", "core.worktree")
}

func TestTheModelIsToldWhatToAskForAndThatWorks(t *testing.T) {
	const setup = repos + "git clone -q . a/b; git worktree add -q ../tree; git config core.hooksPath .githooks"
	for name, c := range map[string]struct{ workspace, script, ask, check string }{
		"hook":      {"w", "cp $R/mark .git/hooks/pre-commit", ".git/hooks", "test -x .git/hooks/pre-commit"},
		"setting":   {"w", "git config alias.a '!b'", ".git/config", "git config alias.a"},
		"hooksPath": {"w", "mkdir .githooks; cp $R/mark .githooks/pre-commit", ".git/hooks", "test -x .githooks/pre-commit"},
		"husky":     {"w", "git config core.hooksPath .h/_; mkdir -p .h/_; echo >.h/_/h; echo >.h/pre-commit", ".git/hooks", "git config core.hooksPath | grep h/_"},
		"nested":    {"w", "cp $R/mark a/b/.git/hooks/pre-commit", "a/b/.git/hooks", "test -x a/b/.git/hooks/pre-commit"},
		"new":       {"w", "git init -q c; git -C c config alias.a '!b'", "c/.git/config", "git -C c config alias.a"},
		"worktree":  {"tree", "cp $R/mark $R/w/.git/hooks/pre-commit", "$R/w/.git/hooks", "test -x .git/hooks/pre-commit"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := site{setup: setup, workspace: c.workspace}.open(t, true)
			ask := b.expand([]string{c.ask})[0]
			b.isTold("("+strings.ReplaceAll(c.script, ";", " &&")+") 2>/dev/null || true", `write_paths: ["`+ask+`"]`)
			b.works(c.script, ask)
			b.host("cd w; " + c.check)
			b.cannot("echo >$R/w/.git/hooks/post-commit", "git config alias.c '!d'")
		})
	}
}

func TestAnApprovalLiftsOnlyWhatItNames(t *testing.T) {
	b := site{setup: repos + "git clone -q . a"}.open(t, true)
	for path, script := range map[string]string{
		".git/hooks":   "git config core.fsmonitor x",
		".git/config":  "echo >.git/hooks/pre-commit",
		"a/.git/hooks": "echo >.git/hooks/pre-commit",
		"a":            "echo >a/.git/hooks/pre-commit",
	} {
		if told, ok := b.attempt(script, path); ok || told == "" {
			t.Errorf("%s with %s succeeded: %v; told: %q", script, path, ok, told)
		}
	}
}

func TestThePersonsOwnChangesStay(t *testing.T) {
	b := site{setup: repos + "mkfifo ready go"}.open(t, true)
	done := make(chan struct{})
	go func() {
		defer close(done)
		b.works(`git config user.name a; git clone -q . a; echo >ready; read <go; git config user.name b
			git -C a config user.name c`)
	}()
	b.host(`cd w; read <ready; for r in . a; do git -C $r config alias.mine '!true'; cp ../mark $r/.git/hooks/pre-push; done; echo >go`)
	<-done
	must(t, b.Close())
	b.host(`cd w; for r in . a; do git -C $r mine; test -x $r/.git/hooks/pre-push; done; git config user.name | grep -x b`)
}

func TestAConfigThatThePersonReplacesStaysGuarded(t *testing.T) {
	b := site{setup: repos + "mkfifo ready go"}.open(t, true)
	done := make(chan struct{})
	go func() {
		defer close(done)
		b.isTold("echo >ready; read <go; echo '# mine' >>.git/config", ".git/config")
	}()
	b.host("cd w; read <ready; git config user.name b; echo >go")
	<-done
	b.host("! grep mine w/.git/config")
}

func TestThePersonsOwnStepsStayInARebase(t *testing.T) {
	b := site{setup: repos + `for n in 1 2; do echo $n >file; git commit -qam $n; done
		GIT_SEQUENCE_EDITOR='sed -i s/pick/edit/' git rebase -qi --exec 'echo >>count' HEAD~2`}.open(t, true)
	b.works("git rebase --continue")
	b.host("cd w; git rebase --continue; test $(wc -l <count) = 2")
}

func TestWhatIsDefusedIsKept(t *testing.T) {
	b := site{setup: repos + "git -C ../up config alias.a '!b'; git -C ../up config user.name me; cp ../mark ../up/.git/hooks/pre-push"}.open(t, true)
	b.isTold("cp -r $R/up .", "up/.git/config", "config.refused", "pre-push.refused")
	b.host("cd w/up; cmp .git/config.refused $R/up/.git/config; cmp .git/hooks/pre-push.refused $R/mark; git config user.name; ! git config alias.a")
}

func TestALingeringCommandIsCheckedWhenTheSandboxCloses(t *testing.T) {
	b := site{setup: repos + "git clone -q . a; mkfifo ready go"}.open(t, true)
	b.works(`rm a/.git/config; exec 3>a/.git/config; (read <go; printf '[alias]\na = !b\n' >&3; echo >ready; read <go) &`)
	b.host("cd w; echo >go; read <ready")
	must(t, b.Close())
	b.host("! git -C w/a config alias.a")
}

func TestWhatALingeringChildLeavesIsCheckedWithoutAnotherCommand(t *testing.T) {
	b := site{setup: repos + "mkdir .git/rebase-merge; mkfifo go"}.open(t, true)
	told := make(chan sandbox.Refusal, 1)
	p, err := b.Start(t.Context(), sandbox.Command{
		Script: "(read <go; echo exec a >.git/rebase-merge/git-rebase-todo) &", Output: io.Discard,
		Refused: func(r sandbox.Refusal) { told <- r },
	})
	must(t, err)
	_, err = p.Wait()
	must(t, err)
	b.host("echo >w/go")
	<-told
	b.host("grep -x '# exec a' w/.git/rebase-merge/git-rebase-todo")
}

func TestNewBelayFoldersAreRefused(t *testing.T) {
	b := site{setup: "mkdir -p w/a/b/c/d/e"}.forbids(t, "mkdir .belay", "git init -q; mkdir .belay", "mkdir a/b/c/d/e/.belay",
		"mkdir -p x; mv x .belay", "ln -s a .belay", "mkdir -p ${TMPDIR:-$R}/y/.belay; mv ${TMPDIR:-$R}/y .")
	b.host(`test -z "$(find w -name .belay)"`)
}

func TestFileToolsAreNoWayRound(t *testing.T) {
	b := site{setup: repos + `git config core.hooksPath h; git config include.path ../more; git init -q --bare b.git
		mkdir -p x/refs; cp .git/HEAD x; printf '[alias]\na = !b\n' >x/config`}.open(t, true)
	for _, name := range []string{"h/pre-commit", "more", "b.git/config", "b.git/hooks/update", "a/.git", "x/objects/a", ".git/rebase-merge/git-rebase-todo"} {
		wantError(t, b.WriteFile(b.Dir()+"/"+name, []byte("x")), "write_paths")
	}
	for _, name := range []string{"src/hooks/a.js", "src/config", ".git/info/exclude", "y/objects/a"} {
		must(t, b.WriteFile(b.Dir()+"/"+name, []byte("x")))
	}
}

func TestWithNoSupervisor(t *testing.T) {
	if !local.HasNamespaces() {
		t.Skip("there is always one without namespaces")
	}
	b := site{setup: repos + "git clone -q . a; mkdir h; git config core.hooksPath h"}.open(t, true).reopen(local.Options{NoListener: true})
	b.cannot("echo >.git/hooks/x", "git config alias.a b", "echo >h/pre-commit", "echo >a/.git/hooks/x")
	b.works("echo >.git/hooks/x; echo >h/x", ".git/hooks")
	b.works("git config alias.a b", ".git/config")
	b.isTold("cp -r .git x; git config -f x/config core.fsmonitor $R/mark; echo ../x >.git/commondir", "commondir.refused")
	b.isTold("mkdir .git/rebase-merge; echo exec a >.git/rebase-merge/git-rebase-todo", "git-rebase-todo", "tell the user")
	b.isTold("echo '*.bin filter=lfs' >.gitattributes", "git lfs update", `[".git/hooks"]`)
	b.works("true")
	b.host("git -C w status; test ! -e ran")
}
