//go:build linux

package test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/aymanbagabas/go-udiff"
)

// actor makes up shell commands. The agent keeps to the folder "a" and the person to "p", but they share
// one repository, and so its index, refs, packs and config, and one file, in which each has their own lines.
type actor struct {
	*rand.Rand
	name string
	n    int
}

// gitInTurn keeps git from failing on the other's lock. Their commands still follow one another at once.
const gitInTurn = `export GIT_AUTHOR_DATE='@1 +0000' GIT_COMMITTER_DATE='@1 +0000'; git() { flock "$TOP/.git/description" git "$@"; }` + "\n"

func (a *actor) path() string {
	return a.name + "/" + []string{"x", "y", "d", "d/x", "d/e", "d/e/y", "f", "f/x", "é z"}[a.IntN(9)]
}

func (a *actor) command() string {
	a.n++
	mark := fmt.Sprint(a.name, a.n)
	choices := []string{
		"echo MARK > 'ONE'", "echo MARK >> 'ONE'", "mkdir -p 'ONE'", "mkdir -p 'ONE' && echo MARK > 'ONE'/x", "rm -rf 'ONE'", "mv -T 'ONE' 'TWO'", "mv -T 'ONE' 'TWO'",
		"test ! -L 'ONE' && chmod o+x 'ONE'", "sed -i s/$/MARK/ 'ONE'", "ln -sT /nowhere/MARK 'ONE'",
		"[[ 'ONE' != 'TWO'/* && 'TWO' != 'ONE'/* ]] && cp -RT 'ONE' 'TWO'", // A copy of a folder into itself depends on the order of its entries.
		"git add -A NAME", "git add -A NAME", "git tag MARK base", "git branch NAME/MARK base", "git branch -D NAME/old", "git status", "git pack-refs --all",
	}
	if a.name == "a" {
		choices = append(choices, "git add -A a && git commit -qm MARK -- a", "git add -A a && git commit -qm MARK -- a", "git checkout -qb on/MARK",
			"git reset -q --soft base", "git checkout -q base -- a", "git stash push -q -- a", "git stash drop", "git repack -adq", "git rm -rq --cached a")
	} else {
		choices = append(choices, "git config p.MARK 1", "git -C ../theirs-$WHICH commit -q --allow-empty -m MARK")
	}
	return strings.NewReplacer("MARK", mark, "NAME", a.name, "ONE", a.path(), "TWO", a.path()).Replace(choices[a.IntN(len(choices))])
}

// try runs one of the person's commands in a folder. Whether it fails or not, it does the same in each.
func (w *world) try(which, command string) bool {
	cmd := exec.Command("bash", "-c", gitInTurn+command)
	cmd.Dir = w.root + "/" + which
	cmd.Env = []string{"PATH=" + w.env["PATH"], "HOME=" + w.root, "GIT_CONFIG_NOSYSTEM=1", "WHICH=" + which, "TOP=" + cmd.Dir}
	out, _ := cmd.CombinedOutput()
	return !strings.Contains(string(out), ".lock")
}

func (w *world) stateOf(which string) string {
	return w.sh("cd ../" + which + `; git fsck --no-dangling --no-progress; cat .git/HEAD; git for-each-ref; git ls-files -s; git stash list --format=%H; git config --local -l
		find . -name .git -prune -o -printf '%p %M %l\n' -type f -exec cat {} + | sort`)
}

// TestAnAgentAndAPersonInOneRepository keeps a twin in which only the person works. That is what an undo must leave.
func TestAnAgentAndAPersonInOneRepository(t *testing.T) {
	t.Parallel()
	for seed := range seeds(t, 1, 6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.needWatcher()
			agent, person := &actor{Rand: rand.New(rand.NewPCG(seed, 1)), name: "a"}, &actor{Rand: rand.New(rand.NewPCG(seed, 2)), name: "p"}
			w.must(os.Mkdir(w.root+"/twin", 0o700))
			for _, which := range []string{"work", "twin"} {
				w.try(which, `mkdir -p a/d/e p/d/e; for f in a/x a/d/x a/d/e/y p/x p/d/x p/d/e/y; do echo $f > $f; done; seq 20 > shared
					command git init -qb main .; git config user.name t; git config user.email t@example.com; git add .; git commit -qm base
					git tag base; git branch a/old; git branch p/old; git worktree add -q ../theirs-$WHICH -b theirs`)
			}
			if seed%2 == 1 {
				w.configure(`sandbox = "none"`)
			}
			both := func(command string) {
				if w.try("work", command) { // A killed git of the agent's may have left its lock.
					w.try("twin", command)
				}
			}
			for turn := range 3 {
				w.workTogether(agent, person, both, turn, turn == 2 && seed%3 != 0)
				both(fmt.Sprintf("sed -i '%d s/$/ person/' shared", 12+2*turn))
			}
			left := w.stateOf("work")
			w.killedAndRepeated(agent, "undo", "s", "--to", "0", "--uncertain")
			w.sameText("after the undo", w.stateOf("work"), w.stateOf("twin"))
			w.belay(0, "redo", "s")
			w.sameText("after the redo", w.stateOf("work"), left)
		})
	}
}

// workTogether runs a turn of the agent's while the person works, and may kill belay.
func (w *world) workTogether(agent, person *actor, both func(string), turn int, kill bool) {
	script := fmt.Sprintf("$ TOP=$PWD; %ssed -i '%d s/$/ agent/' shared\n", gitInTurn, 2+2*turn)
	for range 25 {
		script += "{ " + agent.command() + "; } >/dev/null 2>&1\n"
	}
	p := w.start(run("all", script)...)
	w.await("the agent", func() bool { return strings.Contains(w.read("shared"), fmt.Sprint(2+2*turn, " agent")) })
	if kill {
		defer time.AfterFunc(time.Duration(agent.IntN(150))*time.Millisecond, func() { _ = p.cmd.Process.Kill() }).Stop()
	}
	for range 15 {
		both(person.command())
	}
	p.wait(0, killed)
	w.awaitNoProcesses()
}

// killedAndRepeated runs a command, kills it at some moment, and runs it again.
func (w *world) killedAndRepeated(random *actor, args ...string) {
	w.Helper()
	p := w.start(args...)
	defer time.AfterFunc(time.Duration(random.IntN(120))*time.Millisecond, func() { _ = p.cmd.Process.Kill() }).Stop()
	p.wait(0, killed)
	w.belay(0, args...)
}

func (w *world) sameText(what, got, want string) {
	w.Helper()
	if got != want {
		w.Fatalf("%s:\n%s", what, udiff.Unified("want", "got", want, got))
	}
}
