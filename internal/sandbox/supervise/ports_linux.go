package supervise

import (
	"encoding/binary"
	"fmt"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/procfs"
)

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
