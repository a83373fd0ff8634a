package local_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
)

// escapees are ways for a child to slip away from its shell.
var escapees = map[string]string{
	"background":     "sleep 300 &",
	"own group":      "set -m; sleep 300 &",
	"setsid":         "setsid sleep 300 &",
	"double fork":    "(setsid sh -c 'sleep 300 &' &) >/dev/null 2>&1",
	"no environment": "env -i /bin/sleep 300 &",
}

// untraceable leaves a child with nothing to show which command it came from.
const untraceable = `env -i setsid sh -c 'echo >hidden; exec /bin/sleep 300' >/dev/null 2>&1 &
	until [ -e hidden ]; do sleep 0.01; done`

// actAsParent stands in for belay: it runs a script, prints its output, and
// stays until its own input ends.
func actAsParent(script string) {
	s, err := local.New(local.Options{Dir: ".", Env: []string{"PATH=" + os.Getenv("PATH")}, Confine: os.Getenv(confineVar) != ""})
	if err != nil {
		log.Fatal(err)
	}
	p, err := s.Start(context.Background(), sandbox.Command{Script: script, Output: os.Stdout})
	if err != nil {
		log.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	if _, err := p.Wait(); err != nil {
		log.Fatal(err)
	}
	syscall.Exit(0)
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	dir := t.TempDir()
	lit := beacon(t, dir, "beacon")
	script := "exec 9>beacon; trap '' TERM HUP\n"
	for _, escapee := range escapees {
		script += "(" + escapee + ")\n"
	}
	script += "(" + untraceable + "); : >ready; sleep 300"

	parent := exec.CommandContext(t.Context(), "/proc/self/exe")
	parent.Dir, parent.Env = dir, append(os.Environ(), parentVar+"="+script)
	parent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, parent.Start())
	eventually(t, "it runs", func() bool { return unix.Access(dir+"/ready", 0) == nil && lit() })
	helper := helperOf(t, parent.Process.Pid)

	must(t, unix.Kill(-parent.Process.Pid, unix.SIGKILL)) // its whole group, as a terminal would signal
	_ = parent.Wait()

	eventually(t, "the commands are gone", func() bool { return !lit() })
	eventually(t, "the helper is gone", func() bool { return statusOf(helper, "VmRSS") == "" })
}

func TestCommandsInheritNothing(t *testing.T) {
	parent := exec.CommandContext(t.Context(), "bash", "-c",
		`trap '' HUP INT QUIT PIPE TERM TSTP TTOU USR1; exec 7</dev/null; exec "$0"`, fmt.Sprintf("/proc/%d/exe", os.Getpid()))
	parent.Env = append(os.Environ(), parentVar+"=ls /proc/$$/fd; grep -E '^Sig(Ign|Blk)' /proc/self/status; :")
	output, err := parent.CombinedOutput()
	// make leaves signals 32 and 33 ignored. They are libc's own, which sets them up as it needs.
	output = regexp.MustCompile(`SigIgn:\t0000000[01][08]`).ReplaceAll(output, []byte("SigIgn:\t000000000"))
	if want := "0\n1\n2\nSigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n"; err != nil || string(output) != want {
		t.Errorf("got %q, %v; want %q", output, err, want)
	}
}

func TestStopEndsOnlyItsOwnEscapees(t *testing.T) {
	s := open(t)
	bystander := beacon(t, s.Dir(), "bystander")
	run(t, s, "exec 9>bystander; setsid sleep 300 &")
	lit := beacon(t, s.Dir(), "beacon")
	for name, escapee := range escapees {
		p := start(t, s, "exec 9>beacon; "+escapee, nil)
		if exit, err := p.Wait(); err != nil || !exit.Lingering || !lit() {
			t.Fatalf("%s: %+v, %v", name, exit, err)
		}
		if p.Stop(); lit() {
			t.Fatalf("%s: outlived Stop", name)
		}
	}
	if !bystander() {
		t.Error("another command's child was stopped")
	}
}

func TestAnUntraceableChildLastsUntilClose(t *testing.T) {
	s := open(t)
	lit := beacon(t, s.Dir(), "beacon")
	if _, exit := run(t, s, "exec 9>beacon; "+untraceable); !exit.Lingering || !lit() {
		t.Errorf("its command: %+v", exit)
	}
	if _, exit := run(t, s, "true"); exit.Lingering {
		t.Error("the next command was blamed for it")
	}
	must(t, s.Close())
	if lit() {
		t.Error("it outlived Close")
	}
}

func TestAKilledHelperIsReplaced(t *testing.T) {
	s := open(t)
	lit := beacon(t, s.Dir(), "beacon")
	p := start(t, s, "exec 9>beacon; setsid sleep 300 & : >ready; sleep 300", nil)
	eventually(t, "it runs", func() bool { return unix.Access(s.Dir()+"/ready", 0) == nil })

	must(t, unix.Kill(helperOf(t, os.Getpid()), unix.SIGKILL))

	_, err := p.Wait()
	wantError(t, err, "helper died", "killed")
	if lit() {
		t.Error("its commands are still there")
	}
	p.Stop()
	wantOutput(t, s, "echo again", "again\n")
}

func TestCloseKillsAStuckHelper(t *testing.T) {
	if os.Getenv(setupVar) != "" {
		t.Skip("slow, and the rest is as for a killed helper")
	}
	s := open(t)
	lit := beacon(t, s.Dir(), "beacon")
	run(t, s, "exec 9>beacon; sleep 300 &")
	helper := helperOf(t, os.Getpid())
	must(t, unix.Kill(helper, unix.SIGSTOP))
	eventually(t, "it is suspended", func() bool { return strings.HasPrefix(statusOf(helper, "State"), "T") })
	must(t, s.Close())
	if lit() {
		t.Error("its commands are still there")
	}
}

func TestTheHelperOutlivesTheThreadThatStartedIt(t *testing.T) {
	s := open(t)
	lit := beacon(t, s.Dir(), "beacon")
	thread := make(chan int, 1)
	var launch func()
	launch = func() {
		runtime.LockOSThread()            // left locked, the thread ends with the goroutine
		if unix.Gettid() == os.Getpid() { // unless it is the first, so keep that one busy
			go launch()
			<-t.Context().Done()
			runtime.UnlockOSThread()
			return
		}
		defer func() { thread <- unix.Gettid() }()
		run(t, s, "exec 9>beacon; sleep 300 &")
	}
	go launch()
	tid := <-thread
	eventually(t, "the thread ends", func() bool { return statusOf(tid, "Pid") == "" })
	if run(t, s, "true"); !lit() {
		t.Error("the command died with the thread")
	}
}

func TestNamespaces(t *testing.T) {
	probe := exec.Command("unshare", "--pid", "--fork", "--mount-proc", "true")
	if os.Geteuid() != 0 {
		probe = exec.Command("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "true")
	}
	if probe.Err != nil {
		t.Skip(probe.Err)
	}
	granted := probe.Run() == nil
	mounts := content(t, "/proc/self/mountinfo")
	s := open(t)
	if got, _ := run(t, s, "echo $PPID"); (got == "1\n") != granted {
		t.Errorf("the helper is PID %s though namespaces are granted: %v", got, granted)
	}
	wantOutput(t, s, "cat /proc/$PPID/comm", "belay-helper\n")
	if got := content(t, "/proc/self/mountinfo"); strings.Count(got, " /proc ") != strings.Count(mounts, " /proc ") {
		t.Errorf("a mount came out:\n%s", got)
	}
	if os.Geteuid() != 0 {
		wantOutput(t, s, "grep -E '^Cap(Inh|Prm|Eff|Amb)' /proc/self/status | cut -f2 | uniq", "0000000000000000\n")
	}
}

func TestOnlyACommandStartsAHelperAndCloseLeavesNothing(t *testing.T) {
	descriptors := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		must(t, err)
		return len(entries)
	}
	// The first use of a pipe starts the runtime's poller, whose descriptors then stay open.
	first := open(t)
	run(t, first, "true")
	must(t, first.Close())

	before, goroutines := descriptors(), runtime.NumGoroutine()
	s := open(t)
	if pids := helpersOf(os.Getpid()); len(pids) != 0 {
		t.Errorf("helpers before any command: %v", pids)
	}
	run(t, s, "sleep 300 &")
	run(t, s, "true")
	helperOf(t, os.Getpid())
	must(t, s.Close())
	if pids := helpersOf(os.Getpid()); len(pids) != 0 {
		t.Errorf("helpers after Close: %v", pids)
	}
	eventually(t, "all is released", func() bool { return descriptors() <= before && runtime.NumGoroutine() <= goroutines })
}

func helperOf(t testing.TB, parent int) int {
	t.Helper()
	pids := helpersOf(parent)
	if len(pids) != 1 {
		t.Fatalf("want one helper, got %v", pids)
	}
	return pids[0]
}

func helpersOf(parent int) (pids []int) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		var pid int
		_, _ = fmt.Sscanf(dir, "/proc/%d", &pid)
		if statusOf(pid, "PPid") == fmt.Sprint(parent) && statusOf(pid, "Name") == "belay-helper" {
			pids = append(pids, pid)
		}
	}
	return pids
}

// statusOf gives a field of a process's status, or "" if there is none.
func statusOf(pid int, field string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut("\n"+string(data), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

func BenchmarkHelperMemory(b *testing.B) {
	s := open(b)
	for b.Loop() {
		run(b, s, "true")
	}
	for _, field := range []string{"VmRSS", "RssAnon"} {
		var kB float64
		_, _ = fmt.Sscan(statusOf(helperOf(b, os.Getpid()), field), &kB)
		b.ReportMetric(kB/1024, field+"-MB")
	}
}
