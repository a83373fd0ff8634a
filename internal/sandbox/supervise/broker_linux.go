package supervise

import (
	"sync"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// Broker keeps the commands of one session to their own sockets and processes.
// Its exported fields must not change once it is in use.
type Broker struct {
	// Root is the process from which all of the session's processes descend.
	Root int

	// Isolated says that commands have network and PID namespaces of their own.
	Isolated bool

	// Landlocked says that the kernel also keeps isolated commands from the host's Unix sockets,
	// so that a connect can safely go ahead.
	Landlocked bool

	// Watcher rules on the name that a Unix socket is to get.
	Watcher sandbox.Watcher

	// HostPort reports whether a thread's command was allowed a port of the host's loopback.
	HostPort func(thread, port int) bool

	// Refused hears of each call that is refused.
	Refused func(thread int, kind Refusal, target string)

	copies copies

	mu        sync.Mutex
	bound     recent[uint64, string]   // bound has, by a Unix socket's inode, the real path that the socket was bound to.
	listeners recent[uint64, struct{}] // listeners has the inodes of the session's TCP listeners.
	files     recent[fileID, struct{}] // files has the files of the session's Unix listeners.
	names     recent[string, struct{}] // names has the abstract names of the session's Unix listeners.
}

// Refusal is a kind of thing that a [Broker] refuses.
type Refusal int

// These are the kinds of refusal.
const (
	RemoteAddress Refusal = iota // The target is an address of another machine.
	NameLookup                   // The target is the address of a DNS server.
	Datagram                     // There is no target.
	HostPort                     // The target is a port on which the host listens.
	HostSocket                   // The target is a Unix socket's path or name.
	Outsider                     // The target is a process ID.
)

func (b *Broker) handle(c *Call) unix.Errno {
	switch c.sys {
	case sysSocket:
		return b.socket(c)
	case sysBind:
		return b.bind(c)
	case sysListen:
		return b.listen(c)
	case sysConnect:
		return b.connect(c)
	case sysSocketpair:
		return b.datagramPair(c)
	case sysSendto:
		return b.sendTo(c)
	}
	return b.actOnProcess(c)
}

// OwnListener lets commands connect to a TCP listener that belay has made for them.
func (b *Broker) OwnListener(fd int) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.listeners.put(st.Ino, struct{}{})
	return nil
}

// Close lets go of the sockets that commands made and never used.
func (b *Broker) Close() { b.copies.close() }

// recent is a map that forgets the keys that have gone longest unused, so that a command cannot make it grow without end.
type recent[K comparable, V any] struct{ newer, older map[K]V }

const maxRecent = 1 << 14

func (r *recent[K, V]) put(key K, value V) {
	if r.newer == nil || len(r.newer) >= maxRecent {
		r.older, r.newer = r.newer, map[K]V{}
	}
	r.newer[key] = value
}

func (r *recent[K, V]) get(key K) (value V, ok bool) {
	if value, ok = r.newer[key]; ok {
		return value, true
	}
	if value, ok = r.older[key]; ok {
		r.put(key, value)
	}
	return value, ok
}

func (r *recent[K, V]) has(key K) bool {
	_, ok := r.get(key)
	return ok
}
