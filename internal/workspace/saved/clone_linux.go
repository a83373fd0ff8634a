package saved

import (
	"os"

	"golang.org/x/sys/unix"
)

// clone makes one file share another's blocks, where the file system can.
func clone(target, source *os.File) error {
	return unix.IoctlFileClone(int(target.Fd()), int(source.Fd()))
}
