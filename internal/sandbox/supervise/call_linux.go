package supervise

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/procfs"
)

// Call is a system call that waits for its answer.
type Call struct {
	// Thread is the caller's ID in the supervisor's PID namespace.
	Thread int

	signature
	abi  abi
	args [6]uint64

	listener int
	id       uint64
	done     bool // done says that the supervisor has made the call itself.
	result   int  // result is what the call returns if it is done.
	buffer   [unix.PathMax]byte

	plain plainPath // plain is kept from one call to the next.
}

// waiting reports false once the caller has been killed, after which its ID may be another's.
func (c *Call) waiting() bool { return isValid(c.listener, c.id) }

// succeed is a [Handler]'s answer to a call that it has made itself, and that is to return 0.
func (c *Call) succeed() unix.Errno {
	c.done = true
	return 0
}

// made answers a call that the supervisor has made itself, with that outcome.
func (c *Call) made(err error) unix.Errno {
	if err != nil {
		return errnoOf(err)
	}
	return c.succeed()
}

// int gives an argument of the C type int.
func (c *Call) int(arg int) int { return int(int32(c.args[arg])) }

// intOr gives an argument of the C type int, or a usual value if the call lacks that argument.
func (c *Call) intOr(arg, usual int) int {
	if arg == none {
		return usual
	}
	return c.int(arg)
}

// proc gives the path of an entry in the caller's folder of /proc.
func (c *Call) proc(entry string) string { return procfs.Path(c.Thread, entry) }

// read fills a buffer from the caller's memory.
func (c *Call) read(address uint64, into []byte) error {
	if runtime.GOARCH == "arm64" {
		address &^= 0xff << 56 // The top byte of a pointer may hold a tag.
	}
	local := [1]unix.Iovec{{Base: &into[0]}}
	local[0].SetLen(len(into))
	remote := [1]unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}
	n, err := unix.ProcessVMReadv(c.Thread, local[:], remote[:], 0)
	if err == nil && n < len(into) {
		return unix.EFAULT
	}
	return err
}

// words reads the first three fields of the structure that an argument points to.
func (c *Call) words(arg int) (words [3]uint64, err error) {
	data := c.buffer[:8*len(words)]
	err = c.read(c.args[arg], data)
	for i := range words {
		words[i] = binary.NativeEndian.Uint64(data[8*i:])
	}
	return words, err
}

// text reads the string that an argument points to.
func (c *Call) text(arg int) (string, error) {
	// No read crosses the end of a page, since the next may not be mapped. Most paths fit in the first.
	const page, step = 4096, 512
	for have := 0; have < len(c.buffer); {
		address := c.args[arg] + uint64(have)
		size := min(step, page-int(address%page), len(c.buffer)-have)
		part := c.buffer[have : have+size]
		if err := c.read(address, part); err != nil {
			return "", err
		}
		if end := bytes.IndexByte(part, 0); end >= 0 {
			return string(c.buffer[:have+end]), nil
		}
		have += size
	}
	return "", errMustFail
}

// notification is the kernel's seccomp_notif.
type notification struct {
	id     uint64
	thread uint32
	_      uint32
	number int32
	arch   uint32
	_      uint64
	args   [6]uint64
}

// response is the kernel's seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// ioctl does not tell Go's scheduler, since none of these requests waits. The caller often takes
// the CPU during an answer, and the scheduler would then start another thread for nothing.
func ioctl(fd int, request uintptr, arg unsafe.Pointer) unix.Errno {
	for {
		if _, _, errno := unix.RawSyscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(arg)); errno != unix.EINTR {
			return errno
		}
	}
}

// wakeOnSameCPU makes a caller and its supervisor take turns on one CPU, which saves waking
// another. Kernels before 6.6 refuse, and are only slower for it.
func wakeOnSameCPU(listener int) {
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
}

// receive takes the call that a poll has shown, and fails with ENOENT if a signal has withdrawn it.
func receive(listener int, c *Call) unix.Errno {
	var n notification
	if errno := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)); errno != 0 {
		return errno
	}
	callerABI, compat := abis()
	if n.arch == compat.auditArch() {
		callerABI = compat
		for i := range n.args {
			n.args[i] = uint64(uint32(n.args[i]))
		}
	}
	c.listener, c.id = listener, n.id
	c.done, c.result = false, 0
	c.Thread = int(n.thread)
	c.abi, c.signature, c.args = callerABI, callerABI.identify(n.number), n.args
	return 0
}

// answer fails a call, or lets it go ahead if errno is 0 and it has not been made already.
func answer(c *Call, errno unix.Errno) {
	r := response{id: c.id, value: int64(c.result), errno: -int32(errno)}
	if errno == 0 && !c.done {
		r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	_ = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // Sending fails if the caller was killed.
}

// addition is the kernel's seccomp_notif_addfd.
type addition struct {
	id       uint64
	_        uint32
	source   uint32
	_        uint32
	newFlags uint32
}

// hand gives the caller a copy of a descriptor, as the result of its call. It does not answer in the
// same step, as SECCOMP_ADDFD_FLAG_SEND would: a signal to this thread could then leave the caller with 0.
func (c *Call) hand(fd int, closeOnExec bool) unix.Errno {
	add := addition{id: c.id, source: uint32(fd)}
	if closeOnExec {
		add.newFlags = unix.O_CLOEXEC
	}
	for {
		theirs, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(c.listener), unix.SECCOMP_IOCTL_NOTIF_ADDFD, uintptr(unsafe.Pointer(&add)))
		if errno == 0 {
			c.done, c.result = true, int(theirs)
		}
		if errno != unix.EINTR {
			return errno
		}
	}
}

func isValid(listener int, id uint64) bool {
	return ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&id)) == 0
}
