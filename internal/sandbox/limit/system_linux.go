package limit

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/procfs"
)

// machineMemory gives the machine's memory, or that of the container or service that belay runs in. It is 0 if unknown.
func machineMemory() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0
	}
	memory := int64(info.Totalram) * int64(info.Unit)
	for dir := ownCgroup(); strings.HasPrefix(dir, cgroupRoot); dir = filepath.Dir(dir) {
		if most, err := strconv.ParseInt(readText(dir+"/memory.max"), 10, 64); err == nil {
			memory = min(memory, most)
		}
	}
	return memory
}

// ReadLoad gives the zero Load if the system does not tell.
func ReadLoad() Load {
	var l Load
	var average float64
	if _, err := fmt.Sscanf(readText("/proc/loadavg"), "%f %f %f %d/%d %d", &average, &average, &average, &l.Runnable, &l.Tasks, &l.Newest); err != nil {
		return Load{}
	}
	return l
}

// Resident gives the memory that a process has in use, with the pages that it shares or
// that are mapped from files. It is cheap to read, and 0 once the process has ended.
func Resident(pid int) int64 {
	var size, pages int64
	_, _ = fmt.Sscan(procfs.Read(pid, "statm"), &size, &pages)
	return pages * int64(os.Getpagesize())
}

// Footprint gives a process's share of the memory that the kernel cannot drop. A page that several
// processes map is divided among them. Reading it takes time in proportion to the process's size.
func Footprint(pid int) int64 {
	if rollup := procfs.Read(pid, "smaps_rollup"); rollup != "" {
		return sumFields(rollup, "Pss_Anon:", "Pss_Shmem:", "SwapPss:") << 10
	}
	// A process can hide its mappings, but not its totals.
	return sumFields(procfs.Read(pid, "status"), "RssAnon:", "RssShmem:", "VmSwap:") << 10
}

// CapTasks has the kernel refuse a process and its descendants new tasks once their user has this many
// more than the machine has now. The kernel exempts root.
func CapTasks(pid int, more int64) {
	var now unix.Rlimit
	if more == None || os.Getuid() == 0 || unix.Getrlimit(unix.RLIMIT_NPROC, &now) != nil {
		return
	}
	most := uint64(ReadLoad().Tasks + more)
	_ = unix.Prlimit(pid, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: min(now.Cur, most), Max: min(now.Max, most)}, nil)
}
