// Package limit says how much of the machine a session's commands may take, and
// has what the system offers to measure and to hold that.
package limit

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"strings"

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
	Memory    int64 // in bytes
	Processes int64
	Tmp       int64 // in bytes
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

// Size words a limit in bytes, as "4 GiB" or "none".
func Size(bytes int64) string {
	if bytes == None {
		return "none"
	}
	return strings.Replace(humanize.IBytes(uint64(bytes)), ".0 ", " ", 1)
}

// Count words a limit on a number.
func Count(n int64) string {
	if n == None {
		return "none"
	}
	return fmt.Sprint(n)
}

// Load is what all of the machine is doing, which costs far less to learn than what a session is.
type Load struct {
	Tasks    int64 // The processes and threads that exist.
	Runnable int   // Those of them that run or wait for a core.
	Newest   int   // The ID last given to one, in the reader's namespace.
}

// Cgroup is the folder of the cgroup in which the kernel holds one session to its limits, or "" if it has none.
type Cgroup string
