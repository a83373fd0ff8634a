package supervise

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// progress follows a thread whose call has been let through.
type progress struct {
	thread   int
	abi      abi
	userTime string // It is empty until the thread has been seen running.
}

// returned reports true once the thread is known to be past the call: it has
// ended, waits in a call that the filter does not trap, or has run its own code.
func (p *progress) returned() bool {
	folder := "/proc/" + strconv.Itoa(p.thread)
	waitsIn, err := os.ReadFile(folder + "/syscall")
	if err != nil {
		return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH)
	}
	first, _, _ := strings.Cut(string(waitsIn), " ")
	if number, err := strconv.ParseInt(first, 10, 32); err == nil {
		return p.abi.identify(int32(number)) == sysOther
	}
	return p.hasRun(folder)
}

func (p *progress) hasRun(folder string) bool {
	const userTimeField = 11 // It counts from the one after the name.
	stat, _ := os.ReadFile(folder + "/task/" + strconv.Itoa(p.thread) + "/stat")
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= userTimeField {
		return false
	}
	before := p.userTime
	p.userTime = fields[userTimeField]
	return before != "" && before != p.userTime
}
