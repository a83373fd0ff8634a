package test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// denyDescriptors lets a process open nothing more, until the function that it returns is called.
func (p *process) denyDescriptors() (restore func()) {
	var usual unix.Rlimit
	p.w.must(unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_NOFILE, nil, &usual))
	p.w.must(unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: usual.Max}, nil))
	return func() { _ = unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_NOFILE, &usual, nil) }
}

// The shortage lasts from the middle of a call until belay asks the model again, or gives up.
func TestAnEditIsUndoneThoughDescriptorsRanOutAfterIt(t *testing.T) {
	for _, watch := range []bool{true, false} {
		t.Run(fmt.Sprint("watch = ", watch), func(t *testing.T) {
			var mu sync.Mutex
			restore := func() {}
			w := scriptedWorld(t, func(r modeltest.Request) reply {
				mu.Lock()
				defer mu.Unlock()
				restore()
				return obedient(r)
			})
			if w.configure(fmt.Sprint("watch = ", watch)); watch {
				w.needWatcher()
			}
			w.sh("echo old | tee a b > c")
			p := w.start(run("all", "$ echo new > a; until [ -e go ]; do sleep 0.02; done; echo new > b; rm c")...)
			w.await("the edit", func() bool { return w.read("a") == "new\n" })
			mu.Lock()
			restore = p.denyDescriptors()
			mu.Unlock()
			w.write("go", "")
			ran := p.wait(0, 1)
			w.has(strings.ToLower(ran.stderr+w.rawLog()), "too many open files")

			undo := []string{"undo", "s"}
			if !watch {
				undo = append(undo, "--yes", "--uncertain") // As after a crash, the scan came too late to be sure who made the change.
			}
			w.belay(0, undo...)
			w.equal("the files", w.sh("cat a b c"), "old\nold\nold\n")
		})
	}
}
