package textfile

import (
	"io"
	"os"
	"strings"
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

// ReadFile is [Read] for a regular file, which it opens as [ReadStart] does. It gives "" for what cannot be read.
func ReadFile(path string, limit int) string {
	data, _ := ReadStart(path, 2*int64(limit)+8, 0) // UTF-16 takes up to twice the bytes of its text.
	text, _, _ := Read(strings.NewReader(data), limit)
	return text
}
