package local_test

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/limit"
	"github.com/belay/belay/internal/sandbox/local"
)

const mebibyte = 1 << 20

// limited is a sandbox with limits.
type limited struct {
	*local.Sandbox
	t *testing.T
}

func openLimited(t *testing.T, limits limit.Set, confine bool) limited {
	if confine {
		needConfinement(t)
	}
	s, err := local.New(local.Options{Dir: t.TempDir(), Env: []string{"PATH=" + os.Getenv("PATH")}, Confine: confine, Limits: limits})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return limited{s, t}
}

// eachLimited runs a test with the sandbox and without.
func eachLimited(t *testing.T, limits limit.Set, test func(*testing.T, limited)) {
	for _, confine := range []bool{true, false} {
		t.Run(fmt.Sprint("confined=", confine), func(t *testing.T) { test(t, openLimited(t, limits, confine)) })
	}
}

// tenant is a command, with what it has been told.
type tenant struct {
	sandbox.Process
	t     *testing.T
	input io.WriteCloser
	lines *bufio.Scanner

	mu       sync.Mutex
	refusals string
}

// start gives a command whose input stays open, so that "read" waits for the test.
func (s limited) start(script string) *tenant {
	s.t.Helper()
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	c := &tenant{t: s.t, input: input, lines: bufio.NewScanner(output)}
	s.t.Cleanup(func() { _, _ = input.Close(), output.Close() })
	var err error
	c.Process, err = s.Start(s.t.Context(), sandbox.Command{Script: script, Input: stdin, Output: stdout, Errors: io.Discard, Refused: c.hear})
	must(s.t, err)
	go func() {
		_, _ = c.Wait()
		_ = stdout.Close()
	}()
	return c
}

func (c *tenant) hear(r sandbox.Refusal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusals += r.What + ". " + r.Remedy + ".\n"
}

func (c *tenant) told() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refusals
}

func (c *tenant) awaitLine() *tenant {
	c.t.Helper()
	if !c.lines.Scan() {
		c.t.Fatalf("the command ended early, and was told: %s", c.told())
	}
	return c
}

// wantTold waits for the command to end, and gives its exit code.
func (c *tenant) wantTold(parts ...string) int {
	c.t.Helper()
	exit, err := c.Wait()
	must(c.t, err)
	for _, part := range parts {
		if !strings.Contains(c.told(), part) {
			c.t.Errorf("the command ended with %+v, and %q is not in what it was told: %q", exit, part, c.told())
		}
	}
	return exit.Code
}

// wantUnharmed lets a command that waits for a line go on.
func (c *tenant) wantUnharmed() {
	c.t.Helper()
	go func() { _, _ = io.WriteString(c.input, "\n") }()
	if code := c.wantTold(); code != 0 || c.told() != "" {
		c.t.Errorf("the command ended with %d, and was told: %q", code, c.told())
	}
}

// hold is a script that keeps this many MiB in a process that waits on a full pipe, and says when it has them.
func hold(mib int) string {
	return fmt.Sprintf("exec 3< <(exec dd if=/dev/zero bs=%dM count=1 iflag=fullblock); read -r -d '' -u 3; echo; ", mib)
}

func (s limited) hasCgroup() bool {
	how, err := s.Limits(s.t.Context())
	must(s.t, err)
	return strings.Contains(how, "cgroup")
}

func TestLimitOnMemoryStopsTheCommandThatGrew(t *testing.T) {
	eachLimited(t, limit.Set{Memory: 128 * mebibyte}, func(t *testing.T, s limited) {
		if s.hasCgroup() {
			t.Skip("the kernel chooses which process to end")
		}
		server := s.start(hold(80) + "read").awaitLine()
		s.start("sleep 1000 & exit").wantTold() // A command that leaves a child has the session measured.
		hog := s.start("exec >/dev/null; " + hold(64) + "read")
		if code := hog.wantTold("was killed", "memory limit of 128 MiB", "other commands hold", "raise memory under [limits]"); code != 137 {
			t.Errorf("exit code %d", code)
		}
		server.wantUnharmed()
	})
}

func TestLimitOnMemoryIsTold(t *testing.T) {
	eachLimited(t, limit.Set{Memory: 64 * mebibyte}, func(t *testing.T, s limited) {
		s.start("exec >/dev/null; " + hold(200) + "wait $!; true").wantTold("memory limit of 64 MiB")
		s.start("read").wantUnharmed()
	})
}

func TestLimitOnMemoryCountsSharedPagesOnce(t *testing.T) {
	eachLimited(t, limit.Set{Memory: 96 * mebibyte}, func(t *testing.T, s limited) {
		// Each subshell has the 8 MiB of its parent, and they stay after it, so they are measured when it exits.
		s.start(`printf -v big '%8388608s' ''; exec 3<&0; for i in {1..20}; do { read -u 3; } & done; exit 0`).wantUnharmed()
	})
}

func TestLimitOnProcessesCoversAllCommands(t *testing.T) {
	eachLimited(t, limit.Set{Processes: 30}, func(t *testing.T, s limited) {
		server := s.start("for i in {1..20}; do sleep 1000 & done; echo; read").awaitLine()
		s.start("sleep 1000 & exit").wantTold()
		s.start("for i in {1..15}; do sleep 1000 & done; exit 0").wantTold("limit of 30 processes", "other commands have 22", "raise processes under [limits]")
		server.wantUnharmed()
	})
}

// The bomb's depth is bounded, so that a failure of this test does not take the machine down.
func TestLimitOnProcessesStopsAForkBomb(t *testing.T) {
	eachLimited(t, limit.Set{Processes: 100}, func(t *testing.T, s limited) {
		lit := beacon(t, s.Dir(), "alive")
		bomb := s.start(`exec 3>alive; f() { if (($1)); then f $(($1-1)) & f $(($1-1)) & fi; while ((SECONDS < 180)); do :; done; }; f 9; exit 0`)
		if code := bomb.wantTold("limit of 100 processes"); code != 137 {
			t.Errorf("exit code %d", code)
		}
		eventually(t, "all of its processes have gone", func() bool { return !lit() })
		s.start("read").wantUnharmed()
	})
}

func TestLimitOnTmpIsToldWhateverTheExitCode(t *testing.T) {
	s := openLimited(t, limit.Set{Tmp: 4 * mebibyte}, true)
	s.start(`head -c 3M /dev/zero >"$TMPDIR/first"`).wantUnharmed()
	s.start(`head -c 3M /dev/zero >"$TMPDIR/second"; true`).wantTold("limit of 4 MiB", "raise tmp under [limits]")
	s.start(`rm "$TMPDIR/second"`).wantTold()
	s.start(`head -c 8M /dev/zero >in-the-workspace`).wantUnharmed()
}

func TestLimitOnTmpStopsAWriterThatGoesOn(t *testing.T) {
	for _, dir := range []string{`"$TMPDIR"`, "/tmp", "/dev/shm"} {
		file := dir + "/belay-limit-" + rand.Text()
		s := openLimited(t, limit.Set{Tmp: 4 * mebibyte}, true)
		s.start(`exec 3>` + file + `; head -c 8M /dev/zero >&3 && read`).wantTold("limit of 4 MiB")
		s.start("rm " + file).wantTold()
	}
}
