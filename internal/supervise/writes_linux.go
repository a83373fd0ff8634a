package supervise

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// Writes returns the handler that tells a watcher of each write. It leaves [sandbox.Write.Call] empty.
func Writes(watcher sandbox.Watcher) Handler {
	w := &writes{watcher: watcher}
	return w.handle
}

type writes struct {
	watcher sandbox.Watcher
	repeats repeats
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
			if errors.Is(err, sandbox.ErrDone) {
				return c.succeed()
			}
			if err == nil && folder != "" && a.Op == sandbox.Create && !w.watcher.Covers(a.Path) {
				w.repeats.add(folder)
			}
			return errnoOf(err)
		}
		// The caller's own view decides. If that differs, the file may have come or gone just now.
		if errno := a.failure(); errno != 0 {
			w.repeats.add(folder)
			return refuseIf(true, c, errno)
		}
	}
	return 0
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
