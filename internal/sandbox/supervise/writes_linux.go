package supervise

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/procfs"
)

// Writes returns the handler that tells a watcher of each write. It leaves [sandbox.Write.Call] empty.
//
// If truncates is set, the supervisor makes each truncate itself and lets none go ahead. That is for
// commands that share its mounts, on kernels whose Landlock lets truncate empty any file.
func Writes(watcher sandbox.Watcher, truncates bool) Handler {
	w := &writes{watcher: watcher, truncates: truncates}
	return func(c *Call) unix.Errno {
		errno := w.handle(c)
		if goesAhead := errno == 0 && !c.done; goesAhead && truncates && c.sys == sysTruncate {
			return unix.ENOENT // The call's path led to no file.
		}
		return errno
	}
}

type writes struct {
	watcher   sandbox.Watcher
	truncates bool
	repeats   repeats
}

func (w *writes) handle(c *Call) unix.Errno {
	folder := folderOf(c)
	if folder != "" && w.repeats.has(folder) {
		return 0
	}
	for range maxTries {
		a, err := decode(c)
		if f, ok := errors.AsType[futile](err); ok {
			return refuseIf(w.watcher.Covers(f.real), c, f.errno)
		}
		switch {
		case errors.Is(err, errMustFail), errors.Is(err, unix.EFAULT):
			return 0
		case err != nil && !c.waiting():
			return 0
		case err != nil:
			a.Write = sandbox.Write{Op: sandbox.Unseen}
		case a.Op == 0:
			return 0
		}
		if err := w.tell(c, a.Write); !errors.Is(err, sandbox.ErrFutile) {
			if err == nil && folder != "" && a.Op == sandbox.Create && !w.watcher.Covers(a.Path) {
				w.repeats.add(folder)
			}
			return w.conclude(c, a, err)
		}
		// The caller's own view decides. If that differs, the file may have come or gone just now.
		if errno := a.failure(); errno != 0 {
			w.repeats.add(folder)
			return refuseIf(true, c, errno)
		}
	}
	return 0
}

// conclude turns a watcher's answer into the call's.
func (w *writes) conclude(c *Call, a attempt, answer error) unix.Errno {
	if instead, ok := errors.AsType[sandbox.Instead](answer); ok {
		return openInstead(c, instead.Path)
	}
	switch {
	case errors.Is(answer, sandbox.ErrDone):
		return c.succeed()
	case answer == nil && w.truncates && c.sys == sysTruncate:
		return c.made(truncate(a.Path, int64(c.args[1])))
	}
	return errnoOf(answer)
}

// truncate acts on the very path that was judged, since it follows no link.
func truncate(real string, size int64) error {
	how := unix.OpenHow{Flags: unix.O_WRONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, real, &how)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Ftruncate(fd, size)
}

func (w *writes) tell(c *Call, write sandbox.Write) error {
	if write.Op == sandbox.Remove || write.Op == sandbox.Rename || write.Op == sandbox.Exchange {
		c.plain.forget()
		if w.watcher.Covers(write.Path) || write.To != "" && w.watcher.Covers(write.To) {
			w.repeats.forget()
		}
	}
	write.Thread = c.Thread
	write.Returned = (&progress{thread: c.Thread, abi: c.abi}).returned
	return w.watcher.Before(write)
}

const maxTries = 3

// refuseIf leaves openat2 to the kernel, since its rules for a path can call for another error.
func refuseIf(covered bool, c *Call, errno unix.Errno) unix.Errno {
	if covered && c.sys != sysOpenat2 {
		return errno
	}
	return 0
}

func errnoOf(err error) unix.Errno {
	if err == nil {
		return 0
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok && errno != 0 {
		return errno
	}
	return unix.EIO
}

// repeats knows the absolute paths at which a mkdir has just been found to change nothing that
// is watched. Node's tar asks for every folder above each file, which is most of npm's calls.
type repeats struct {
	mu      sync.Mutex
	paths   map[string]struct{}
	began   time.Time // began is when the first of the paths was added.
	removal time.Time // removal is when a watched name last went.
}

const (
	// repeatsFor bounds how long someone else's removal of a folder can go unnoticed.
	// The agent's making it again would then not be recorded, but its writes in it would.
	repeatsFor = 100 * time.Millisecond

	// afterRemoval is how long a removal that was let through may take to happen.
	afterRemoval = 2 * time.Second
)

// folderOf gives the path of a mkdir, if that is absolute.
func folderOf(c *Call) (path string) {
	if c.sys == sysMkdir {
		path, _ = c.text(c.file.pathArg) // Decoding the call reports a failure.
	}
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "/proc/") || strings.HasPrefix(path, "/dev/") {
		return "" // Such a path may mean another folder to the next caller.
	}
	return path
}

func (r *repeats) has(path string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, known := r.paths[path]
	return known && time.Since(r.began) < repeatsFor
}

func (r *repeats) add(path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if path == "" || time.Since(r.removal) < afterRemoval {
		return
	}
	if r.paths == nil || time.Since(r.began) >= repeatsFor {
		r.paths, r.began = map[string]struct{}{}, time.Now()
	}
	r.paths[path] = struct{}{}
}

func (r *repeats) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.paths, r.removal = nil, time.Now()
}

// progress follows a thread whose call has been let through.
type progress struct {
	thread   int
	abi      abi
	userTime string // userTime is empty until the thread has been seen running.
}

// returned reports true once the thread is known to be past the call: it has
// ended, waits in a call that the filter does not trap, or has run its own code.
func (p *progress) returned() bool {
	waitsIn, err := os.ReadFile(procfs.Path(p.thread, "syscall"))
	if err != nil {
		return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH)
	}
	first, _, _ := strings.Cut(string(waitsIn), " ")
	if number, err := strconv.ParseInt(first, 10, 32); err == nil {
		return p.abi.identify(int32(number)).sys == sysOther
	}
	return p.hasRun()
}

func (p *progress) hasRun() bool {
	const userTimeField = 11 // Fields are counted from the field after the name.
	stat := procfs.Read(p.thread, "task/"+strconv.Itoa(p.thread)+"/stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= userTimeField {
		return false
	}
	before := p.userTime
	p.userTime = fields[userTimeField]
	return before != "" && before != p.userTime
}
