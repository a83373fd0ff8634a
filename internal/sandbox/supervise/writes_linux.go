package supervise

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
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
			return unix.ENOENT // Its path led to no file.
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
	if instead, ok := errors.AsType[Instead](answer); ok {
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
