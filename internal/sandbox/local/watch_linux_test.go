package local_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
)

func TestWatcherRefusesWrites(t *testing.T) {
	inBothModes(t, func(t *testing.T, open func(watcherFunc) *watchedBox) {
		b := open(func(w sandbox.Write) error {
			if w.Path == "full" {
				return fmt.Errorf("save: %w", unix.ENOSPC)
			}
			return errors.New("no")
		})
		output := b.do("", "! echo >full; ! mkdir other")
		if !strings.Contains(output, "No space left") || !strings.Contains(output, "Input/output error") {
			t.Error(output)
		}
		wantNames(t, b.Dir())
	})
}

func TestWatchNamesTheCall(t *testing.T) {
	inBothModes(t, func(t *testing.T, open func(watcherFunc) *watchedBox) {
		b := open(nil)
		b.host("mkfifo go done")
		b.do("one", `: >shell; env -i sh -c ': >bare'; setsid -w env -i sh -c ': >stranger'
			setsid sh -c 'read x <go; : >daemon; echo >done' >/dev/null 2>&1 &`)
		b.do("two", `echo >go; read x <done; : >next`)
		wide := sandbox.Command{Script: ": >wide", Call: "three", Output: io.Discard, Access: sandbox.Access{WritePaths: []string{t.TempDir()}}}
		p, err := b.Start(t.Context(), wide)
		must(t, err)
		_, err = p.Wait()
		must(t, err)

		var got []string
		for _, w := range b.take() {
			if w.Path == "stranger" && w.Call == "one" && !local.HasNamespaces() {
				w.Call = "" // Where more calls are supervised, its session can be seen before its environment is cleared.
			}
			got = append(got, w.Path+"="+w.Call)
		}
		if want := "shell=one bare=one stranger= daemon=one next=two wide=three"; strings.Join(got, " ") != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestWatchGoesOnWhileTheWatcherIsSlow(t *testing.T) {
	inBothModes(t, func(t *testing.T, open func(watcherFunc) *watchedBox) {
		var waiting atomic.Int32
		everyone := make(chan struct{})
		b := open(func(sandbox.Write) error {
			if waiting.Add(1) == 5 {
				close(everyone)
			}
			<-everyone
			return nil
		})
		b.do("", "for i in 1 2 3 4 5; do : >$i & done; wait; : >last")
	})
}

func TestCloseWaitsForTheWatcher(t *testing.T) {
	inBothModes(t, func(t *testing.T, open func(watcherFunc) *watchedBox) {
		entered, release := make(chan struct{}), make(chan struct{})
		var returned atomic.Bool
		b := open(func(sandbox.Write) error {
			close(entered)
			<-release
			returned.Store(true)
			return nil
		})
		p := start(t, b.Sandbox, ": >f", io.Discard)
		<-entered
		go func() {
			_, _ = p.Wait()
			close(release)
		}()
		must(t, b.Close())
		if !returned.Load() {
			t.Error("Close returned before the watcher did")
		}
	})
}

func TestSignalsDoNotFailWatchedCalls(t *testing.T) {
	inBothModes(t, func(_ *testing.T, open func(watcherFunc) *watchedBox) {
		b := open(nil)
		b.do("", `sh -ec 'trap : CHLD; i=0; while [ $((i+=1)) -lt 200 ]; do true & echo >f; echo >g; done'`)
		b.compile("")
		for _, mode := range []string{"storm", "thread", "fork", "blocked", "suspend"} {
			b.do("", "./signals "+mode)
		}
	})
}

func TestTracersWorkWhenWatched(t *testing.T) {
	for name, c := range map[string]struct{ flags, script string }{
		"ptrace": {"", "./signals traceme && ./signals attach"},
		"gdb":    {"-g", "gdb -nx -batch -ex 'break main' -ex run -ex continue --args ./signals none | grep 'exited normally'"},
		"strace": {"", `sh -c 'strace -f -o trace sh -c "./signals none; mkdir -p made"' && grep mkdir trace`},
		"asan":   {"-fsanitize=address", "ASAN_OPTIONS=detect_leaks=1 ./signals none"},
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(_ *testing.T, open func(watcherFunc) *watchedBox) {
				b := open(nil)
				b.compile(c.flags)
				b.skipUnless(c.script)
				b.do("", c.script)
			})
		})
	}
}

// actAsInnerBelay prints why its commands are not watched, and runs one.
func actAsInnerBelay() error {
	ctx := context.Background()
	refuse := watcherFunc(func(sandbox.Write) error { return unix.EPERM })
	s, err := local.New(local.Options{Dir: ".", Env: os.Environ(), Watcher: refuse})
	if err != nil {
		return err
	}
	defer s.Close()
	fmt.Println(s.Watching(ctx))
	p, err := s.Start(ctx, sandbox.Command{Script: ": >inner", Output: os.Stdout})
	if err == nil {
		_, err = p.Wait()
	}
	return err
}

func TestNestedCommandsRunUnwatched(t *testing.T) {
	t.Parallel()
	b := openWatched(t, false, nil)
	b.host(installTool())
	if output := b.do("", "./tool nest; test -f inner"); !strings.Contains(output, "already supervises") {
		t.Error(output)
	}
	if got := describe(b.take()); got != "write inner" {
		t.Errorf("the outer watcher saw %q", got)
	}
}

func TestWatchingLeavesPrivilegesAlone(t *testing.T) {
	t.Parallel()
	plain := open(t)
	wantError(t, plain.Watching(t.Context()), "turned off")
	const script = "grep -E '^(NoNewPrivs|Cap...):' /proc/self/status"
	want, _ := run(t, plain, script)
	if pid, _ := run(t, plain, "echo $PPID"); pid != "1\n" {
		t.Skip("with no namespaces, the filter may take no_new_privs")
	}
	wantOutput(t, openWatched(t, false, nil).Sandbox, script, want)
}

// The tests below are not parallel, since they look at the whole process.

func TestTheNextHelperWatchesToo(t *testing.T) {
	b := openWatched(t, false, nil)
	p := start(t, b.Sandbox, "exec sleep 300", io.Discard)
	must(t, unix.Kill(helperOf(t, os.Getpid()), unix.SIGKILL))
	_, _ = p.Wait()
	b.do("", ": >f")
	if got := describe(b.take()); got != "write f" {
		t.Error(got)
	}
}

func countListeners() (n int) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.Contains(target, "seccomp") {
			n++
		}
	}
	return n
}

func supervisorStacks() int {
	var stacks bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 2)
	return strings.Count(stacks.String(), "internal/sandbox/supervise.")
}

func TestWatchLeavesNothingBehind(t *testing.T) {
	for _, confine := range []bool{false, true} {
		b := openWatched(t, confine, nil)
		for range 5 { // Confined, each of these has a view and a listener of its own.
			cmd := sandbox.Command{Script: `sh -c 'trap : ALRM; : >f'`, Output: io.Discard, Access: sandbox.Access{WritePaths: []string{t.TempDir()}}}
			p, err := b.Start(t.Context(), cmd)
			must(t, err)
			_, err = p.Wait()
			must(t, err)
		}
		if confine {
			eventually(t, "listeners with no users have ended", func() bool { return countListeners()+supervisorStacks() == 0 })
		}
		b.do("", `mkfifo ready; sh -c 'trap : ALRM; echo >ready; sleep 300' >/dev/null 2>&1 & read x <ready`)
		must(t, b.Close())
		if n := countListeners(); n > 0 {
			t.Errorf("%d listeners are open", n)
		}
		eventually(t, "the supervisor's goroutines have ended", func() bool { return supervisorStacks() == 0 })
	}
}
