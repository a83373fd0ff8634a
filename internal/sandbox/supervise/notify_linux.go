package supervise

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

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
