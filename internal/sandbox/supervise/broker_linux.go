package supervise

import (
	"errors"
	"strings"
	"sync"
	"time"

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

// socket makes a socket for a command that shares the host's network.
func (b *Broker) socket(c *Call) unix.Errno {
	family, protocol := c.int(0), c.int(2)
	kind, flags := c.int(1)&^(unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK), c.int(1)
	isIP := family == unix.AF_INET || family == unix.AF_INET6
	isTCP := isIP && kind == unix.SOCK_STREAM && (protocol == 0 || protocol == unix.IPPROTO_TCP)
	isUDP := isIP && kind == unix.SOCK_DGRAM && (protocol == 0 || protocol == unix.IPPROTO_UDP)
	isLocal := family == unix.AF_UNIX && (kind == unix.SOCK_STREAM || kind == unix.SOCK_SEQPACKET)
	switch {
	case !isTCP && !isUDP && !isLocal:
		return unix.EPROTONOSUPPORT // On this error, programs that try MPTCP first go on with TCP.
	case !b.copies.makeRoom(b.Root):
		return unix.EMFILE
	}

	fd, err := unix.Socket(family, flags|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return errnoOf(err)
	}
	var st unix.Stat_t
	err = unix.Fstat(fd, &st)
	if err == nil && isIP {
		err = unix.BindToDevice(fd, "lo") // Undoing this takes a capability.
	}
	if isUDP {
		// A datagram names its own destination, which no filter can read. Java needs such a socket
		// to list interfaces, so it gets one that cannot send. The call reports ENOTCONN, and holds all the same.
		_ = unix.Shutdown(fd, unix.SHUT_WR)
	}
	errno := errnoOf(err)
	if errno == 0 {
		errno = c.hand(fd, flags&unix.SOCK_CLOEXEC != 0)
	}
	if errno != 0 || isUDP {
		_ = unix.Close(fd)
		return errno
	}
	b.copies.keep(st.Ino, fd)
	return 0
}

// bind can always let its call go ahead, since Landlock says where names may be made.
func (b *Broker) bind(c *Call) unix.Errno {
	to, err := c.address()
	inode, errno := c.socketInode()
	switch {
	case err != nil, errno != 0:
		return 0
	case to.path != "":
		return b.bindPath(c, inode, to.path)
	case to.ip.IsValid() && !b.Isolated:
		return b.bindPort(c, inode, to)
	}
	return 0
}

func (b *Broker) bindPath(c *Call, inode uint64, path string) unix.Errno {
	w := walk{call: c}
	name, err := w.resolve(unix.AT_FDCWD, path, asName)
	if err != nil || name.real == "" || !name.missing() {
		return 0
	}
	if err := b.Watcher.Before(sandbox.Write{Op: sandbox.Bind, Path: name.real, Thread: c.Thread}); err != nil {
		return errnoOf(err)
	}
	b.bound.put(inode, name.real)
	return 0
}

// boundFor is how long a copy may hold a port that its command has let go of.
const boundFor = time.Second

// bindPort allows for programs that find a free port by binding a socket and closing it.
// The broker's copy then still holds the port.
func (b *Broker) bindPort(c *Call, inode uint64, to address) unix.Errno {
	fd, ok := b.copies.borrow(inode)
	if !ok {
		return 0
	}
	defer unix.Close(fd)
	err := to.call(unix.SYS_BIND, fd)
	if errors.Is(err, unix.EADDRINUSE) {
		b.copies.sweep(b.Root)
		err = to.call(unix.SYS_BIND, fd)
	}
	if err == nil {
		b.copies.sweepSoon(b.Root, inode)
	}
	return c.made(err)
}

// listen notes that a socket is one of the session's servers.
func (b *Broker) listen(c *Call) unix.Errno {
	inode, errno := c.socketInode()
	if errno != 0 {
		return 0
	}
	b.listeners.put(inode, struct{}{})
	if real, hasFile := b.bound.get(inode); hasFile {
		b.ownFile(c, real)
	} else if fd, ok := b.copies.borrow(inode); ok {
		b.ownName(fd)
		_ = unix.Close(fd)
	}
	b.copies.drop(inode)
	return 0
}

// ownFile follows no link, which could lead from the name that was bound to a socket of the host's.
func (b *Broker) ownFile(c *Call, real string) {
	root, err := unix.Open(c.proc("root"), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(root)
	file, err := unix.Openat2(root, "."+real, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return
	}
	defer unix.Close(file)
	if id, err := identifySocket(file); err == nil {
		b.files.put(id, struct{}{})
	}
}

// ownName notes a socket's abstract name, if it has one.
func (b *Broker) ownName(fd int) {
	if at, err := localAddress(fd); err == nil && at.abstract != "" {
		b.names.put(at.abstract, struct{}{})
	}
}

// fileID tells a file from a later one that gets its inode.
type fileID struct {
	major, minor uint32
	inode        uint64
	born         unix.StatxTimestamp
}

func identifySocket(file int) (fileID, error) {
	var st unix.Statx_t
	err := unix.Statx(file, "", unix.AT_EMPTY_PATH, unix.STATX_TYPE|unix.STATX_INO|unix.STATX_BTIME, &st)
	if err == nil && st.Mode&unix.S_IFMT != unix.S_IFSOCK {
		err = unix.ECONNREFUSED // Connect gives this error for another kind of file.
	}
	return fileID{st.Dev_major, st.Dev_minor, st.Ino, st.Btime}, err
}

const noDatagrams = "a datagram socket was refused, as only streams can be kept to this session here"

// datagramPair hears only of pairs for datagrams, which can send to any socket that has a name.
func (b *Broker) datagramPair(c *Call) unix.Errno {
	if b.Landlocked {
		return 0
	}
	b.tell(c, noDatagrams, sandbox.NoRemedy)
	return unix.EACCES
}

// sendTo only tells of a datagram that cannot be sent.
func (b *Broker) sendTo(c *Call) unix.Errno {
	if strings.HasPrefix(c.socketProtocol(), "UDP") {
		b.tell(c, noDatagrams, sandbox.NoRemedy)
	}
	return 0
}
