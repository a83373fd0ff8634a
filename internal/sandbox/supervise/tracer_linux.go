package supervise

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/procfs"
)

// releaseTimeout bounds the wait for a thread that cannot stop, such as one that waits in vfork for the
// very process that wants to trace it.
const releaseTimeout = 5 * time.Second

// tracer keeps signals from failing trapped calls, on kernels without [restartBeforeRecv].
//
// Until a call is received, a signal whose handler lacks SA_RESTART makes it fail with EINTR,
// which no program expects of mkdir. So the tracer seizes a process that sets such a handler,
// and puts off a signal that interrupts a trapped call until the call is over. It follows the
// handler into threads and forks, and lets go at exec or when another tracer wants the process.
type tracer struct {
	life    context.Context
	jobs    chan func(tracees)
	running sync.WaitGroup

	// trapsSockets is set once a broker makes the connections, which then do not wait in the caller.
	trapsSockets atomic.Bool

	mu      sync.Mutex
	active  bool // active says that the tracer has a thread.
	pending int  // pending counts the jobs that the thread must stay for.
}

func newTracer(life context.Context) *tracer {
	return &tracer{life: life, jobs: make(chan func(tracees))}
}

// beforeSigaction seizes the caller's process if the new handler would interrupt calls.
// A process that cannot be traced goes without.
func (t *tracer) beforeSigaction(c *Call) unix.Errno {
	const ignore, restart = 1, 0x10000000 // These are SIG_IGN and SA_RESTART.
	action, err := c.words(1)
	handler, flags := action[0], action[1]
	if interrupts := handler > ignore && flags&restart == 0; err == nil && interrupts {
		t.do(func(all tracees) { all.seizeProcess(c) })
	}
	return 0
}

// beforePtrace makes way for a debugger or a sanitizer, since a thread can have only one tracer.
func (t *tracer) beforePtrace(c *Call) unix.Errno {
	t.mu.Lock()
	active := t.active
	t.mu.Unlock()
	if !active {
		return 0
	}
	var released []<-chan struct{}
	if c.int(0) == unix.PTRACE_TRACEME {
		t.do(func(all tracees) { released = all.release(c.Thread) })
		if len(released) > 0 {
			return errRestartAlways // The caller can stop only outside this call, which it then makes again.
		}
		return 0
	}
	t.do(func(all tracees) { released = all.release(all.knownTo(c.Thread, c.int(1))...) })
	ctx, cancel := context.WithTimeout(t.life, releaseTimeout)
	defer cancel()
	for _, done := range released {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	return 0
}

// do runs a job on the tracer's thread, the only one from which the kernel takes requests.
func (t *tracer) do(job func(tracees)) {
	t.mu.Lock()
	t.pending++
	if !t.active {
		t.active = true
		t.running.Go(t.run)
	}
	t.mu.Unlock()

	done := make(chan struct{})
	select {
	case t.jobs <- func(all tracees) { job(all); close(done) }:
		<-done
	case <-t.life.Done():
	}
}

// run holds a thread for as long as anything is traced. It learns of stops from SIGCHLD,
// because a job could not interrupt a blocking wait.
func (t *tracer) run() {
	runtime.LockOSThread()
	changed := make(chan os.Signal, 1)
	signal.Notify(changed, unix.SIGCHLD)
	defer signal.Stop(changed)
	all := tracees{}
	for {
		finished := 0
		select {
		case job := <-t.jobs:
			job(all)
			finished = 1
		case <-changed:
		case <-t.life.Done():
			return // The thread ends with the goroutine, which lets go of whatever is left.
		}
		all.resumeStopped(t.trapsSockets.Load())
		if t.retire(finished, len(all)) {
			runtime.UnlockOSThread()
			return
		}
	}
}

func (t *tracer) retire(finishedJobs, traced int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pending -= finishedJobs
	t.active = t.pending > 0 || traced > 0
	return !t.active
}

// tracees are the traced threads, by ID. Only the tracer's thread uses them.
type tracees map[int]*tracee

func (all tracees) add(thread int) *tracee {
	if all[thread] == nil {
		all[thread] = &tracee{id: thread, gone: make(chan struct{})}
	}
	return all[thread]
}

func (all tracees) remove(thread int) {
	if t := all[thread]; t != nil {
		close(t.gone)
		delete(all, thread)
	}
}

// seizeProcess seizes all of the caller's threads, since they share their handlers.
func (all tracees) seizeProcess(c *Call) {
	if !c.waiting() || !all.seize(c.Thread) {
		return
	}
	// A thread that was not seized yet may have started another.
	for again := true; again; {
		again = false
		entries, _ := os.ReadDir(c.proc("task"))
		for _, entry := range entries {
			thread, _ := strconv.Atoi(entry.Name())
			if thread != c.Thread && all.seize(thread) {
				again = true
			}
		}
	}
}

// seize fails for a thread that is traced already. It does not follow vfork, whose child soon calls exec.
func (all tracees) seize(thread int) bool {
	const options = unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_TRACESYSGOOD
	if ptrace(unix.PTRACE_SEIZE, thread, options) != nil {
		return false
	}
	all.remove(thread) // An earlier thread may have had the same ID.
	all.add(thread)
	return true
}

// knownTo finds the tracees that have an ID at the depth of another thread's PID namespace.
func (all tracees) knownTo(asker, id int) (threads []int) {
	depth := len(procfs.IDs(asker, "NSpid")) - 1
	for thread := range all {
		ids := procfs.IDs(thread, "NSpid")
		if depth >= 0 && depth < len(ids) && ids[depth] == id {
			threads = append(threads, thread)
		}
	}
	return slices.DeleteFunc(threads, func(thread int) bool { return thread == asker })
}

// release asks threads to stop so that they can be let go. Each channel is closed when one has been.
func (all tracees) release(threads ...int) (released []<-chan struct{}) {
	for _, thread := range threads {
		if ptrace(unix.PTRACE_INTERRUPT, thread, 0) != nil {
			all.remove(thread)
			continue
		}
		t := all.add(thread)
		t.leaving = true
		released = append(released, t.gone)
	}
	return released
}

// resumeStopped resumes the tracees that have stopped, and passes those that have ended to their parents.
func (all tracees) resumeStopped(trapsSockets bool) {
	// These flags leave out the ordinary children of this process, which others wait for.
	const onlyTracees = unix.WCLONE | unix.WNOTHREAD
	for {
		var status unix.WaitStatus
		thread, err := unix.Wait4(-1, &status, onlyTracees|unix.WNOHANG, nil)
		switch {
		case errors.Is(err, unix.ECHILD):
			for thread := range all {
				all.remove(thread)
			}
			return
		case thread <= 0:
			return
		case !status.Stopped():
			all.remove(thread)
			continue
		}
		if child, ok := newChild(thread, status); ok {
			all.add(child)
		}
		if detached := all.add(thread).resume(status, trapsSockets); detached {
			all.remove(thread)
		}
	}
}
