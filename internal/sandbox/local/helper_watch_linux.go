package local

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/supervise"
)

// prepareWatch arranges for commands to be watched, or notes why they cannot be.
// It runs on the thread that spawns unconfined commands, while that still has its capabilities.
func (h *helper) prepareWatch() error {
	if h.cfg.Watch == watchNever {
		return nil
	}
	if err := h.tryWatching(); err != nil {
		if h.cfg.Watch == watchAlways {
			return fmt.Errorf("commands cannot be watched: %w", err)
		}
		h.ready.Unwatched = err.Error()
		return nil
	}
	if h.cfg.Confine {
		h.jail.watch = func(traps supervise.Traps) error { return h.trap(commandListener, traps) }
		return nil
	}
	return h.trap(commandListener, supervise.Traps{})
}

// tryWatching uses up a thread, as neither a filter nor no_new_privs can be taken off again.
func (h *helper) tryWatching() error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := h.trap(probeListener, supervise.Traps{})
		if err == nil {
			err = supervise.Probe()
		}
		result <- err
	}()
	return <-result
}

// trap puts the filter on this thread, and gives its listener to belay. The helper keeps
// no copy, so that writes fail once belay has died.
func (h *helper) trap(kind listenerKind, traps supervise.Traps) error {
	if !hasCapabilities([]uintptr{unix.CAP_SYS_ADMIN}) {
		if err := forbidNewPrivileges(h.cfg); err != nil {
			return err
		}
	}
	listener, err := supervise.Install(traps)
	if err != nil {
		return err
	}
	defer closeFD(listener)
	return h.wire.send(reply{Listener: kind}, listener)
}

// forbidNewPrivileges sets no_new_privs, unless that would take sudo or the like away from commands that are not confined.
func forbidNewPrivileges(cfg setup) error {
	if set, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); set == 1 {
		return nil
	}
	if name := findElevator(cfg.Env); name != "" && !cfg.Confine && os.Geteuid() != 0 {
		return fmt.Errorf("without user namespaces, watching would stop %s from working", name)
	}
	return os.NewSyscallError("forbid new privileges", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

// findElevator names a setuid program that runs commands as root, if there is one.
func findElevator(env []string) string {
	onPath := []string{lookPath(env, "sudo"), lookPath(env, "doas"), lookPath(env, "pkexec")}
	// A wrapper on the PATH may call the real program, and a script may name it in full.
	for _, path := range append(onPath, "/usr/bin/sudo", "/usr/bin/doas") {
		if info, err := os.Stat(path); err == nil && info.Mode()&os.ModeSetuid != 0 {
			return info.Name()
		}
	}
	return ""
}
