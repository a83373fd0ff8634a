package local_test

import (
	"bytes"
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
)

type watcherFunc func(sandbox.Write) error

func (f watcherFunc) Before(w sandbox.Write) error { return f(w) }
func (watcherFunc) Covers(string) bool             { return true }

// watchedBox is a sandbox that records the writes in its workspace.
type watchedBox struct {
	*local.Sandbox
	t testing.TB

	mu     sync.Mutex
	writes []sandbox.Write // Their paths are relative to the workspace.
}

// inBothModes runs a test unconfined and confined. If before is not nil, it decides each write in the workspace.
func inBothModes(t *testing.T, test func(t *testing.T, open func(before watcherFunc) *watchedBox)) {
	t.Parallel()
	for name, confine := range map[string]bool{"unconfined": false, "confined": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, func(before watcherFunc) *watchedBox { return openWatched(t, confine, before) })
		})
	}
}

func openWatched(t testing.TB, confine bool, before watcherFunc) *watchedBox {
	t.Helper()
	if confine {
		needConfinement(t)
	}
	b := &watchedBox{t: t}
	record := func(w sandbox.Write) error {
		inside := b.Dir() + "/"
		if !strings.HasPrefix(w.Path, inside) && !strings.HasPrefix(w.To, inside) && w.Op != sandbox.Unseen {
			return nil
		}
		w.Path, w.To = strings.TrimPrefix(w.Path, inside), strings.TrimPrefix(w.To, inside)
		b.mu.Lock()
		b.writes = append(b.writes, w)
		b.mu.Unlock()
		if before == nil {
			return nil
		}
		return before(w)
	}
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), toolVar + "=1"}
	var err error
	b.Sandbox, err = local.New(local.Options{Dir: t.TempDir(), Env: env, Confine: confine, Watcher: watcherFunc(record)})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	switch err := b.Watching(t.Context()); {
	case err == nil:
	case os.Getenv("CI") == "true" && refusals[os.Getenv(setupVar)] == nil:
		t.Fatal(err)
	default:
		t.Skip(err)
	}
	return b
}

// take gives the writes since it was last called.
func (b *watchedBox) take() []sandbox.Write {
	b.mu.Lock()
	defer b.mu.Unlock()
	writes := b.writes
	b.writes = nil
	return writes
}

// host runs a script in the workspace, unwatched.
func (b *watchedBox) host(script string) {
	b.t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = b.Dir()
	if output, err := cmd.CombinedOutput(); err != nil {
		b.t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

// do runs a script that must succeed, and gives its output.
func (b *watchedBox) do(call, script string) string {
	b.t.Helper()
	var output bytes.Buffer
	p, err := b.Start(b.t.Context(), sandbox.Command{Script: "set -e; " + script, Call: call, Output: &output})
	must(b.t, err)
	if exit, err := p.Wait(); err != nil || exit.Code != 0 {
		b.t.Errorf("%s: %+v, %v\n%s", script, exit, err, &output)
	}
	return output.String()
}

//go:embed testdata/signals.c
var signalsSource []byte

// compile makes ./signals in the workspace.
func (b *watchedBox) compile(flags string) {
	b.t.Helper()
	must(b.t, os.WriteFile(filepath.Join(b.Dir(), "signals.c"), signalsSource, 0o600))
	b.skipUnless("cc -pthread " + flags + " -o signals signals.c && ./signals none")
}

// skipUnless skips the test if a script fails even unwatched, as when a program is not installed.
func (b *watchedBox) skipUnless(script string) {
	b.t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = b.Dir()
	if output, err := cmd.CombinedOutput(); err != nil {
		b.t.Skipf("this does not work here: %s: %v\n%s", script, err, output)
	}
}
