package local_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
)

// oldLandlock is the oldest ABI that is supported.
const oldLandlock = 2

func TestHostSocketsAreOutOfReach(t *testing.T) {
	for _, c := range []struct {
		confine  bool
		landlock int
	}{{false, 0}, {true, 0}, {true, oldLandlock}} {
		b := site{setup: installTool()}.open(t, c.confine)
		b.LimitLandlock(c.landlock)
		b.can("$R/tool nothing") // so the sockets are newer than the mounts
		var scripts []string
		for _, at := range [][2]string{
			{"tcp", "127.0.0.1:0"}, {"unix", b.root + "/s"}, {"unix", b.root + "/w/s"}, {"unix", "@" + b.root},
		} {
			l, err := net.Listen(at[0], at[1])
			must(t, err)
			t.Cleanup(func() { _ = l.Close() })
			scripts = append(scripts, fmt.Sprint("$R/tool dial ", at[0], " ", l.Addr()))
		}
		datagrams, err := net.ListenPacket("unixgram", b.root+"/d")
		must(t, err)
		t.Cleanup(func() { _ = datagrams.Close() })
		b.expect(!c.confine, sandbox.Access{}, append(scripts, "$R/tool pair $R/d")...)
	}
}

func TestTheOnlyNetworkIsItsOwnLoopback(t *testing.T) {
	needNamespaces(t)
	host, err := os.Readlink("/proc/self/ns/net")
	must(t, err)
	b := site{}.forbids(t, "test $(readlink /proc/self/ns/net) = '"+host+"'")
	b.can("test $(wc -l </proc/net/route) -le 1")
}

func TestCommandsHaveNoPrivileges(t *testing.T) {
	b := site{setup: installTool()}.open(t, true)
	wantOutput(t, b.Sandbox, "grep -E '^(CapPrm|CapEff|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2 | uniq", "0000000000000000\n1\n2\n")
	b.cannot("ls /proc/$PPID/root/", "cat /proc/$PPID/environ", "readlink /proc/$PPID/fd/0", "mknod device c 1 3")
	b.can(`for task in /proc/$PPID/task/*; do if $R/tool trace ${task##*/}; then exit 1; fi; done`)
}

func TestRootCanWorkInAnotherUsersWorkspace(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can")
	}
	b := site{setup: "echo >w/file; echo >theirs; chown -R 4242 w theirs"}.open(t, true)
	b.can("echo >>file; echo >new; chmod +x file; mkdir sub; rm file")
	b.cannot("echo >>$R/theirs", "chmod 600 $R/theirs", "chown 0 $R/theirs")
}

func TestNamespacesHideTheHost(t *testing.T) {
	needNamespaces(t)
	id, err := unix.SysvShmGet(unix.IPC_PRIVATE, 1, 0o600)
	must(t, err)
	t.Cleanup(func() { _, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil) })
	b := site{setup: installTool()}.forbids(t, fmt.Sprint("$R/tool shm ", id), "grep -q '^CapBnd:.*[1-9a-f]' /proc/self/status")

	wantOutput(t, b.Sandbox, "grep -E '^(Cap...|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2 | uniq", "0000000000000000\n1\n2\n")
	wantOutput(t, b.Sandbox, "echo $PPID; cd /dev; echo *", "1\nfd full null ptmx pts random shm stderr stdin stdout tty urandom zero\n")
	if os.Geteuid() == 0 { // other users cannot trace even an unconfined helper
		site{setup: installTool()}.forbids(t, "$R/tool trace $PPID")
	}

	// These look at the mounts, as trying to write would do harm if it worked.
	b.can(`for f in /proc/sys/kernel/hostname /sys/kernel; do if test -w $f; then exit 1; fi; done`,
		`id=$(awk '/^mnt_id/ {print $2}' /proc/$$/fdinfo/0); grep -q "^$id .* /dev/null ro," /proc/self/mountinfo`,
		`awk -v w=$R/w '$5 == w && $6 ~ /nosuid,nodev/ {found = 1} END {exit !found}' /proc/self/mountinfo`)
}

func TestDangerousCallsAreFiltered(t *testing.T) {
	c := site{setup: installTool()}
	confined, _ := run(t, c.open(t, true).Sandbox, "$R/tool calls")
	control, _ := run(t, c.open(t, false).Sandbox, "$R/tool calls")
	differ := 0
	for name, call := range filteredCalls {
		want := name + ": " + unix.ErrnoName(unix.Errno(call[4])) + "\n"
		if !strings.Contains("\n"+confined, "\n"+want) {
			t.Errorf("want %sgot:\n%s", want, confined)
		}
		if !strings.Contains("\n"+control, "\n"+want) {
			differ++
		}
	}
	if differ == 0 { // a container refuses most of them by itself
		t.Errorf("the control is refused too:\n%s", control)
	}
}

func TestDevicesThatCommandsNeed(t *testing.T) {
	for _, landlock := range []int{0, oldLandlock} {
		b := site{}.open(t, true)
		b.LimitLandlock(landlock)
		wantOutput(t, b.Sandbox, "echo a >/dev/stdout; echo b >/dev/stderr; cat /dev/stdin <(echo c); head -c1 /dev/urandom >/dev/null", "a\nb\nc\n")
		if _, err := exec.LookPath("script"); err == nil {
			b.can("script -qec 'test -t 0 && echo >/dev/tty' /dev/null")
		}
	}
}

func TestAConfinedCommandDiesWithBelayAndLeavesNoMount(t *testing.T) {
	needConfinement(t)
	mounts := content(t, "/proc/self/mountinfo")
	dir := t.TempDir()
	lit := beacon(t, dir, "beacon")
	parent := exec.CommandContext(t.Context(), "/proc/self/exe")
	parent.Dir, parent.Env = dir, append(os.Environ(), confineVar+"=1", parentVar+"=exec 9>beacon; setsid sleep 300 & sleep 300")
	must(t, parent.Start())
	eventually(t, "it runs", lit)
	if got := content(t, "/proc/self/mountinfo"); got != mounts {
		t.Errorf("a mount came out:\n%s", got)
	}
	must(t, parent.Process.Kill())
	_ = parent.Wait()
	eventually(t, "the commands are gone", func() bool { return !lit() })
}

// Other setups run this where confinement is refused.
func TestConfinementNeverFallsBack(t *testing.T) {
	s, err := local.New(local.Options{Dir: t.TempDir(), Confine: true})
	must(t, err)
	defer s.Close()
	_, err = s.Start(t.Context(), sandbox.Command{Script: "true"})
	why := local.Available()
	if (err == nil) != (why == nil) || why == nil && os.Getenv(setupVar) == "no landlock" {
		t.Fatalf("Start: %v; Available: %v", err, why)
	}
	if why != nil {
		wantError(t, err, "cannot be confined", why.Error())
		if checks := s.Inspect(t.Context()); len(checks) != 1 || checks[0].Enforced {
			t.Errorf("got %+v", checks)
		}
	}
}

func TestInspect(t *testing.T) {
	for _, landlock := range []int{0, oldLandlock} {
		b := site{}.open(t, true)
		b.LimitLandlock(landlock)
		checks := b.Inspect(t.Context())
		for _, c := range checks {
			if !c.Enforced {
				t.Errorf("%+v", c)
			}
		}
		if len(checks) < 2 || !strings.Contains(checks[0].Detail, "Landlock ABI") {
			t.Errorf("got %+v", checks)
		}
	}
	if checks := (site{}).open(t, false).Inspect(t.Context()); len(checks) != 1 || checks[0].Enforced {
		t.Errorf("unconfined: %+v", checks)
	}
}

// BenchmarkConfinement alternates the two and reports medians, so that the
// difference holds on a busy machine.
func BenchmarkConfinement(b *testing.B) {
	c := site{private: []string{"home/belay"}, setup: "git init -q w; mkdir -p w/.belay home/{belay,.ssh,.aws,.config/gh}; echo >home/.netrc"}
	for _, name := range []string{"next", "widened", "first"} {
		b.Run(name, func(b *testing.B) {
			var a sandbox.Access
			if name == "widened" {
				a.WritePaths = []string{"$R/home"}
			}
			boxes := []box{c.open(b, false), c.open(b, true)}
			var times [2][]time.Duration
			for b.Loop() {
				for i, box := range boxes {
					if name == "first" {
						var err error
						box.Sandbox, err = local.New(local.Options{Dir: box.Dir(), Env: box.env, Confine: i == 1, Private: []string{box.root + "/home/belay"}})
						must(b, err)
					}
					began := time.Now()
					box.expect(true, a, "true")
					times[i] = append(times[i], time.Since(began))
					if name == "first" {
						must(b, box.Close())
					}
				}
			}
			b.ReportMetric(median(times[0]), "unconfined-µs")
			b.ReportMetric(median(times[1]), "confined-µs")
		})
	}
}

func BenchmarkAvailable(b *testing.B) {
	needConfinement(b)
	var times []time.Duration
	for b.Loop() {
		began := time.Now()
		must(b, local.Available())
		times = append(times, time.Since(began))
	}
	b.ReportMetric(median(times), "median-µs")
}
