package supervise

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// Writes returns the handler that tells a watcher of each write. The function callOf gives the
// [sandbox.Write.Call] of a thread.
func Writes(watcher sandbox.Watcher, callOf func(thread int) string) Handler {
	return func(c *Call) unix.Errno {
		for range maxTries {
			a, err := decode(c)
			if a.Op == sandbox.Remove || a.Op == sandbox.Rename || a.Op == sandbox.Exchange {
				c.plain.forget()
			}
			if f, ok := errors.AsType[futile](err); ok {
				return refuseIf(watcher.Covers(f.real), c, f.errno)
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
			a.Thread, a.Call = c.Thread, callOf(c.Thread)
			a.Returned = (&progress{thread: c.Thread, abi: c.abi}).returned
			if err := watcher.Before(a.Write); !errors.Is(err, sandbox.ErrFutile) {
				return errnoOf(err)
			}
			// The caller's own view decides. If that differs, the file may have come or gone just now.
			if errno := a.failure(); errno != 0 {
				return refuseIf(true, c, errno)
			}
		}
		return 0
	}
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
