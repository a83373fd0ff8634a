package saved

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// MaxCopy is the size of the largest file that is copied. A hard link or a clone has no limit.
const MaxCopy = 2 << 30

// A large copy must leave the log some room on the disk.
const (
	largeCopy = 1 << 20
	reserve   = 16 << 20
)

// ErrTooLarge refuses a copy of more than [MaxCopy] bytes.
var ErrTooLarge = fmt.Errorf("it is over %d GiB%.0w", MaxCopy>>30, unix.EFBIG)

// Kept gives the path of a kept file.
func (f *Folder) Kept(name string) string { return f.dir + "/" + keptDir + "/" + name }

// Link keeps a file that is about to lose its name. It copies the file if it cannot make a hard link.
func (f *Folder) Link(path, name string, size int64) error {
	return f.linkOrCopy(path, f.Kept(name), size)
}

// linkOrCopy counts size against the budget if it makes a link. A copy counts as what it takes.
func (f *Folder) linkOrCopy(from, to string, size int64) error {
	if withFolder(to, func() error { return unix.Linkat(unix.AT_FDCWD, from, unix.AT_FDCWD, to, 0) }) != nil {
		return f.copy(from, to)
	}
	f.added.Add(size)
	return nil
}

// Copy keeps a file whose bytes are about to change.
func (f *Folder) Copy(path, name string) error { return f.copy(path, f.Kept(name)) }

// copy gives the copy the file's time, as a link would have. It leaves nothing if it fails.
func (f *Folder) copy(from, to string) error {
	source, err := Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	target, err := Create(to)
	if err != nil {
		return err
	}
	err = errors.Join(fill(target, source, info.Size()), target.Close())
	if err == nil {
		err = os.Chtimes(to, info.ModTime(), info.ModTime())
	}
	if err != nil {
		_ = os.Remove(to)
		return err
	}
	f.added.Add(info.Size())
	return nil
}

func fill(target, source *os.File, size int64) error {
	if size >= largeCopy {
		var disk unix.Statfs_t
		switch {
		case clone(target, source) == nil:
			return nil
		case size > MaxCopy:
			return ErrTooLarge
		case unix.Fstatfs(int(target.Fd()), &disk) == nil && int64(disk.Bavail)*int64(disk.Bsize) < size+reserve: //nolint:unconvert // 32 bits on macOS
			return unix.ENOSPC
		}
	}
	_, err := io.Copy(target, io.LimitReader(source, size))
	return err
}

// Open opens a regular file to read it. It follows no link at the path's end, and blocks on nothing.
func Open(path string) (*os.File, error) {
	f, err := openFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = f.Close()
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	return f, nil
}

// openFile spares a file the system calls with which [os.OpenFile] offers it to the poller.
func openFile(path string, flags int) (*os.File, error) {
	for {
		fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0o600)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		} else if !errors.Is(err, unix.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

// Drop removes a kept file that is not needed after all.
func (f *Folder) Drop(name string, size int64) {
	if os.Remove(f.Kept(name)) == nil {
		f.added.Add(-size)
	}
}

// MarkRebuildable tells the budget which kept files go first. It is given their paths in a workspace, by name.
func (f *Folder) MarkRebuildable(id, workspace string, paths map[string]string) {
	if len(paths) == 0 {
		return
	}
	fields := []string{workspace}
	for name, path := range paths {
		fields = append(fields, name, path)
	}
	_ = writeNew(f.dir+"/"+rebuildableDir+"/"+id, []byte(strings.Join(fields, "\x00"))) // Without the mark, the files are only kept longer.
}
