package cli

import "golang.org/x/sys/unix"

func discardInput(fd int) { _ = unix.IoctlSetPointerInt(fd, unix.TIOCFLUSH, unix.TCIFLUSH) }

const fionread = 0x4004667f // The value is from <sys/filio.h>, and package unix lacks it.
