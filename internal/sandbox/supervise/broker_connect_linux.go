package supervise

import (
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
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
		if !b.names.has(to.abstract) {
			b.tellOfSocket(c, to.abstract)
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
	const useProxy = "Only programs that use HTTP_PROXY or HTTPS_PROXY reach other machines"
	host, port := to.Addr().Unmap(), int(to.Port())
	isLocal := host.IsLoopback() || host.IsUnspecified()
	var errno unix.Errno
	switch isDatagram := strings.HasPrefix(c.socketProtocol(), "UDP"); {
	case isDatagram:
		// Programs also connect such a socket only to learn their own address, and then send nothing.
		if port == dnsPort {
			b.tell(c, "a DNS lookup was refused", useProxy)
		}
		errno = unix.ENETUNREACH
	case !isLocal:
		b.tell(c, "a direct connection to "+netip.AddrPortFrom(host, to.Port()).String()+" was refused", useProxy)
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
	hasStranger := slices.ContainsFunc(inodes, func(inode uint64) bool { return !b.listeners.has(inode) })
	meantHostsServer := hasStranger && (!b.Isolated || !listensInside(c, port))
	if meantHostsServer {
		b.tell(c, "the server on port "+strconv.Itoa(port)+" is the user's, and a connection to it was refused", sandbox.AskWith("host_ports", port))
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

	if !b.files.has(id) {
		if c.socketProtocol() == "UNIX-STREAM" { // A socket for datagrams never listens, and may be the session's.
			b.tellOfSocket(c, name.real)
		}
		return b.refuse(unix.EACCES)
	}
	return b.dial(c, unixAddress("/proc/self/fd/"+strconv.Itoa(file)))
}

// tellOfSocket passes over the services that the C library tries for every program, and does without.
func (b *Broker) tellOfSocket(c *Call, name string) {
	if !sandbox.Within(name, []string{"/run/systemd", "/var/lib/sss", "/dev/log"}) {
		b.tell(c, "a connection to the socket "+strings.ToValidUTF8(name, "?")+" was refused, as this session did not make it", sandbox.NoRemedy)
	}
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
