package test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// sparse makes a file of some megabytes that takes no room.
func sparse(path string, megabytes int) string {
	return fmt.Sprintf("dd if=/dev/zero of=%s bs=1 count=1 seek=%d000000 2>/dev/null\n", path, megabytes)
}

// stepsWorld has a model that makes some calls, one in each step, and then answers.
func stepsWorld(t *testing.T, n int, step func(i int) call) *world {
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		if r.N < n {
			return calls(step(r.N))
		}
		return say("done")
	})
	w.needWatcher()
	return w
}

func TestWhatThePersonWritesDuringACallStays(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh("echo old > a.txt; echo old > b.txt")
	w.meanwhile("echo new > a.txt", "echo mine > b.txt; echo mine > notes.md", "echo new > c.txt")
	w.equal("the undo", w.belay(0, "undo", "s").stdout, "restored   a.txt\nremoved    c.txt\nUndid the changes to files from turn 1 on. To reverse that: belay redo s\n")
	w.equal("the files", w.sh("ls; cat *"), "a.txt\nb.txt\nnotes.md\nold\nmine\nmine\n")
}

func TestThePersonsLaterEditOfTheSameFileInTheSameCallStays(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.needWatcher()
	w.write("a", tenLines)
	p := w.start(run("all", "$ sed s/^2/two/ a > b; cat b > a; echo run > runs; until [ -e go ]; do sleep 0.02; done")...)
	w.awaitHeld()
	w.await("the write to be over", func() bool {
		return w.sh("cat "+w.home+"/saved/sessions/*/objects/* 2>/dev/null | grep -c '^prun$' || true") == "1\n"
	})
	w.sh("echo 11 >> a; touch go")
	p.wait(0)
	w.has(w.belay(0, "undo", "s").stdout, "merged     a")
	w.equal("the file", w.read("a"), tenLines+"11\n")
}

func TestTheLogSaysWhichCallChangedWhichPath(t *testing.T) {
	background := use("bash", args{"command": "until [ -e go ]; do sleep 0.02; done; echo x > late; sleep 100", "background": true})
	w := newWorld(t, calls(background), calls(write("go", "")), calls(bash("until [ -s late ]; do sleep 0.02; done; sed -i.old s/old/new/ f")), say("done"))
	w.needWatcher()
	w.write("f", "old\n")
	w.belay(0, run("all", "go")...)
	var ids []string
	by := map[string]string{}
	for _, e := range decodeLines[struct {
		Type, Call string
		Paths      []struct{ Path, Call string }
	}](w, w.belay(0, "log", "s", "--json").stdout) {
		if e.Type == "call.started" {
			ids = append(ids, e.Call)
		}
		for _, changed := range e.Paths {
			by[changed.Path] = changed.Call
		}
	}
	w.equal("the calls", fmt.Sprint(by["late"], by["go"], by["f"]), fmt.Sprint(ids[0], ids[1], ids[2]))
	w.has(w.belay(0, "diff", "s").stdout, "-old", "+new", "b/late")
	w.write("mine", "x")
	w.belay(0, "undo", "s")
	w.equal("the files", w.sh("ls; cat f"), "f\nmine\nold\n")
}

func TestAFileThatThePersonsProgramHasOpenIsLeftAlone(t *testing.T) {
	for name, command := range map[string]string{"passed by": "true", "opened too": "exec 3<> app.db-wal"} {
		t.Run(name, func(t *testing.T) {
			w := scriptedWorld(t, obedient)
			w.sh("git init -q .; echo 'app.db*' > .gitignore")
			wal, err := os.Create(w.path("app.db-wal"))
			w.must(err)
			defer wal.Close()
			w.meanwhile(command+"; echo new > f", "echo first >> app.db-wal", "true")
			w.equal("uncertain", strings.Contains(w.belay(0, "undo", "s").stdout, "uncertain  app.db-wal"), command != "true")
			_, err = wal.WriteAt([]byte("second\n"), 6)
			w.must(err)
			w.equal("the files", w.read("app.db-wal")+w.read("f"), "first\nsecond\n")
			if command != "true" {
				w.must(wal.Truncate(6))
				w.belay(0, "undo", "s", "--uncertain")
				w.equal("on request", w.read("app.db-wal"), "")
			}
		})
	}
}

func TestLargeAndIgnoredFilesComeBack(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh(`git init -qb main . && mkdir -p node_modules/x dist data src empty && git init -q sub
		printf '.env\nnode_modules\ndist\ndata\nbig*\n' > .gitignore
		for f in a .env node_modules/x/i dist/kept data/x.csv data/y.csv sub/f; do echo old > $f; done
		git add a .gitignore && git add -f dist/kept && git commit -qm first
		` + sparse("big", 20) + sparse("big2", 20) + sparse("big3", 20) + sparse("data/model", 70))
	const all = `find . -name .git -prune -o -type f -exec cksum {} + -o -print | sort; ls -l big3 | cut -c1-10`
	before := w.sh(all + " || true")
	w.agent(`for f in a .env node_modules/x/i dist/kept sub/f big2; do echo new >> $f; done; echo > data/x.csv; mv data/y.csv src/; rm big; rmdir empty
		chmod +x big3; mv big3 moved; gzip -1 moved`)
	after := w.sh(all + " || true")
	w.has(w.belay(0, "undo", "s").stdout, "restored   .env", "restored   big", "restored   data/y.csv", "restored   empty/", "removed    src/y.csv")
	w.equal("after the undo", w.sh(all+" || true"), before)
	w.belay(0, "redo", "s")
	w.equal("after the redo", w.sh(all+" || true"), after)
	w.belay(0, "undo", "s")
	w.equal("after another undo", w.sh(all+" || true"), before)
}

func TestMovingAFolderCostsNothingAndIsUndone(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh("mkdir -p a/sub; for i in $(seq 300); do echo $i > a/sub/$i; done\n" + sparse("a/big", 50))
	const all = "find . -type f -exec cksum {} + -o -print | sort"
	before := w.sh(all)
	w.agent("echo x >> a/sub/1; mv a b; echo y > b/sub/2; rm b/sub/3; mkdir a; echo z > a/new; mv b c")
	w.atMost("saved bytes", w.savedBytes(), 4<<10)
	after := w.sh(all)
	w.has(w.belay(0, "diff", "s").stdout, "a/sub/4", "deleted", "c/sub/4")
	w.has(w.belay(0, "undo", "s").stdout, "removed    c/  (with the 301 ")
	w.equal("after the undo", w.sh(all), before)
	w.belay(0, "redo", "s")
	w.equal("after the redo", w.sh(all), after)
	w.belay(0, "undo", "s")
	w.equal("after another undo", w.sh(all), before)
}

func TestMoreFilesThanAreReadAreUndoneByTheirStamps(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh("mkdir old; cd old; seq 1200 | split -l 1 -a 3")
	before := w.sh("cat old/*")
	w.agent("mkdir new; cd new; seq 1200 | split -l 1 -a 3; rm -r ../old")
	w.agent("echo more >> new/xbtz; rm new/xbty")
	w.write("new/xbtx", "mine")
	w.has(w.belay(1, "undo", "s", "--to", "0").stdout, "restored   old/", "conflict   new/xbtx")
	w.equal("the files", w.sh("ls new; cat old/*"), "xbtx\n"+before)
}

func TestHooksAreWatched(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.configure(hook("before_call", "echo x > before") + hook("after_call", "echo x > after") + hook("turn_end", "echo x > end"))
	w.meanwhile("true", "echo x > mine", "true")
	w.has(w.belay(0, "undo", "s").stdout, "removed    after", "removed    before", "removed    end")
	w.equal("the files", w.sh("ls"), "mine\n")
}

func TestAnotherSessionsChangesStay(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.needWatcher()
	ours := w.start(run("all", "$ touch runs; until [ -e theirs ]; do sleep 0.02; done")...)
	w.await("the command", func() bool { return w.sh("ls") != "" })
	w.belay(0, "run", "--approve", "all", "$ touch theirs")
	ours.wait(0)
	w.belay(0, "undo", "s")
	w.equal("the files", w.sh("ls"), "theirs\n")
}

func TestTwoSessionsEditsToOneFileAreAllKept(t *testing.T) {
	const edits = 20
	w := scriptedWorld(t, func(r modeltest.Request) reply {
		who, n := r.Messages[1].Content, (len(r.Messages)-2)/2
		if n == edits {
			return say("done")
		}
		line := fmt.Sprint("<", who, n, ">")
		return calls(use("edit", args{"path": "f", "old_text": line, "new_text": "done" + line}))
	})
	var text strings.Builder
	for n := range edits {
		fmt.Fprintf(&text, "<a%d>\n<b%[1]d>\n", n)
	}
	w.write("f", text.String()+strings.Repeat("padding\n", 20_000))
	a, b := w.start("run", "--approve", "all", "a"), w.start("run", "--approve", "all", "b")
	a.wait(0)
	b.wait(0)
	w.equal("the edits", strings.Count(w.read("f"), "done<"), 2*edits)
}

func TestASessionFollowsItsFolder(t *testing.T) {
	w := scriptedWorld(t, obedient)
	rename := func(name string) {
		w.must(os.MkdirAll(filepath.Dir(filepath.Join(w.root, name)), 0o700))
		w.must(os.Rename(w.dir, filepath.Join(w.root, name)))
		w.dir = filepath.Join(w.root, name)
	}
	w.write("f", "0\n")
	w.agent("echo 1 >> f")
	rename("deep/second")
	w.belay(0, run("all", "--dir", w.dir, "$ echo 2 >> f")...)
	rename("third")
	w.belay(3, "run", "--continue", "--approve", "ask", "$ echo 3 >> f")
	rename("fourth")
	work := w.dir
	w.dir = w.root // From here only the old name can lead to the workspace.
	w.belay(0, "approve", w.approval())
	w.belay(0, "resume", "s")
	w.has(w.seen(), "renamed", work)
	w.equal("the file", w.read(work+"/f"), "0\n1\n2\n3\n")
	w.belay(0, "undo", "s", "--to", "0")
	w.equal("after an undo", w.read(work+"/f"), "0\n")
}

func TestAWorkspaceOfAnySizeNeedsNoAsking(t *testing.T) {
	needSandbox(t)
	w := scriptedWorld(t, obedient)
	w.needWatcher()
	// A scan would refuse it for its bytes, as it would for over 100,000 files.
	w.sh("git init -q .; mkdir d; echo old > d/f; for i in $(seq 70); do " + strings.TrimSpace(sparse("d/$i", 16)) + "; done")
	w.belay(0, run("auto", "$ echo new > d/f; mkdir e; echo new > e/g")...)
	w.atMost("saved bytes", w.savedBytes(), 2<<10)
	w.has(w.belay(0, "undo", "s").stdout, "restored   d/f", "removed    e/g")
}

func TestWhatIsNotWrittenIsNotStored(t *testing.T) {
	var shared atomic.Pointer[world]
	w := stepsWorld(t, 30, func(int) call {
		shared.Load().sh("echo more >> server.log")
		return bash("cat server.log | wc -c; git status; exec 3<> data")
	})
	shared.Store(w)
	w.sh("git init -q .; echo '*.log' > .gitignore; head -c 3000000 /dev/urandom | tee data > server.log")
	w.sh("touch -t 202001010000 data .gitignore; git add .") // git status rewrites an index that is no older than its files.
	w.belay(0, run("all", "go")...)
	w.belay(0, run("all", "a question")...)
	w.equal("saved bytes", w.savedBytes(), int64(0))
	w.atMost("the database", int64(len(w.read(w.database()))), 1<<20)
	w.has(w.belay(1, "undo", "s").stderr, "nothing to undo")
}

func TestWritingTheSameBytesAgainLeavesNoFalseConflict(t *testing.T) {
	// Dependencies are not read, nor are the files of a call that makes very many.
	const install = "mkdir -p node_modules many; seq 1100 | (cd many; xargs touch); echo a | tee many/last node_modules/same > node_modules/touched"
	w := newWorld(t, calls(bash(install)), say("done"), calls(bash("echo a | tee many/last > node_modules/same; touch node_modules/touched")), say("done"))
	w.sh("git init -q .; echo node_modules > .gitignore")
	w.belay(0, run("all", "go")...)
	w.belay(0, run("all", "again")...)
	w.belay(0, "undo", "s", "--to", "0")
	w.equal("left", w.sh("ls"), "")
	w.belay(0, "redo", "s")
	w.equal("back", w.sh("cat many/last node_modules/*"), "a\na\na\n")
}

func TestTinyWritesInALargeFolderStoreLittle(t *testing.T) {
	const writes = 40
	w := stepsWorld(t, writes, func(i int) call { return bash(fmt.Sprintf("echo %d > d/new%[1]d", i)) })
	w.sh("mkdir d; cd d; seq 5000 | xargs touch")
	w.belay(0, run("all", "go")...)
	w.atMost("saved bytes", w.savedBytes(), writes*300)
	w.equal("files in the diff", strings.Count(w.belay(0, "diff", "s").stdout, "new file"), writes)
}

func TestSmallEditsOfALargeFileStoreLittleAndTravel(t *testing.T) {
	const edits, lines = 12, 30_000
	w := stepsWorld(t, edits, func(i int) call {
		line := fmt.Sprintf("\n%d ", 1+i*lines/edits)
		return use("edit", args{"path": "lock", "old_text": line, "new_text": line + "edited "})
	})
	var text strings.Builder
	random := rand.New(rand.NewPCG(1, 2))
	for i := range lines {
		fmt.Fprintf(&text, "%d %016x%016x%016x%016x\n", i, random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64())
	}
	w.write("lock", text.String())
	w.belay(0, run("all", "go")...)
	w.belay(0, "export", "s", "-o", "../s.belay")
	w.atMost("saved bytes", w.savedBytes(), int64(text.Len())*3/2)
	w.atMost("the bundle", int64(len(w.read("../s.belay"))), int64(text.Len()))
	w.belay(0, "undo", "s")
	w.belay(0, "import", "../s.belay", "--session", "again")
	w.equal("the edits", strings.Count(w.read("lock"), "edited"), edits)
	w.belay(0, "undo", "again")
	w.equal("the file is as it was", w.read("lock") == text.String(), true)
}

func TestOneBadCopyHoldsBackNothingElseAndIsSavedAfresh(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh("echo first > a; echo MARKER-q8w7 > z")
	w.agent("echo new > a; echo new > z")
	w.write(w.savedCopy("MARKER-q8"), "pMARKER-XXw7\n")
	w.has(w.belay(1, "undo", "s").stdout, "restored   a", "lost       z", "damaged")
	w.equal("the files", w.read("a")+w.read("z"), "first\nnew\n")

	w.write("z", "MARKER-q8w7\n")
	w.agent("echo newer > a; echo newer > z")
	w.belay(0, "undo", "s")
	w.equal("the files", w.read("a")+w.read("z"), "first\nMARKER-q8w7\n")
}

func TestUndoTakesTheLastTurnThatChangedFiles(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh("git init -q .; echo old > f; git add f; touch f")
	w.agent("echo new > f")
	w.agent("git status")
	w.belay(0, run("all", "a question")...)
	w.has(w.belay(0, "undo", "s").stdout, "restored   f", "from turn 1 on")
	w.has(w.belay(1, "undo", "s").stderr, "nothing to undo")
}

func TestOrderDoesNotComeFromTheClock(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.agent("echo 1 > f")
	w.sql("UPDATE events SET time = time + 3600000000; UPDATE sessions SET updated = updated + 3600000000")
	w.belay(0, "run", "--session", "later", "--approve", "all", "$ echo 2 >> f")
	w.belay(0, "run", "--continue", "--approve", "all", "$ echo 3 >> f")
	w.lacks(w.belay(0, "undo", "later", "--to", "0").stdout, "uncertain")
	w.equal("the file", w.read("f"), "1\n")
}

func TestAWriteThatCannotBeSavedFailsUntilItIsAskedFor(t *testing.T) {
	needSandbox(t)
	command, sizeAfter := "echo new > small; echo more >> huge", "2200000006"
	if testing.Short() {
		// This command leaves a small file, so belay has no 2 GiB to hash after it.
		command, sizeAfter = "echo new > small; echo more > huge", "5"
	}
	w := newWorld(t, calls(bash(command)), calls(use("bash", args{"command": command, "no_undo": true})), say("done"))
	w.needWatcher()
	w.sh(sparse("huge", 2200))
	if exec.Command("cp", "--reflink=always", w.path("huge"), w.root+"/clone").Run() == nil {
		t.Skip("this file system clones files, so that none is too large")
	}
	w.has(w.belay(3, run("auto", "go")...).stderr, "no_undo")
	w.has(w.seen(), "File too large", "huge (it is over 2 GiB)", "new call", "no_undo: true")
	w.equal("the size", w.sh("wc -c < huge"), "2200000001\n")
	w.belay(0, "approve", w.approval())
	w.belay(0, "resume", "s")
	w.has(w.belay(1, "undo", "s").stdout, "lost       huge")
	w.equal("the files", w.sh("ls; wc -c < huge"), "huge\n"+sizeAfter+"\n")
}

func TestAWriteForWhichThereIsNoRoomFailsAndKeepsNoSpace(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh("head -c 4000000 /dev/urandom > noise; cksum noise > sum")
	w.homeOfThreeMegabytes()
	w.agent("echo new > noise; rm noise")
	w.has(w.seen(), "No space left on device", "could not be saved", "noise (no space left on device)")
	w.equal("the file", w.sh("cksum noise"), w.read("sum"))
	w.agent("echo new > sum")
	w.has(w.belay(0, "undo", "s").stdout, "restored   sum")
}

func TestAWriteThroughOneOfSeveralHardLinksIsNoFalseSuccess(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh("echo old > a; ln a b")
	w.agent("echo new > a")
	w.has(w.belay(1, "undo", "s").stdout, "restored   a", "lost       a", "hard links")
}

func TestTheBudgetTakesDependenciesAndThenWhatIsOld(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.configure(`undo_budget = "1MiB"`)
	w.sh(`git init -q .; mkdir node_modules vendor; printf 'node_modules\nvendor\n' > .gitignore
		for f in node_modules/x vendor/tracked first second third; do head -c 400000 /dev/urandom > $f; done; git add -f vendor`)
	w.agent("rm -r node_modules vendor first")
	w.agent("rm second")
	w.has(w.belay(1, "undo", "s", "--to", "0", "--dry-run").stdout,
		"restored   first", "restored   second", "restored   vendor/tracked", "lost       node_modules/x", "undo_budget")

	old := time.Now().Add(-8 * 24 * time.Hour)
	w.must(filepath.Walk(w.home+"/saved", func(path string, _ os.FileInfo, _ error) error { return os.Chtimes(path, old, old) }))
	w.agent("rm third")
	w.atMost("saved bytes", w.savedBytes(), 1100<<10)
	w.has(w.belay(1, "undo", "s", "--to", "0").stdout, "restored   third", "lost ")
}

// Package managers make and remove folders from many threads, so a call that looks bound to fail can succeed a moment later.
func TestWritesThatRaceWithEachOtherAreAllUndone(t *testing.T) {
	w := scriptedWorld(t, obedient)
	rounds := "150"
	if testing.Short() {
		rounds = "40"
	}
	w.agent("rounds=" + rounds + `
		for worker in 1 2 3 4 5 6; do
		(for i in $(seq $rounds); do mkdir d$i d$i/a d$i/a/b; : | tee d$i/a/f$worker; rmdir d$i/a/b; done) 2> /dev/null &
		done; wait
		for worker in 1 2 3; do
		(for i in $(seq $rounds); do rm -rf e; mkdir e e/a; done) 2> /dev/null &
		done; wait`)
	w.belay(0, "undo", "s")
	w.equal("what is left", w.sh("find . -mindepth 1"), "")
}

func TestAFolderThatIsAskedForAgainAfterItsRemovalIsRecorded(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh("mkdir -m 700 d")
	w.agent(`mkdir "$PWD/d"; mkdir "$PWD/d"; mv d e; mkdir "$PWD/d"; mkdir "$PWD/f"; mkdir "$PWD/f"; mv f g; mkdir "$PWD/f"`)
	w.belay(0, "undo", "s")
	w.equal("what is left", w.sh("ls -ld * | cut -c1-10"), "drwx------\n")
}
