package local

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/egress"
	"github.com/belay/belay/internal/sandbox/procfs"
	"github.com/belay/belay/internal/sandbox/toolchain"
)

const (
	helperName   = "belay-helper"
	relayFlag    = "--belay-ssh" // relayFlag makes this program stand in for git's ssh.
	helperSocket = 3             // helperSocket is the descriptor on which the helper finds belay.
)

func helperArgs() []string { return []string{helperName, "--spawn-commands"} }

// The helper is entered from init so that every program that links this
// package can be one, a library user's and a test binary included, with no
// call to remember in main. Go also keeps init on the first thread, which gives
// commands one parent thread to inherit their privileges and signal mask from.
func init() {
	if slices.Equal(os.Args, helperArgs()) {
		runHelper()
		syscall.Exit(0) // This skips the exit hooks of a program that never ran.
	}
	if len(os.Args) == 4 && os.Args[1] == toolchain.GoCacheFlag {
		syscall.Exit(serveGoCache(os.Args[2], os.Args[3]))
	}
	if len(os.Args) == 4 && os.Args[1] == probeFlag {
		syscall.Exit(runProbe(os.Args[2], os.Args[3]))
	}
	if len(os.Args) > 1 && os.Args[1] == relayFlag {
		syscall.Exit(egress.RelaySSH(os.Args[2:], os.Environ(), os.Stdin, os.Stdout, os.Stderr))
	}
}

func runHelper() {
	closeInherited()
	w, err := newWire(os.NewFile(helperSocket, "belay"))
	if err != nil {
		return
	}
	var cfg setup
	if w.receive(&cfg) != nil {
		return
	}
	h, err := prepareHelper(w, cfg)
	if err != nil {
		_ = w.send(reply{Err: err.Error()})
		return
	}
	if w.send(reply{Ready: h.ready}) == nil {
		h.serve()
	}
	h.jail.close()
}

// prepareHelper puts this process in the state that every command inherits.
func prepareHelper(w *wire, cfg setup) (*helper, error) {
	// Catching these keeps a stray kill from ending the helper. It also gives
	// commands the default action for them even if belay was started with them
	// ignored, as by nohup: exec resets a caught signal, not an ignored one.
	// Go catches the other signals by itself.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM,
		unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGCONT)
	if err := prepareOS(cfg); err != nil {
		return nil, err
	}
	c, err := newCensus()
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
	h := newHelper(w, cfg, c)
	if cfg.Confine {
		if h.jail, err = newJail(cfg); err != nil {
			return nil, err
		}
		h.ready = h.jail.describe()
		h.limiter.findTemp(h.jail)
	}
	if err := h.prepareWatch(); err != nil {
		h.jail.close()
		return nil, err
	}
	return h, shedPrivileges(cfg)
}

// closeInherited closes what belay was itself handed by its parent, such as a
// shell's lock file. Only those descriptors lack close-on-exec.
func closeInherited() {
	names, _ := procfs.Names(descriptorsDir)
	for _, name := range names {
		fd, err := strconv.Atoi(name)
		if err != nil || fd <= helperSocket {
			continue
		}
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			closeFD(fd)
		}
	}
}
