package local

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/supervise"
)

// Available reports why commands cannot be confined here and what to do about
// it, or nil if they can, with namespaces or without.
func Available() error {
	if _, err := auditArch(); err != nil {
		return err
	}
	if _, err := landlockABI(); err != nil {
		return err
	}
	action := uint32(unix.SECCOMP_RET_ERRNO)
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_GET_ACTION_AVAIL, 0, uintptr(unsafe.Pointer(&action))); errno != 0 {
		return fmt.Errorf("no seccomp filters (%w); use a kernel built with CONFIG_SECCOMP_FILTER", errno)
	}
	if HasNamespaces() {
		return nil
	}
	if err := supervise.CanBroker(); err != nil {
		return fmt.Errorf("%w; and without namespaces, %w", whyNoNamespaces(), err)
	}
	return nil
}

// HasNamespaces reports whether confined commands get namespaces of their own here, and so mounts.
func HasNamespaces() bool { return whyNoNamespaces() == nil }

// whyNoNamespaces tries what systems refuse, once in a process, in a child that makes a few system calls and runs no program.
var whyNoNamespaces = sync.OnceValue(func() error {
	flags := namespaces(true).Cloneflags
	if step, err := rehearse(flags, rehearsal(flags)); err != nil {
		return fmt.Errorf("cannot %s (%w); %s", step, err, advice(step, flags))
	}
	return nil
})

const (
	stepClone = "create namespaces"
	stepProc  = "mount /proc"
)

func advice(step string, flags uintptr) string {
	is := func(setting, value string) bool {
		data, _ := os.ReadFile("/proc/sys/" + setting)
		return flags&unix.CLONE_NEWUSER != 0 && strings.TrimSpace(string(data)) == value
	}
	switch {
	case step == stepProc:
		return "a container masks parts of it: run that with --security-opt systempaths=unconfined"
	case is("user/max_user_namespaces", "0"):
		return "raise the sysctl user.max_user_namespaces"
	case is("kernel/unprivileged_userns_clone", "0"):
		return "set the sysctl kernel.unprivileged_userns_clone to 1"
	case is("kernel/apparmor_restrict_unprivileged_userns", "1"):
		return `AppArmor limits user namespaces: give belay a profile with the rule "userns,"`
	}
	return "a seccomp filter or a security module forbids it: in a container, use a profile that allows namespaces and mounts"
}

// trial is a system call, made ready before the fork.
type trial struct {
	step   string
	number uintptr
	args   [5]uintptr
	chain  bool  // chain says that the first argument is the result of the call before.
	memory []any // memory keeps alive what args point to.
}

func newTrial(step string, number uintptr, args ...any) trial {
	t := trial{step: step, number: number}
	for i, arg := range args {
		switch arg := arg.(type) {
		case nil:
			t.chain = true
		case int:
			t.args[i] = uintptr(arg)
		case string:
			data := append([]byte(arg), 0)
			t.args[i] = uintptr(unsafe.Pointer(&data[0]))
			t.memory = append(t.memory, data)
		}
	}
	return t
}

// rehearsal has one of each kind of call that the helper needs a privilege for.
func rehearsal(flags uintptr) []trial {
	var trials []trial
	if flags&unix.CLONE_NEWUSER != 0 {
		const step = "map the user into a namespace"
		ids := fmt.Sprintf("%d %[1]d 1", os.Geteuid())
		trials = append(trials,
			newTrial(step, unix.SYS_OPENAT, unix.AT_FDCWD, "/proc/self/uid_map", unix.O_WRONLY),
			newTrial(step, unix.SYS_WRITE, nil, ids, len(ids)))
	}
	attr, _ := binary.Append(nil, binary.NativeEndian, unix.MountAttr{Attr_set: frozen})
	const step = "make mounts"
	return append(trials,
		newTrial(step, unix.SYS_MOUNT, "", "/", "", unix.MS_REC|unix.MS_PRIVATE), // This comes first, so that no mount gets out.
		newTrial(stepProc, unix.SYS_MOUNT, "proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC),
		newTrial(step, unix.SYS_FSOPEN, "tmpfs", 0),
		newTrial(step, unix.SYS_MOUNT_SETATTR, unix.AT_FDCWD, "/", 0, string(attr), len(attr)))
}

// outcome is written by the child, in memory that it shares with its parent.
type outcome struct {
	passed int
	errno  syscall.Errno
}

// rehearse runs trials in new namespaces, up to the first that fails.
func rehearse(flags uintptr, trials []trial) (step string, err error) {
	page, err := unix.Mmap(-1, 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANON)
	if err != nil {
		return stepClone, err
	}
	defer func() { _ = unix.Munmap(page) }()
	result := (*outcome)(unsafe.Pointer(&page[0]))

	// The child has no runtime to handle a signal with.
	runtime.LockOSThread()
	var all, before unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	var pid uintptr
	if err = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err == nil {
		var errno syscall.Errno
		if pid, errno = forkAndTry(flags|unix.CLONE_VFORK, trials, result); errno != 0 {
			err = errno
		}
		_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	}
	runtime.UnlockOSThread()
	if err != nil {
		return stepClone, err
	}
	// CLONE_VFORK held this thread until the child began to exit. Tearing down
	// its namespaces takes as long again, and need not hold up start-up.
	go func() {
		for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
			_, err = unix.Wait4(int(pid), nil, unix.WALL, nil)
		}
	}()
	switch {
	case result.passed == len(trials):
		return "", nil
	case result.errno == 0:
		return trials[result.passed].step, errors.New("the attempt was killed")
	}
	return trials[result.passed].step, result.errno
}

// forkAndTry returns only in the parent. The child is one thread of a Go
// program, so it must not allocate, grow its stack or write a pointer.
//
//go:nosplit
//go:norace
//go:noinline
func forkAndTry(flags uintptr, trials []trial, result *outcome) (uintptr, syscall.Errno) {
	last, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, flags, 0, 0, 0, 0, 0)
	if errno != 0 || last != 0 {
		return last, errno
	}
	for i := range trials {
		t := &trials[i]
		if t.chain {
			t.args[0] = last
		}
		last, _, result.errno = syscall.RawSyscall6(t.number, t.args[0], t.args[1], t.args[2], t.args[3], t.args[4], 0)
		if result.errno != 0 {
			break
		}
		result.passed++
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
}

// mechanisms names what confines commands here.
func mechanisms() string {
	var system unix.Utsname
	_ = unix.Uname(&system)
	abi, _ := landlockABI()
	kernel := fmt.Sprintf("Linux %s: Landlock ABI %d, seccomp", unix.ByteSliceToString(system.Release[:]), abi)
	if err := whyNoNamespaces(); err != nil {
		return kernel + ", and belay's supervisor. There are no namespaces, as belay " + err.Error()
	}
	spaces := "PID, mount, network and IPC"
	if namespaces(true).Cloneflags&unix.CLONE_NEWUSER != 0 {
		spaces = "user, " + spaces
	}
	return kernel + ", and " + spaces + " namespaces"
}
