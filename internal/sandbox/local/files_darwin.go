package local

import (
	"errors"

	"golang.org/x/sys/unix"
)

// searchFlags open a folder to look names up in.
const searchFlags = unix.O_RDONLY | unix.O_DIRECTORY

// openWhole has the kernel refuse links along the whole path, in one call.
func openWhole(path string, flags int) (int, error) {
	return unix.Open(path, flags|unix.O_NOFOLLOW_ANY, 0)
}

// hasNoLinks is always in doubt, as macOS cannot examine a file without opening it.
func hasNoLinks(string) bool { return false }

// macOS has no files without a name.

func createUnnamed(int, uint32) (int, error) { return -1, errors.ErrUnsupported }

func linkUnnamed(int, int, string) error { return errors.ErrUnsupported }
