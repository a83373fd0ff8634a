package supervise

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/bpf"
)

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
