package textfile

import (
	"io"
	"os"
	"syscall"
)

// ReadStart gives up to limit bytes of a regular file, which it opens with some further flags.
// It reports false for any other kind of file, and never blocks on one. It checks the kind before
// opening, since opening a device has effects, and again afterwards, since the file may have been swapped.
func ReadStart(path string, limit int64, flags int) (data string, ok bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY|flags, 0)
	if err != nil {
		return "", false
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	start, err := io.ReadAll(io.LimitReader(f, limit))
	return string(start), err == nil
}
