package local

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// searchFlags open a folder to look names up in, which needs no right to list it.
const searchFlags = unix.O_PATH | unix.O_DIRECTORY

// openWhole has the kernel refuse links along the whole path, in one call.
func openWhole(path string, flags int) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: uint64(flags), Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// hasNoLinks tells in one call that a path has no link as far as it exists.
// When in doubt it reports false.
func hasNoLinks(path string) bool {
	fd, err := openWhole(path, unix.O_PATH|unix.O_CLOEXEC)
	if err == nil {
		closeFD(fd)
	}
	return err == nil || err == unix.ENOENT //nolint:errorlint // The error comes straight from the system call.
}

func createUnnamed(dir int, mode uint32) (int, error) {
	return openAt(dir, ".", unix.O_TMPFILE|unix.O_WRONLY, mode)
}

// linkUnnamed goes through /proc, because AT_EMPTY_PATH needs privilege before Linux 6.10.
func linkUnnamed(fd, dir int, name string) error {
	return unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(fd), dir, name, unix.AT_SYMLINK_FOLLOW)
}
