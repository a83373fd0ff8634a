// Package limit says how much of the machine a session's commands may take, and
// has what the system offers to measure and to hold that. The package signals no process,
// and imports nothing of belay's but procfs.
package limit

import (
	"cmp"
	"io/fs"
	"math"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
)

// None is the value of a limit that has been lifted.
const None = math.MaxInt64

const (
	leastDefaultProcesses = 1024
	processesPerCore      = 32
	mostDefaultTmp        = 8 << 30

	// The kernel counts threads where belay counts processes, so its limit leaves room for them.
	tasksPerProcess = 8
	leastTasks      = 4096
)

// Set is the limits on all the commands of one session together.
type Set struct {
	Memory, Tmp int64 // Both are in bytes.
	Processes   int64
}

// Unlimited has every limit lifted.
func Unlimited() Set { return Set{Memory: None, Processes: None, Tmp: None} }

// Default is meant to stop a command that has run away before it takes the machine down, and nothing else.
func Default() Set {
	s := Unlimited()
	s.Processes = max(leastDefaultProcesses, processesPerCore*int64(runtime.NumCPU()))
	if memory := machineMemory(); memory > 0 {
		s.Memory, s.Tmp = memory/4*3, min(memory/2, mostDefaultTmp)
	}
	return s
}

// Or takes from another set the limits that are zero in this one.
func (s Set) Or(other Set) Set {
	return Set{Memory: cmp.Or(s.Memory, other.Memory), Processes: cmp.Or(s.Processes, other.Processes), Tmp: cmp.Or(s.Tmp, other.Tmp)}
}

// Tasks is the number of processes and threads at which the kernel is to refuse more, where it can be asked to.
func (s Set) Tasks() int64 {
	if s.Processes == None {
		return None
	}
	return max(leastTasks, tasksPerProcess*s.Processes)
}

// Size formats a limit in bytes, as "4 GiB" or "none".
func Size(bytes int64) string {
	if bytes == None {
		return "none"
	}
	return strings.Replace(humanize.IBytes(uint64(bytes)), ".0 ", " ", 1)
}

// Load is what all of the machine is doing, which costs far less to learn than what a session is.
type Load struct {
	Tasks    int64 // Tasks counts the processes and threads that exist.
	Runnable int   // Runnable counts the tasks that run or wait for a core.
	Newest   int   // Newest is the ID last given to a task, in the reader's namespace.
}

// blockSize is the unit of stat's count of blocks, on every system.
const blockSize = 512

// DiskUsage adds up the room that some files and folders take, and counts their entries. It stops at maxEntries.
// A file with several names counts once, and the holes in a sparse one do not count.
func DiskUsage(paths []string, maxEntries int) (bytes int64, entries int) {
	type fileID struct{ device, inode uint64 }
	seen := map[fileID]bool{}
	visit := func(_ string, entry fs.DirEntry, err error) error {
		if entries >= maxEntries {
			return fs.SkipAll
		}
		if err != nil {
			return nil //nolint:nilerr // What has gone or cannot be read is left out.
		}
		entries++
		if info, err := entry.Info(); err == nil {
			st := info.Sys().(*syscall.Stat_t)
			if id := (fileID{uint64(st.Dev), st.Ino}); !seen[id] { //nolint:unconvert // Its type differs on macOS.
				seen[id] = true
				bytes += st.Blocks * blockSize
			}
		}
		return nil
	}
	for _, path := range paths {
		_ = filepath.WalkDir(path, visit)
	}
	return bytes, entries
}
