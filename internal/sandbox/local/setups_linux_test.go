package local_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	setupVar  = "BELAY_TEST_SETUP"  // names the setup that this run of the suite is in
	parentVar = "BELAY_TEST_PARENT" // holds a script for actAsParent
)

// refusals are the system calls that each setup fails, as a container, a
// security module or an old kernel does.
var refusals = map[string][]uint32{
	"plain":       nil,
	"no landlock": {unix.SYS_LANDLOCK_CREATE_RULESET},
	"no openat2":  {unix.SYS_OPENAT2},
	"container":   {unix.SYS_MOUNT, unix.SYS_PIDFD_GETFD},
	"no tmpfile":  {unix.SYS_LINKAT},
}

func TestMain(m *testing.M) {
	if script := os.Getenv(parentVar); script != "" {
		actAsParent(script)
	}
	if len(os.Args) > 1 && os.Getenv(toolVar) != "" {
		actAsTool(os.Args[1], os.Args[2:])
	}
	if calls := refusals[os.Getenv(setupVar)]; calls != nil {
		if err := refuse(calls); err != nil {
			fmt.Println("seccomp:", err)
			os.Exit(1)
		}
	}
	os.Exit(m.Run())
}

// refuse makes system calls fail with EPERM in this process and its descendants.
func refuse(calls []uint32) error {
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for _, call := range calls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: call, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC,
		uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}

// TestOtherSetups runs this suite again where the fallbacks are needed, and as
// a user without privileges.
func TestOtherSetups(t *testing.T) {
	if os.Getenv(setupVar) != "" {
		t.Skip("already in one")
	}
	t.Parallel()
	self := copyForAnyUser(t)
	// The first run has covered namespaces, so under -short another user repeats only what a user's rights can change.
	// A container repeats that and the tests of Landlock and the broker, which are what confine commands there.
	asAnotherUser, inAContainer := ".", "."
	if testing.Short() {
		asAnotherUser = "TestSuite|TestOpen|TestWrite|TestFailedWrite|Privileges|Namespaces|TestCredentialsAndPrivate|TestLockingAFolder|TestAnUntraceable|TestAFutileWrite|TestWatchReports"
		inAContainer = asAnotherUser + "|" + testsIn(t, "broker_linux_test.go", "confine_linux_test.go", "confine_files_linux_test.go")
	}
	for _, c := range []struct {
		setup, tests string
		uid          uint32 // 0 for the current user
	}{
		{"no tmpfile", "TestWrite(Creates|Keeps)|Torn", 0},
		{"no landlock", "NeverFallsBack", 0},
		{"plain", asAnotherUser, 4242},
		{"container", inAContainer, 4242},
		{"no openat2", "TestOpen|TestWrite(Creates|Keeps|Refuses|Follows)|TestResolve", 0},
	} {
		t.Run(fmt.Sprint(c.setup, " uid ", c.uid), func(t *testing.T) {
			t.Parallel()
			cmd := exec.CommandContext(t.Context(), self, "-test.timeout=10m", "-test.parallel=8", "-test.run="+c.tests)
			cmd.Dir, cmd.Env = "/", []string{"PATH=" + os.Getenv("PATH"), "CI=" + os.Getenv("CI"), setupVar + "=" + c.setup}
			if c.uid != 0 {
				if os.Geteuid() != 0 {
					t.Skip("only root can change user")
				}
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: c.uid, Gid: c.uid}}
			}
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}

// testsIn gives a pattern for the tests in some of this package's files.
func testsIn(t *testing.T, files ...string) string {
	var names []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		must(t, err)
		for _, match := range regexp.MustCompile(`(?m)^func (Test\w+)`).FindAllSubmatch(source, -1) {
			names = append(names, string(match[1]))
		}
	}
	return strings.Join(names, "|")
}

// copyForAnyUser gives a path to this program by which its commands can run it too, as git's ssh and Go's cache do.
func copyForAnyUser(t *testing.T) string {
	dir, err := os.MkdirTemp("/var/tmp", "belay")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	must(t, exec.Command("cp", fmt.Sprintf("/proc/%d/exe", os.Getpid()), dir+"/local.test").Run())
	return dir + "/local.test"
}
