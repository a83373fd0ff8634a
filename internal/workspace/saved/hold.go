package saved

import (
	"crypto/rand"
	"os"

	"golang.org/x/sys/unix"
)

// Hold keeps [Folder.RemoveIfIdle] from a folder of scans until release is called.
func (f *Folder) Hold() (release func(), err error) {
	for {
		if err := os.MkdirAll(f.dir, 0o700); err != nil {
			return nil, err
		}
		dir, err := os.Open(f.dir)
		if err != nil {
			return nil, err
		}
		_ = unix.Flock(int(dir.Fd()), unix.LOCK_SH) // where there are no locks, it is never removed either
		held, heldErr := dir.Stat()
		named, namedErr := os.Stat(f.dir)
		if heldErr == nil && namedErr == nil && os.SameFile(held, named) {
			return func() { _ = dir.Close() }, nil
		}
		_ = dir.Close() // it was removed just then
	}
}

// RemoveIfIdle removes a folder of scans that nobody holds, and reports whether it did.
func (f *Folder) RemoveIfIdle() bool {
	dir, err := os.Open(f.dir)
	if err != nil {
		return false
	}
	// It goes in one step, since its stamps vouch for its objects.
	aside := f.dir + "." + rand.Text()
	idle := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil && os.Rename(f.dir, aside) == nil
	_ = dir.Close()
	return idle && os.RemoveAll(aside) == nil
}
