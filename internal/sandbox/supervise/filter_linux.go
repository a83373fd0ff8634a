package supervise

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/bpf"
)

// restartBeforeRecv is SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV. With it the kernel restarts
// a call that a signal interrupts before it is received, and the [tracer] is not needed.
const restartBeforeRecv = 1 << 6

// An open changes nothing unless it has one of writeFlags.
const writeFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

// Traps says which calls a filter holds besides writes.
type Traps struct {
	// Sockets are bind, listen, connect and pairs for datagrams, for a [Broker].
	Sockets bool

	// Host are the calls that reach the host where there are no namespaces:
	// those that make sockets, act on other processes, or change times and owners.
	Host bool

	// Reads are all other opens.
	Reads bool
}

// Install traps the writes of the calling thread and of all that it starts, and returns the
// listener. The thread needs CAP_SYS_ADMIN or no_new_privs. Its next write waits for a [Supervisor].
func Install(traps Traps) (listener int, err error) {
	return install(func(traced bool) bpf.Code { return filter(traps, traced) })
}

func install(filter func(traced bool) bpf.Code) (listener int, err error) {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return -1, fmt.Errorf("there is no filter for %s, only for amd64 and arm64", runtime.GOARCH)
	}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	listener, err = bpf.Apply(filter(false), flags|restartBeforeRecv)
	if errors.Is(err, unix.EINVAL) {
		listener, err = bpf.Apply(filter(true), flags)
	}
	switch {
	case errors.Is(err, unix.EBUSY):
		return -1, errors.New("another program already supervises system calls here, as an outer belay or WSL's mirrored networking does")
	case errors.Is(err, unix.EINVAL):
		return -1, errors.New("the kernel lacks the seccomp notifications of Linux 5.19")
	case err != nil:
		return -1, fmt.Errorf("the system refuses a seccomp filter: %w", err)
	}
	return listener, nil
}

func notify() bpf.Code { return bpf.Verdict(unix.SECCOMP_RET_USER_NOTIF) }

func filter(traps Traps, traced bool) bpf.Code {
	native, compat := abis()
	var forTracer bpf.Code
	if traced {
		forTracer = trapForTracer(native)
	}
	return slices.Concat(
		bpf.Load(bpf.Arch),
		bpf.Among(slices.Concat(trapWrites(compat, false), bpf.Allow()), compat.auditArch()),
		bpf.Unless(native.auditArch(), bpf.Fail(unix.ENOSYS)),
		trapWrites(native, traps.Reads), forTracer, trapForGuards(native, traps), bpf.Allow(),
	)
}

// trapWrites leaves the number of any other call loaded.
func trapWrites(a abi, readsToo bool) bpf.Code {
	ifWriting := func(flagsArg int) bpf.Code {
		if readsToo {
			return notify()
		}
		return slices.Concat(bpf.Load(bpf.Arg(flagsArg)), bpf.Branch(unix.BPF_JSET, writeFlags, notify()), bpf.Allow())
	}
	return slices.Concat(
		bpf.Load(bpf.Number),
		bpf.Without(bpf.X32Bit),
		bpf.Among(ifWriting(2), a.numbersOf(sysOpenat)...),
		bpf.Among(ifWriting(1), a.numbersOf(sysOpen)...),
		bpf.Among(notify(), a.numbersOf(sysOpenat2, sysCreat, sysTruncate, sysMkdir, sysChange, sysRename, sysLink, sysAttribute)...),
		// A ring writes with no system call to trap, and programs do without one. The number is the same in every ABI.
		bpf.Among(bpf.Fail(unix.ENOSYS), unix.SYS_IO_URING_SETUP),
	)
}

func trapForGuards(a abi, traps Traps) (code bpf.Code) {
	if traps.Sockets {
		ifDatagrams := slices.Concat(
			bpf.Load(bpf.Arg(1)), bpf.Without(unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK), bpf.Among(notify(), unix.SOCK_DGRAM), bpf.Allow())
		code = slices.Concat(
			bpf.Among(notify(), a.numbersOf(sysBind, sysListen, sysConnect)...),
			bpf.Among(ifDatagrams, a.numbersOf(sysSocketpair)...))
	}
	if !traps.Host {
		return code
	}
	unless := func(arg int, harmless uint32, calls ...sys) bpf.Code {
		return bpf.Among(slices.Concat(bpf.Load(bpf.Arg(arg)), bpf.Unless(harmless, notify()), bpf.Allow()), a.numbersOf(calls...)...)
	}
	const self, noAddress = 0, 0
	return slices.Concat(code,
		bpf.Among(notify(), a.numbersOf(sysRetouch, sysKill, sysSignal, sysSetpriority)...),
		unless(0, unix.AF_NETLINK, sysSocket),
		unless(5, noAddress, sysSendto),
		unless(2, uint32(unix.SIGURG), sysTgkill), // Go's programs send it all the time, and others ignore it.
		unless(0, self, sysTune),
		bpf.Among(slices.Concat(bpf.Load(bpf.Arg(1)), bpf.Among(notify(), unix.F_SETOWN), bpf.Allow()), a.numbersOf(sysFcntl)...),
	)
}

// trapForTracer traps the calls that tell the [tracer] when to seize a process and when to let it go.
func trapForTracer(a abi) bpf.Code {
	ifSetting := slices.Concat(
		bpf.Load(bpf.Arg(1)), bpf.Unless(0, notify()),
		bpf.Load(bpf.Arg(1)+4), bpf.Unless(0, notify()),
		bpf.Allow(),
	)
	sigaction := slices.Concat(bpf.Load(bpf.Arg(0)), bpf.Among(ifSetting, routineSignals()...), bpf.Allow())
	ptrace := slices.Concat(bpf.Load(bpf.Arg(0)), bpf.Among(notify(), unix.PTRACE_TRACEME, unix.PTRACE_ATTACH, unix.PTRACE_SEIZE), bpf.Allow())
	return slices.Concat(bpf.Among(sigaction, a.numbersOf(sysSigaction)...), bpf.Among(ptrace, a.numbersOf(sysPtrace)...))
}

// routineSignals lists the signals that come while a program is at work and means to go on.
// Each one listed adds a notification to the start of most programs.
func routineSignals() []uint32 {
	const glibcRealTime, muslRealTime = 34, 35 // Each is SIGRTMIN, the usual signal of a timer.
	return []uint32{
		uint32(unix.SIGCHLD), uint32(unix.SIGALRM), uint32(unix.SIGVTALRM), uint32(unix.SIGPROF), uint32(unix.SIGIO),
		uint32(unix.SIGUSR1), uint32(unix.SIGUSR2), glibcRealTime, muslRealTime,
	}
}

// probePath can never be made, so a probe that gets past the filter changes nothing.
const probePath = "/proc/belay-probe"

// These answers to a probe are errors that mkdir never gives.
const (
	probeSeen   = unix.EDOM
	probeUnseen = unix.ERANGE
)

// Probe attempts a write on a thread whose listener is served by [AnswerProbe], and reports
// why the supervisor could not see it.
func Probe() error {
	switch err := unix.Mkdir(probePath, 0); {
	case errors.Is(err, probeSeen):
		return nil
	case errors.Is(err, probeUnseen):
		return errors.New("belay may not read its commands' memory or their entries in /proc")
	default:
		return fmt.Errorf("a trial write was not reported: %w", err)
	}
}

// AnswerProbe is the [Handler] for [Probe].
func AnswerProbe(c *Call) unix.Errno {
	if write, err := decode(c); err != nil || write.Path != probePath {
		return probeUnseen
	}
	return probeSeen
}

// CanBroker reports why commands that have no namespaces could not be supervised here. It starts no process.
func CanBroker() error {
	if err := tryListener(); err != nil {
		return err
	}
	setting, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // There may be no Yama.
	if scope := strings.TrimSpace(string(setting)); scope == "3" || scope == "2" && os.Geteuid() != 0 {
		return errors.New("belay may not read its commands' memory; set the sysctl kernel.yama.ptrace_scope to 1")
	}
	if _, err := listenersOn(1); err != nil {
		return fmt.Errorf("the kernel does not list its TCP servers (%w); load the module tcp_diag", err)
	}
	return nil
}

// tryListener uses up a thread, as a filter cannot be taken off again.
func tryListener() error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if isFirst := unix.Gettid() == unix.Getpid(); isFirst { // The first thread never ends, and stands for the process.
			result <- tryListener()
			runtime.UnlockOSThread()
			return
		}
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			result <- fmt.Errorf("forbid new privileges: %w", err)
			return
		}
		listener, err := install(func(bool) bpf.Code { return bpf.Allow() })
		if err == nil {
			_ = unix.Close(listener)
		}
		result <- err
	}()
	return <-result
}
