package limit

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// callPIDRusage is PROC_INFO_CALL_PIDRUSAGE, the part of proc_info(2) behind libproc's proc_pid_rusage.
const callPIDRusage = 9

// usage is rusage_info_v0 in <sys/resource.h>.
type usage struct {
	_         [16]byte
	_         [7]uint64
	footprint uint64
	_         [2]uint64
}

func machineMemory() int64 {
	memory, _ := unix.SysctlUint64("hw.memsize")
	return int64(memory)
}

// ReadLoad gives the zero Load, as macOS has no cheap way to tell.
func ReadLoad() Load { return Load{} }

// Resident is [Footprint], which is cheap to read here.
func Resident(pid int) int64 { return Footprint(pid) }

// Footprint gives the memory that macOS charges to a process, or 0 once it has ended.
func Footprint(pid int) int64 {
	var u usage
	//nolint:staticcheck // The C library's wrapper cannot be reached without cgo.
	if _, _, errno := unix.Syscall6(unix.SYS_PROC_INFO, callPIDRusage, uintptr(pid), 0, 0, uintptr(unsafe.Pointer(&u)), 0); errno != 0 {
		return 0
	}
	return int64(u.footprint)
}

// CapTasks does nothing, as macOS cannot change another process's limits. It has a low one of its own for each user.
func CapTasks(int, int64) {}
