package test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/testkit/modeltest"
)

// obedient is a model that runs what follows "$ " in a prompt as a command, and then says "done".
func obedient(r modeltest.Request) reply {
	m := r.Messages[len(r.Messages)-1]
	if _, command, ok := strings.Cut(m.Content, "$ "); ok && m.Role == "user" {
		return calls(bash(command))
	}
	return say("done")
}

func (w *world) agent(command string) {
	w.Helper()
	w.needWatcher()
	w.belay(0, run("all", "$ "+command)...)
}

// whyUnwatched says why the writes of commands cannot be watched here, if they cannot.
var whyUnwatched = sync.OnceValue(func() error {
	box, err := local.New(local.Options{Dir: os.TempDir(), Env: []string{"PATH=" + os.Getenv("PATH")}, Confine: local.Available() == nil, Watcher: noWatcher{}})
	if err != nil {
		return err
	}
	defer box.Close()
	return box.Watching(context.Background())
})

type noWatcher struct{}

func (noWatcher) Before(sandbox.Write) error { return nil }
func (noWatcher) Covers(string) bool         { return false }

func (w *world) needWatcher() {
	if err := whyUnwatched(); err != nil {
		w.Skip("writes cannot be watched here: ", err)
	}
}

// meanwhile has the agent run one command and wait, the person run another, and then the agent a third, all in one call.
func (w *world) meanwhile(first, person, last string) {
	w.Helper()
	w.needWatcher()
	p := w.start(run("all", "$ "+first+"\ntouch .waiting; until [ -e .go ]; do sleep 0.02; done; rm .waiting\n"+last)...)
	w.await("the first command", func() bool { _, err := os.Stat(w.path(".waiting")); return err == nil })
	w.sh(person + "\ntouch .go")
	p.wait(0)
	w.sh("rm .go")
}

// savedBytes gives the size of all that the home holds for undoing.
func (w *world) savedBytes() (size int64) {
	seen := map[uint64]bool{}
	_ = filepath.Walk(w.home+"/saved", func(_ string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() && info.Name() != "usage" {
			if inode := info.Sys().(*syscall.Stat_t).Ino; !seen[inode] {
				seen[inode], size = true, size+info.Size()
			}
		}
		return nil // The folder may not exist.
	})
	return size
}

// homeOfThreeMegabytes puts the home on a disk of its own, and returns a function that runs a script there.
func (w *world) homeOfThreeMegabytes() (inside func(script string)) {
	smallDisk(w)
	inside = func(script string) {
		w.must(exec.Command(w.wrap[0], append(w.wrap[1:], "sh", "-ec", script, w.home)...).Run())
	}
	inside(`mount -o remount,size=3m tmpfs "$0"`) // With a source named, mount does not repeat the owner, whom this namespace cannot name.
	return inside
}

func (w *world) atMost(what string, got, most int64) {
	w.Helper()
	if got > most {
		w.Errorf("%s: got %d, want at most %d", what, got, most)
	}
}

// savedCopy finds the saved file that holds some text.
func (w *world) savedCopy(text string) (found string) {
	w.Helper()
	w.must(filepath.Walk(w.home+"/saved", func(path string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() && strings.Contains(w.read(path), text) {
			found = path
		}
		return err
	}))
	return found
}

// sh runs a command as the person.
func (w *world) sh(command string) string {
	w.Helper()
	cmd := exec.Command("sh", "-ec", command)
	cmd.Dir, cmd.Env = w.dir, []string{"PATH=" + w.env["PATH"], "HOME=" + w.root, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", command, err, out)
	}
	return string(out)
}

const tenLines = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n"

func TestUndoMergesOrLeavesWhatThePersonEdited(t *testing.T) {
	w := newWorld(t, calls(use("edit", args{"path": "a", "old_text": "2\n", "new_text": "two\n"}), bash("echo agent > b; echo agent > c")), say("done"), say("I see"))
	w.needWatcher()
	w.write("a", tenLines)
	w.belay(0, run("auto", "go")...)
	w.sh("echo 11 >> a; echo mine > b; echo mine > d")
	w.has(w.belay(1, "undo", "s", "--dry-run").stdout, "merged     a", "removed    c", "conflict   b", "Nothing was changed")
	w.equal("after a dry run", w.read("c"), "agent\n")
	w.has(w.belay(1, "undo", "s", "--json").stdout, `"path":"b","action":"conflict"`)
	w.equal("the files", w.read("a")+w.read("b")+w.read("c")+w.read("d"), tenLines+"11\nmine\nmine\n")

	w.belay(1, "undo", "s") // It meets the same conflict, and goes no further back.
	w.has(w.belay(0, "diff", "s").stdout, "b/b", "+agent")
	w.belay(0, "redo", "s")
	w.has(w.read("a")+w.read("c"), "two", "11", "agent")
	w.has(w.belay(1, "redo", "s").stderr, "nothing to redo")
	w.belay(0, run("auto", "and now?")...)
	w.has(w.seen(), "has undone", "a (merged)", "Left as they were: b", "put back", "and now?")
}

func TestAnInterruptedOrKilledCallIsUndone(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		t.Run(signal.String(), func(t *testing.T) {
			w := newWorld(t, calls(bash(`rm gone; echo new > kept; exec 3>> log; echo new >&3; echo run > runs; sleep 100`)))
			w.needWatcher()
			w.sh("echo old > gone; echo old > kept; echo old > log")
			p := w.start(run("all", "go")...)
			w.awaitHeld()
			w.has(w.belay(1, "undo", "s").stderr, "busy")
			w.must(p.cmd.Process.Signal(signal))
			p.wait(130, killed)
			w.write("mine", "mine\n")
			w.has(w.belay(0, "diff", "s").stdout, "a/gone", "a/kept", "a/log")
			w.has(w.belay(0, "undo", "s", "--dry-run").stdout, "removed    runs")
			w.belay(0, "undo", "s")
			w.equal("the files", w.sh("ls; cat *"), "gone\nkept\nlog\nmine\nold\nold\nold\nmine\n")
			w.checkedLog()
		})
	}
}

func TestAKilledUndoCanBeFinishedOrReversed(t *testing.T) {
	w := scriptedWorld(t, obedient)
	for i := range 300 {
		w.write(fmt.Sprintf("d/%03d", i), "old\n")
	}
	w.agent(`for f in d/*; do echo new > $f; done`)
	for _, then := range []struct{ command, want string }{{"redo", "new\n"}, {"undo", "old\n"}} {
		p := w.start("undo", "s")
		for w.read("d/000") != "old\n" && !p.exited() {
		}
		p.kill()
		if log := w.log("s"); then.command == "redo" || log[len(log)-1].Type != "undo.finished" { // The undo may have finished before the kill.
			w.belay(0, then.command, "s")
		}
		w.equal("after "+then.command, w.sh(`cat d/* | sort -u; ls -A d | grep belay || true`), then.want)
	}
}

func TestAHomeInsideTheWorkspaceIsNeverCaptured(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.dir = w.root
	w.write(".ssh/id_x", "KEY-z1x2c3v4b5")
	w.agent("echo new > f")
	w.equal("the undo", strings.Count(w.belay(0, "undo", "s").stdout, "\n"), 2)
	w.equal("a copy of the key", w.savedCopy("KEY-z1x2"), "")
}

func TestDeletingAndRetentionFreeWhatOnlyThoseSessionsHeld(t *testing.T) {
	w := scriptedWorld(t, obedient)
	w.sh("mkdir d; head -c 3200000 /dev/urandom > d/noise; cksum d/noise > sum")
	size := func() int { return int(w.savedBytes() >> 20) }
	w.agent("rm d/noise")
	w.belay(0, "fork", "s", "--session", "child")
	w.equal("MiB, with a fork", size(), 3)
	w.belay(0, "delete", "s")
	w.belay(0, "undo", "child")
	w.equal("the file", w.sh("cksum d/noise; rm d/noise"), w.read("sum"))

	w.configure(`retention = "1ms"`)
	w.agent("true")
	w.lacks(w.sessions(), "child")
	w.equal("MiB, with neither", size(), 0)
}
