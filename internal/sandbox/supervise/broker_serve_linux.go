package supervise

import (
	"errors"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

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
