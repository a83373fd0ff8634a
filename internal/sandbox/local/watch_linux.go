package local

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/procfs"
	"github.com/belay/belay/internal/sandbox/supervise"
)

// supervisor is belay's side of watching. It outlasts each helper, so that closing the
// sandbox also waits for the writes that a dead helper's commands began.
type supervisor = supervise.Supervisor

func newSupervisor() (*supervisor, error) { return supervise.New(), nil }

// takeListener serves the listener that came with a reply.
func (l *link) takeListener(kind listenerKind) error {
	fd, err := l.wire.takeFD()
	if err != nil {
		return err
	}
	if kind == probeListener {
		l.box.supervisor.Serve(fd, supervise.AnswerProbe, nil)
		return nil
	}
	truncates := l.cfg.Confine && !l.cfg.Isolated && l.cfg.landlock() < landlockTruncate
	l.box.supervisor.Serve(fd, supervise.Writes(guard{link: l, watcher: l.box.watcher}, truncates), l.broker)
	return nil
}

// maxOrigins bounds the memory that a command can take by starting sessions.
const maxOrigins = 1024

// processOf gives the command that a thread comes from. If the command is not known,
// it gives a process that has no call and no access.
func (l *link) processOf(thread int) *process {
	session, err := unix.Getsid(thread)
	if err != nil {
		return l.stray()
	}
	l.mu.Lock()
	p := l.origins[session]
	l.mu.Unlock()
	if p != nil {
		return p
	}

	p, known := l.findProcess(thread)
	if known {
		l.mu.Lock()
		defer l.mu.Unlock()
		if len(l.origins) >= maxOrigins {
			clear(l.origins)
		}
		l.origins[session] = p
	}
	return p
}

func (l *link) stray() *process { return &process{link: l} }

// findProcess goes by the thread's session, or by its environment if it has left its command's.
// It reports false if the thread has ended, and so says nothing of the rest of its session.
func (l *link) findProcess(thread int) (p *process, known bool) {
	depth := 0
	if l.cfg.Isolated {
		depth = 1
	}
	sessions := procfs.IDs(thread, "NSsid")
	if len(sessions) <= depth {
		return l.stray(), false
	}
	l.mu.Lock()
	processes := slices.Collect(maps.Values(l.processes))
	l.mu.Unlock()
	for _, p := range processes {
		<-p.spawned // A shell can write before the helper has told its PID.
		if p.shell == sessions[depth] {
			return p, true
		}
	}
	environ, _ := readEnviron(thread)
	entries := strings.Split(string(environ), "\x00")
	for _, p := range processes {
		if slices.Contains(entries, mark(p.id)) {
			return p, true
		}
	}
	return l.stray(), true
}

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
