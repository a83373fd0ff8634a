package bpf

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Number and Arch are offsets in the kernel's seccomp_data, for [Load].
const (
	Number = 0
	Arch   = 4
)

// X32Bit marks the calls of a second ABI on amd64.
const X32Bit = 0x40000000

// Arg is the offset of the low half of an argument. The high half is four bytes on.
func Arg(i int) uint32 { return 16 + 8*uint32(i) }

// Code is a piece of a filter. A piece that is run on a condition ends in a verdict,
// and has at most 255 instructions.
type Code []unix.SockFilter

// Load reads the value that later pieces test.
func Load(offset uint32) Code {
	return Code{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

// Without clears bits of the value.
func Without(bits uint32) Code { return Code{{Code: unix.BPF_ALU | unix.BPF_AND, K: ^bits}} }

// Verdict ends the filter with one of the SECCOMP_RET actions.
func Verdict(action uint32) Code { return Code{{Code: unix.BPF_RET, K: action}} }

// Allow ends the filter by letting the call go ahead.
func Allow() Code { return Verdict(unix.SECCOMP_RET_ALLOW) }

// Fail ends the filter by failing the call.
func Fail(errno unix.Errno) Code { return Verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// Branch runs a piece if the value passes a test, such as BPF_JSET.
func Branch(test uint16, value uint32, then Code) Code {
	return append(Code{{Code: unix.BPF_JMP | test, K: value, Jf: distance(len(then))}}, then...)
}

// Unless runs a piece if the loaded value differs from the given value.
func Unless(value uint32, then Code) Code {
	return append(Code{{Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jt: distance(len(then))}}, then...)
}

// Among runs a piece if the loaded value is one of the given values.
func Among(then Code, values ...uint32) Code {
	if len(values) == 0 {
		return nil
	}
	tests := make(Code, len(values))
	for i, value := range values {
		tests[i] = unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jt: distance(len(values) - 1 - i)}
	}
	tests[len(tests)-1].Jf = distance(len(then))
	return append(tests, then...)
}

func distance(instructions int) uint8 {
	if instructions > 255 {
		panic("bpf: a jump is too long")
	}
	return uint8(instructions)
}

// Apply puts a filter on the calling thread, and returns its listener if the flags ask for one.
func Apply(filter Code, flags uintptr) (listener int, err error) {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	flags |= unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW // Without this flag, some kernels turn on mitigations that slow down builds.
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}
