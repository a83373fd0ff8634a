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
	Refused func(thread int, r sandbox.Refusal)

	copies copies

	bound     recent[uint64, string]   // bound has, by a Unix socket's inode, the real path that the socket was bound to.
	listeners recent[uint64, struct{}] // listeners has the inodes of the session's TCP listeners.
	files     recent[fileID, struct{}] // files has the files of the session's Unix listeners.
	names     recent[string, struct{}] // names has the abstract names of the session's Unix listeners.
}

func (b *Broker) tell(c *Call, what, remedy string) {
	b.Refused(c.Thread, sandbox.Refusal{What: what, Remedy: remedy})
}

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

// OwnListener lets commands connect to a TCP listener that belay has made for them. A nil broker lets them already.
func (b *Broker) OwnListener(fd int) error {
	if b == nil {
		return nil
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	b.listeners.put(st.Ino, struct{}{})
	return nil
}

// Close lets go of the sockets that commands made and never used. The broker may be nil.
func (b *Broker) Close() {
	if b != nil {
		b.copies.close()
	}
}

// recent is a map that forgets the keys that have gone longest unused, so that a command cannot make it grow without end.
// It is safe for concurrent use.
type recent[K comparable, V any] struct {
	mu           sync.Mutex
	newer, older map[K]V
}

const maxRecent = 1 << 14

func (r *recent[K, V]) put(key K, value V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.store(key, value)
}

func (r *recent[K, V]) store(key K, value V) {
	if r.newer == nil || len(r.newer) >= maxRecent {
		r.older, r.newer = r.newer, map[K]V{}
	}
	r.newer[key] = value
}

func (r *recent[K, V]) get(key K) (value V, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if value, ok = r.newer[key]; ok {
		return value, true
	}
	if value, ok = r.older[key]; ok {
		r.store(key, value)
	}
	return value, ok
}

func (r *recent[K, V]) has(key K) bool {
	_, ok := r.get(key)
	return ok
}
