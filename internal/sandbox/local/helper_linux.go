package local

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/supervise"
)

const (
	adoptsOrphans  = true // The helper is PID 1 or a subreaper.
	descriptorsDir = "/proc/self/fd"
	fionread       = unix.TIOCINQ
)

// executable is this very binary, even if an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

// namespaces asks for a PID and a mount namespace, and to confine commands for
// a network and an IPC namespace too. Without root's privileges that takes a
// user namespace, in which the user keeps their IDs.
func namespaces(confine bool) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS}
	needed := []uintptr{unix.CAP_SYS_ADMIN}
	if confine {
		attr.Cloneflags |= unix.CLONE_NEWNET | unix.CLONE_NEWIPC
		needed = append(needed, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_SYS_CHROOT, unix.CAP_DAC_OVERRIDE)
	}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 || confine && !hasCapabilities(needed) {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = needed // Exec would otherwise take the capabilities away.
	}
	return attr
}

func hasCapabilities(needed []uintptr) bool {
	var held [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0])
	return err == nil && !slices.ContainsFunc(needed, func(c uintptr) bool { return held[c/32].Effective&(1<<(c%32)) == 0 })
}

// prepareOS must run on the thread that spawns commands.
func prepareOS(cfg setup) error {
	_ = os.WriteFile("/proc/self/comm", []byte(helperName), 0) // Without a name, ps shows "exe".
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil); err != nil {
		return fmt.Errorf("unblock signals: %w", err)
	}
	if !cfg.Isolated {
		return os.NewSyscallError("become a subreaper", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	}
	return mountOwnView()
}

// shedPrivileges gives up, on the thread that spawns commands, what the helper got from its user namespace.
func shedPrivileges(cfg setup) error {
	if !cfg.Isolated || os.Geteuid() == 0 || cfg.Confine { // A view drops privileges on a thread of its own.
		return nil
	}
	return dropCapabilities(0)
}

// mountOwnView gives commands a /proc whose PIDs are those of their namespace.
func mountOwnView() error {
	if os.Getpid() != 1 {
		return errors.New("not in a namespace of its own")
	}
	// Mounts made outside still come in, and none made here goes out.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("detach mounts: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	return nil
}

// dropCapabilities leaves commands only the capabilities in a mask. The helper's other threads keep
// theirs, so it also forbids commands to trace it.
func dropCapabilities(kept uint32) error {
	sets := [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	return os.NewSyscallError("forbid tracing", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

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
