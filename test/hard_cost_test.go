//go:build hard

package test

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// cost is what a process used. Its CPU time includes that of its commands.
type cost struct {
	cpu time.Duration
	mib int // mib is the peak resident memory.
}

func (c cost) String() string { return fmt.Sprintf("%.2f s, %d MiB", c.cpu.Seconds(), c.mib) }

func (c cost) plus(d cost) cost { return cost{c.cpu + d.cpu, max(c.mib, d.mib)} }

// meter watches a started process, and gives its cost once it has ended. The kernel's
// own figure for memory is no use: it starts from that of the test, which forked it.
func (p *process) meter() func() cost {
	peak := make(chan int, 1)
	go func() {
		kib := 0
		for ; !p.exited(); time.Sleep(2 * time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprint("/proc/", p.cmd.Process.Pid, "/status"))
			_, text, _ := strings.Cut(string(status), "VmHWM:")
			_, _ = fmt.Sscan(text, &kib)
		}
		peak <- kib >> 10
	}()
	return func() cost {
		mib := <-peak
		return cost{p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime(), mib}
	}
}
