package local

import (
	"slices"
	"strconv"
	"strings"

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
		Refused: func(thread int, kind supervise.Refusal, target string) {
			if kind != supervise.HostSocket || !isSystemService(target) {
				l.processOf(thread).refuse(brokerRefusal(kind, target))
			}
		},
	}
}

// ownListener lets commands connect to a TCP listener that belay has made for them.
func (l *link) ownListener(fd int) error {
	if l.broker == nil {
		return nil
	}
	return l.broker.OwnListener(fd)
}

func (l *link) closeBroker() {
	if l.broker != nil {
		l.broker.Close()
	}
}

// isSystemService reports whether the C library tries a socket for every program, and does without it.
func isSystemService(path string) bool {
	return sandbox.Within(path, []string{"/run/systemd", "/var/lib/sss", "/dev/log"})
}

func brokerRefusal(kind supervise.Refusal, target string) sandbox.Refusal {
	const useProxy = "Only programs that use HTTP_PROXY or HTTPS_PROXY reach other machines"
	switch kind {
	case supervise.RemoteAddress:
		return sandbox.Refusal{What: "a direct connection to " + target + " was refused", Remedy: useProxy}
	case supervise.NameLookup:
		return sandbox.Refusal{What: "a DNS lookup was refused", Remedy: useProxy}
	case supervise.Datagram:
		return sandbox.Refusal{What: "a datagram socket was refused, as only streams can be kept to this session here", Remedy: noRemedy}
	case supervise.HostPort:
		port, _ := strconv.Atoi(target)
		return sandbox.Refusal{What: "the server on port " + target + " is the user's, and a connection to it was refused", Remedy: askWith("host_ports", port)}
	case supervise.HostSocket:
		return sandbox.Refusal{What: "a connection to the socket " + strings.ToValidUTF8(target, "?") + " was refused, as this session did not make it", Remedy: noRemedy}
	}
	return sandbox.Refusal{What: "process " + target + " is not this session's, and cannot be signalled or changed", Remedy: noRemedy}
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
