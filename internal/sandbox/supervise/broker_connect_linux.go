package supervise

import (
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// nameServiceCache is the host's, and glibc tries it twice in most programs.
const nameServiceCache = "/var/run/nscd/socket"

// connect reads the address once, and connects a copy of the socket to it. Unless Landlock
// stands behind the broker, it never lets the call go ahead, as the address could change.
func (b *Broker) connect(c *Call) unix.Errno {
	to, err := c.address()
	if err != nil {
		return b.refuse(errnoOf(err))
	}
	switch {
	case !b.Isolated && b.isConnected(c):
		return unix.EISCONN // Some programs connect a second time to learn how the first went.
	case to.path == nameServiceCache:
		return unix.ENOENT
	case to.path != "":
		return b.connectFile(c, to.path)
	case to.ip.IsValid():
		if errno := b.checkIP(c, to.ip); errno != 0 {
			return errno
		}
	case to.abstract != "" && !b.Isolated:
		b.mu.Lock()
		isOwn := b.names.has(to.abstract)
		b.mu.Unlock()
		if !isOwn {
			b.Refused(c.Thread, HostSocket, to.abstract)
			return unix.ECONNREFUSED
		}
	case to.family != unix.AF_UNIX && to.family != unix.AF_UNSPEC && !to.isKernel():
		return b.refuse(unix.EAFNOSUPPORT)
	}
	if b.Landlocked {
		return 0
	}
	return b.dial(c, to)
}

// isConnected reports whether the broker has let go of a socket that it made.
func (b *Broker) isConnected(c *Call) bool {
	inode, errno := c.socketInode()
	if errno != 0 || b.copies.has(inode) {
		return false
	}
	protocol := c.socketProtocol()
	return strings.HasPrefix(protocol, "TCP") || strings.HasPrefix(protocol, "UNIX")
}

// refuse leaves the last word to the kernel where that is safe, since it knows the exact error.
func (b *Broker) refuse(errno unix.Errno) unix.Errno {
	if b.Landlocked {
		return 0
	}
	return errno
}

// checkIP gives the error for an address that is not the session's. In a network namespace it only reports the refusal.
func (b *Broker) checkIP(c *Call, to netip.AddrPort) unix.Errno {
	const dnsPort = 53
	host, port := to.Addr().Unmap(), int(to.Port())
	isLocal := host.IsLoopback() || host.IsUnspecified()
	var errno unix.Errno
	switch isDatagram := strings.HasPrefix(c.socketProtocol(), "UDP"); {
	case isDatagram:
		// Programs also connect such a socket only to learn their own address, and then send nothing.
		if port == dnsPort {
			b.Refused(c.Thread, NameLookup, host.String())
		}
		errno = unix.ENETUNREACH
	case !isLocal:
		b.Refused(c.Thread, RemoteAddress, netip.AddrPortFrom(host, to.Port()).String())
		errno = unix.ENETUNREACH
	case !b.HostPort(c.Thread, port):
		errno = b.checkPort(c, port)
	}
	if b.Isolated {
		return 0
	}
	return errno
}

// checkPort lets a command connect only if every listener on the port is the session's.
func (b *Broker) checkPort(c *Call, port int) unix.Errno {
	inodes, err := listenersOn(port)
	if err != nil {
		return unix.EACCES
	}
	b.mu.Lock()
	hasStranger := slices.ContainsFunc(inodes, func(inode uint64) bool { return !b.listeners.has(inode) })
	b.mu.Unlock()
	meantHostsServer := hasStranger && (!b.Isolated || !listensInside(c, port))
	if meantHostsServer {
		b.Refused(c.Thread, HostPort, strconv.Itoa(port))
	}
	if hasStranger || len(inodes) == 0 {
		return unix.ECONNREFUSED
	}
	return 0
}

// connectFile connects through the very file that it has checked, whatever becomes of its name.
func (b *Broker) connectFile(c *Call, path string) unix.Errno {
	w := walk{call: c}
	name, err := w.resolve(unix.AT_FDCWD, path, asTarget)
	if err != nil {
		return b.refuse(unix.ENOENT)
	}
	file, err := unix.Open(name.via, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return b.refuse(errnoOf(err))
	}
	defer unix.Close(file)
	id, err := identifySocket(file)
	if err != nil {
		return b.refuse(errnoOf(err))
	}

	b.mu.Lock()
	isOwn := b.files.has(id)
	b.mu.Unlock()
	if !isOwn {
		if c.socketProtocol() == "UNIX-STREAM" { // A socket for datagrams never listens, and may be the session's.
			b.Refused(c.Thread, HostSocket, name.real)
		}
		return b.refuse(unix.EACCES)
	}
	return b.dial(c, unixAddress("/proc/self/fd/"+strconv.Itoa(file)))
}

func (b *Broker) dial(c *Call, to address) unix.Errno {
	if b.Isolated {
		fd, err := takeSocket(c)
		if err != nil {
			return b.refuse(errnoOf(err))
		}
		defer unix.Close(fd)
		return c.made(to.call(unix.SYS_CONNECT, fd))
	}

	inode, errno := c.socketInode()
	if errno != 0 {
		return errno
	}
	fd, ok := b.copies.borrow(inode)
	switch {
	case !ok && to.isKernel():
		return c.succeed() // A netlink socket sends to the kernel already.
	case !ok:
		return unix.EINVAL
	}
	defer unix.Close(fd)
	err := to.call(unix.SYS_CONNECT, fd)
	if err == nil || errors.Is(err, unix.EINPROGRESS) {
		b.copies.drop(inode) // With the copy open, the peer would never see the command close the socket.
	}
	return c.made(err)
}
