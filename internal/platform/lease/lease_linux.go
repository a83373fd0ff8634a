package lease

import (
	"errors"

	"golang.org/x/sys/unix"
)

// OpenForWriting reports whether any process has a file open or mapped for writing, which is when the kernel
// refuses a lease for reading. It grants none on another user's file, or on some network file systems.
func OpenForWriting(real string) (held, known bool) {
	fd, err := unix.Open(real, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, false
	}
	defer unix.Close(fd)
	// If someone opens the file just then, the kernel sends a signal. Go's runtime ignores this one.
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETSIG, int(unix.SIGURG))
	if _, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // Closing is not enough, since a child between fork and exec shares the descriptor.
	}
	held = errors.Is(err, unix.EAGAIN)
	return held, held || err == nil
}
