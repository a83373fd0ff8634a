package supervise

import (
	"encoding/binary"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These errors are the kernel's own, and no program sees them.
const (
	errRestartIfAllowed unix.Errno = 512 // ERESTARTSYS
	errRestartAlways    unix.Errno = 513 // ERESTARTNOINTR
)

// syscallStop is the signal of a stop at the entry to a call or the exit from it.
const syscallStop = unix.SIGTRAP | 0x80

// tracee is a thread that the [tracer] has seized.
type tracee struct {
	id      int
	leaving bool          // leaving says that the thread is let go at its next stop.
	gone    chan struct{} // gone is closed when the thread is no longer traced.

	// While a call is made again with signals blocked, stopsLeft counts down its entry and its
	// exit, and mask is the thread's own signal mask.
	stopsLeft int
	mask      uint64
}

func eventOf(status unix.WaitStatus) int { return int(status >> 16) }

// newChild gives the thread or process that a tracee has stopped to announce.
func newChild(thread int, status unix.WaitStatus) (child int, ok bool) {
	if event := eventOf(status); event != unix.PTRACE_EVENT_FORK && event != unix.PTRACE_EVENT_CLONE {
		return 0, false
	}
	id, err := unix.PtraceGetEventMsg(thread)
	return int(id), err == nil
}

// resume ends a stop. Its requests fail only if the thread has been killed, which a later wait shows.
func (t *tracee) resume(status unix.WaitStatus, trapsSockets bool) (detached bool) {
	event, stop := eventOf(status), status.StopSignal()
	var deliver unix.Signal
	if event == 0 && stop != syscallStop {
		deliver = stop
	}
	if event == unix.PTRACE_EVENT_EXEC {
		t.stopsLeft = 0 // The mask that was saved may be that of a thread which exec has ended.
		t.leaving = true
	}
	if t.leaving {
		t.restoreMask()
		return ptrace(unix.PTRACE_DETACH, t.id, uintptr(deliver)) == nil
	}

	isSuspended := event == unix.PTRACE_EVENT_STOP && stop != unix.SIGTRAP
	canBeBlocked := deliver != 0 && deliver != unix.SIGSTOP
	switch {
	case isSuspended:
		_ = ptrace(unix.PTRACE_LISTEN, t.id, 0)
		return false
	case stop == syscallStop && t.stopsLeft > 1:
		t.stopsLeft--
	case stop == syscallStop:
		t.restoreMask()
	case canBeBlocked && t.stopsLeft == 0 && t.interruptedByTrap(trapsSockets):
		t.blockSignals()
	}
	request := unix.PTRACE_CONT
	if t.stopsLeft > 0 {
		request = unix.PTRACE_SYSCALL
	}
	_ = ptrace(request, t.id, uintptr(deliver))
	return false
}

// blockSignals makes the kernel queue the signal again and restart the call, as no handler runs.
// Changing the call's error would take fewer stops, but arm64 has read that before the stop.
func (t *tracee) blockSignals() {
	all := ^uint64(0)
	if t.signalMask(unix.PTRACE_GETSIGMASK, &t.mask) && t.signalMask(unix.PTRACE_SETSIGMASK, &all) {
		t.stopsLeft = 2
	}
}

func (t *tracee) restoreMask() {
	if t.stopsLeft > 0 {
		t.stopsLeft = 0
		t.signalMask(unix.PTRACE_SETSIGMASK, &t.mask)
	}
}

func (t *tracee) signalMask(request uintptr, mask *uint64) bool {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, request, uintptr(t.id), unsafe.Sizeof(*mask), uintptr(unsafe.Pointer(mask)), 0, 0)
	return errno == 0
}

func (t *tracee) interruptedByTrap(trapsSockets bool) bool {
	c := &Call{Thread: t.id}
	var regs registers
	vector := unix.Iovec{Base: (*byte)(unsafe.Pointer(&regs))}
	vector.SetLen(int(unsafe.Sizeof(regs)))
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETREGSET, uintptr(t.id), unix.NT_PRSTATUS, uintptr(unsafe.Pointer(&vector)), 0, 0)
	switch words := vector.Len / 8; {
	case errno != 0:
	case runtime.GOARCH == "amd64" && words == 27: // A 32-bit program has fewer.
		regs.interruptedOnAMD64(c)
	case runtime.GOARCH == "arm64" && words == 34:
		regs.interruptedOnARM64(c)
	}
	return !ownsInterruption(c, trapsSockets)
}

// registers has room for the kernel's user_regs_struct on amd64, and its user_pt_regs on arm64.
type registers [34]uint64

// interruptedOnAMD64 fills in the call that a signal has interrupted, if there is one.
func (r *registers) interruptedOnAMD64(c *Call) {
	const r10, r9, r8, rax, rdx, rsi, rdi, origRax = 7, 8, 9, 10, 12, 13, 14, 15
	if int64(r[rax]) == -int64(errRestartIfAllowed) {
		c.signature = amd64.identify(int32(r[origRax]))
		c.args = [6]uint64{r[rdi], r[rsi], r[rdx], r[r10], r[r8], r[r9]}
	}
}

// interruptedOnARM64 fills in the call that a signal has interrupted. The kernel has already gone back to the instruction that
// makes the call. A call that is only about to be made looks the same, and does no harm.
func (r *registers) interruptedOnARM64(c *Call) {
	const x8, pc, svc = 8, 32, 0xd4000001
	instruction := c.buffer[:4]
	if c.read(r[pc], instruction) == nil && binary.LittleEndian.Uint32(instruction) == svc {
		c.signature = arm64.identify(int32(r[x8]))
		c.args = [6]uint64(r[:6])
	}
}

func ptrace(request, thread int, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(thread), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
