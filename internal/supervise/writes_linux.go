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
		write, err := decode(c)
		switch {
		case errors.Is(err, errMustFail), errors.Is(err, unix.EFAULT):
			return 0
		case err != nil && !c.waiting():
			return 0
		case err != nil:
			write = sandbox.Write{Op: sandbox.Unseen}
		case write.Op == 0:
			return 0
		}
		write.Thread = c.Thread
		write.Call = callOf(c.Thread)
		return errnoOf(watcher.Before(write))
	}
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
