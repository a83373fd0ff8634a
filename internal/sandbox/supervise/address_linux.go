package supervise

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/procfs"
)

// address is a socket address. At most one of ip, path and abstract is set.
type address struct {
	raw      []byte // The broker passes on these very bytes.
	family   uint16
	ip       netip.AddrPort
	path     string
	abstract string // abstract begins with "@".
}

// address reads the second argument of bind or connect.
func (c *Call) address() (address, error) {
	size := c.int(2)
	if size < 2 || size > maxAddress {
		return address{}, unix.EINVAL
	}
	raw := make([]byte, size)
	if err := c.read(c.args[1], raw); err != nil {
		return address{}, err
	}
	return parseAddress(raw)
}

// maxAddress is the size of sockaddr_storage.
const maxAddress = 128

func parseAddress(raw []byte) (address, error) {
	a := address{raw: raw, family: binary.NativeEndian.Uint16(raw)}
	body := raw[2:]
	switch a.family {
	case unix.AF_INET:
		if len(raw) < unix.SizeofSockaddrInet4 {
			return a, unix.EINVAL
		}
		a.ip = netip.AddrPortFrom(netip.AddrFrom4([4]byte(body[2:6])), binary.BigEndian.Uint16(body))
	case unix.AF_INET6:
		if withoutScope := unix.SizeofSockaddrInet6 - 4; len(raw) < withoutScope {
			return a, unix.EINVAL
		}
		a.ip = netip.AddrPortFrom(netip.AddrFrom16([16]byte(body[6:22])), binary.BigEndian.Uint16(body))
	case unix.AF_UNIX:
		if path, _, _ := bytes.Cut(body, []byte{0}); len(path) > 0 {
			a.path = string(path)
		} else if len(body) > 0 {
			a.abstract = "@" + string(body[1:])
		}
	}
	return a, nil
}

func unixAddress(path string) address {
	raw := binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX)
	return address{raw: append(raw, path...), family: unix.AF_UNIX, path: path}
}

// isKernel reports whether this is the netlink address of the kernel, with no groups.
func (a address) isKernel() bool {
	return a.family == unix.AF_NETLINK && !slices.ContainsFunc(a.raw[2:], func(b byte) bool { return b != 0 })
}

// call makes a bind or a connect to this address.
func (a address) call(number uintptr, fd int) error {
	if _, _, errno := unix.Syscall(number, uintptr(fd), uintptr(unsafe.Pointer(&a.raw[0])), uintptr(len(a.raw))); errno != 0 {
		return errno
	}
	return nil
}

// localAddress does not use package unix, which cuts an abstract name at its first NUL.
func localAddress(fd int) (address, error) {
	var raw [maxAddress]byte
	size := uint32(len(raw))
	if _, _, errno := unix.Syscall(unix.SYS_GETSOCKNAME, uintptr(fd), uintptr(unsafe.Pointer(&raw)), uintptr(unsafe.Pointer(&size))); errno != 0 {
		return address{}, errno
	}
	return parseAddress(raw[:size])
}

// socketLink gives the entry in /proc of the descriptor that is a call's first argument.
func (c *Call) socketLink() string { return c.proc("fd/" + strconv.Itoa(c.int(0))) }

func (c *Call) socketInode() (uint64, unix.Errno) {
	var st unix.Stat_t
	switch err := unix.Stat(c.socketLink(), &st); {
	case err != nil:
		return 0, unix.EBADF
	case st.Mode&unix.S_IFMT != unix.S_IFSOCK:
		return 0, unix.ENOTSOCK
	}
	return st.Ino, 0
}

// socketProtocol gives the kernel's name for the protocol of a call's socket, such as "TCP", "UDPv6" or "UNIX-STREAM".
func (c *Call) socketProtocol() string {
	var name [32]byte
	n, err := unix.Getxattr(c.socketLink(), "system.sockprotoname", name[:])
	if err != nil {
		return ""
	}
	return unix.ByteSliceToString(name[:n])
}

// socketID is the kernel's inet_diag_sockid, of which only the local port is used.
type socketID struct {
	port [2]byte
	_    [46]byte
}

// listenerQuery is a netlink header and the kernel's inet_diag_req_v2.
type listenerQuery struct {
	header           unix.NlMsghdr
	family, protocol uint8
	_                [2]byte
	states           uint32
	id               socketID
}

// inodeOffset is that of idiag_inode in the kernel's inet_diag_msg.
const inodeOffset = 68

// listenersOn gives the inodes of the TCP listeners on a port, in this process's network namespace.
// Reading /proc/net/tcp would take milliseconds.
func listenersOn(port int) (inodes []uint64, err error) {
	if port == 0 { // To the kernel, port 0 would mean any.
		return nil, nil
	}
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		q := listenerQuery{family: family, protocol: unix.IPPROTO_TCP, states: 1 << unix.BPF_TCP_LISTEN}
		q.header = unix.NlMsghdr{Len: uint32(binary.Size(q)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP}
		binary.BigEndian.PutUint16(q.id.port[:], uint16(port))
		message, _ := binary.Append(nil, binary.NativeEndian, q) // Its size is fixed.
		if _, err := unix.Write(fd, message); err != nil {
			return nil, err
		}
		found, err := readListeners(fd)
		if err != nil {
			return nil, err
		}
		inodes = append(inodes, found...)
	}
	return inodes, nil
}

func readListeners(fd int) (inodes []uint64, err error) {
	buffer := make([]byte, 8<<10) // The kernel sends no more at once to a reader that takes no more.
	for {
		n, err := unix.Read(fd, buffer)
		if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return nil, err
		}
		for _, m := range messages {
			if m.Header.Type != unix.NLMSG_DONE && m.Header.Type != unix.NLMSG_ERROR {
				inodes = append(inodes, uint64(binary.NativeEndian.Uint32(m.Data[inodeOffset:])))
				continue
			}
			if status := int32(binary.NativeEndian.Uint32(m.Data)); status < 0 {
				return nil, unix.Errno(-status)
			}
			return inodes, nil
		}
	}
}

// listensInside reports whether a port has a listener in the caller's network namespace.
func listensInside(c *Call, port int) bool {
	const listening = "0A"
	for _, table := range []string{"net/tcp", "net/tcp6"} {
		for line := range strings.Lines(procfs.Read(c.Thread, table)) {
			fields := strings.Fields(line)
			if len(fields) > 3 && fields[3] == listening && strings.HasSuffix(fields[1], fmt.Sprintf(":%04X", port)) {
				return true
			}
		}
	}
	return false
}
