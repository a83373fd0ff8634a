package local

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/supervise"
)

// broker keeps a helper's confined commands to their own sockets and processes.
type broker = supervise.Broker

// brokersSockets reports whether belay can rule on the sockets of a helper that it supervises.
func brokersSockets(cfg setup) bool {
	return cfg.Confine && (!cfg.Isolated || cfg.landlock() >= landlockSockets || supervise.CanTakeSockets())
}

// landlock gives the ABI that commands are held to, or 0 if there is none.
func (cfg setup) landlock() int {
	abi, _ := landlockABI()
	if cfg.MaxLandlock != 0 {
		return min(abi, cfg.MaxLandlock)
	}
	return abi
}

// newBroker gives nil if the helper traps no sockets.
func newBroker(l *link, cfg setup) *broker {
	if !cfg.Sockets {
		return nil
	}
	return &broker{
		Root:       l.helper.Pid,
		Isolated:   cfg.Isolated,
		Landlocked: cfg.Isolated && cfg.landlock() >= landlockSockets,
		Watcher:    guard{link: l},
		HostPort:   func(thread, port int) bool { return slices.Contains(l.processOf(thread).access.HostPorts, port) },
		Refused:    func(thread int, r sandbox.Refusal) { l.processOf(thread).Refuse(r) },
	}
}

// tiedToLoopback reports whether this process is given sockets that can use no other interface.
func tiedToLoopback() bool {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer closeFD(fd)
	device, _ := unix.GetsockoptString(fd, unix.SOL_SOCKET, unix.SO_BINDTODEVICE)
	return device == "lo" && unix.BindToDevice(fd, "") != nil
}
