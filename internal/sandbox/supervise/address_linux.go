package supervise

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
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
