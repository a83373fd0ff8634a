package test

import (
	"path/filepath"
	"syscall"
	"testing"
)

// scanWorld infers changes, as where writes cannot be watched.
func scanWorld(t *testing.T) *world {
	w := scriptedWorld(t, obedient)
	w.configure("watch = false")
	return w
}

func (w *world) unwatched(command string) { w.belay(0, run("all", "$ "+command)...) }

func TestWhatAScanInferredIsUndoneOnlyOnceConfirmed(t *testing.T) {
	w := scanWorld(t)
	w.has(w.belay(0, "doctor").stdout, "undo", "inferred from scans", "watch = false")
	w.write("f", "old\n")
	w.unwatched("echo new > f")
	w.has(w.belay(1, "undo", "s").stdout, "restored   f  (inferred)", "Nothing was changed", "--yes")
	w.has(w.belay(1, "undo", "s", "--json").stdout, `"unconfirmed":true`, `"inferred":true`)
	answer := func(keys string, code int) {
		terminal := w.onTerminal("undo", "s")
		terminal.shows("Undo them?")
		_, err := terminal.keys.WriteString(keys)
		w.must(err)
		terminal.screen(code)
	}
	answer("\n", 1)
	w.equal("unconfirmed", w.read("f"), "new\n")
	answer("y\n", 0)
	w.equal("confirmed", w.read("f"), "old\n")
	w.belay(0, "redo", "s")
	w.belay(0, "export", "s", "-o", "../s.belay")
	w.belay(0, "undo", "s", "--yes")
	w.equal("with --yes", w.read("f"), "old\n")

	w.belay(0, "import", "../s.belay", "--session", "imported")
	w.belay(0, "undo", "imported")
	w.equal("what an import wrote", w.read("f"), "old\n")
}

func TestDoctorSaysThatWritesAreWatched(t *testing.T) {
	w := newWorld(t)
	w.needWatcher()
	w.has(w.belay(0, "doctor").stdout, "undo", "writes are watched")
}

func TestBelaysOwnWritesNeedNoScanAndNoConfirming(t *testing.T) {
	w := newWorld(t, calls(write("d/f", "new")), say("done"))
	w.configure("watch = false")
	w.write("other", "MARKER-a1s2d3")
	w.belay(0, run("all", "go")...)
	w.equal("a copy of another file", w.savedCopy("MARKER-a1"), "")
	w.has(w.belay(0, "undo", "s").stdout, "removed    d/", "removed    d/f")
}

func TestAScanNamesWhatItDoesNotCover(t *testing.T) {
	w := scanWorld(t)
	w.write("../.config/git/ignore", "dist\n")
	w.sh("git init -q .; mkdir dist; echo old > dist/x; echo old > a\n" + sparse("big", 20))
	w.unwatched("gzip big; echo new > a; echo new > dist/x")
	w.has(w.belay(1, "undo", "s", "--yes").stdout, "restored   a", "lost       big", "uncertain  big.gz", "not restored", "dist/")
	w.equal("the files", w.sh("ls"), "a\nbig.gz\ndist\n")
	w.belay(0, "undo", "s", "--uncertain")
	w.equal("the files", w.sh("ls"), "a\ndist\n")
}

func TestAScanFindsWhatFollowsABackgroundCommand(t *testing.T) {
	w := newWorld(t, calls(use("bash", args{"command": "sleep 100", "background": true})), calls(bash("sed -i.old s/old/new/ f")), calls(write("g", "new")), say("done"))
	w.configure("watch = false")
	w.write("f", "old\n")
	w.belay(0, run("all", "go")...)
	w.write("mine", "x")
	w.has(w.belay(0, "diff", "s").stdout, "-old", "+new")
	w.belay(0, "undo", "s", "--yes")
	w.equal("the files", w.sh("ls; cat f"), "f\nmine\nold\n")
}

func TestWhatAScanFindsAfterACrashIsUncertain(t *testing.T) {
	w := newWorld(t, calls(held()))
	w.configure("watch = false")
	p := w.start(run("all", "go")...)
	w.awaitHeld()
	p.kill()
	w.has(w.belay(0, "undo", "s").stdout, "uncertain  runs", "--uncertain")
	w.has(w.belay(0, "undo", "s", "--uncertain").stdout, "removed    runs")
	w.checkedLog()
}

func TestASessionThatIsStoppedInItsFirstScanHoldsUpNoOther(t *testing.T) {
	w := scanWorld(t)
	w.sh("seq 4000 | split -l 1 -a 3")
	first := w.start(run("all", "$ touch first")...)
	w.await("the scan", func() bool {
		objects, _ := filepath.Glob(w.home + "/saved/scans/*/objects")
		return len(objects) > 0
	})
	w.must(first.cmd.Process.Signal(syscall.SIGSTOP))
	w.belay(0, "run", "--approve", "all", "$ touch second")
	w.must(first.cmd.Process.Signal(syscall.SIGCONT))
	first.wait(0)
}

func TestAScanThatFillsTheDiskIsRolledBack(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh("head -c 4000000 /dev/urandom > noise")
	w.homeOfThreeMegabytes()(`echo 'watch = false' > "$0"/config.toml`)
	w.has(w.belay(1, run("all", "$ touch f")...).stderr, "no space left")
	w.equal("the files", w.sh("ls"), "noise\n")
	w.sh("rm noise; head -c 1000000 /dev/urandom > less")
	w.unwatched("touch f")
	w.has(w.belay(0, "undo", "s", "--yes").stdout, "removed    f")
}
