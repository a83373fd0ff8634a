package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

var (
	errLink    = errors.New("the path now leads through a symbolic link")
	errNotReal = fmt.Errorf("not a resolved path: %w", fs.ErrInvalid)
)

// Open opens a regular file or a directory by its real path. It follows no
// link in any part of the path, and refuses other kinds of file.
func (s *Sandbox) Open(path string) (fs.File, error) {
	fd, err := s.openReadable(path)
	if err != nil {
		return nil, pathError("open", path, err)
	}
	return os.NewFile(uintptr(fd), path), nil
}

func (s *Sandbox) openReadable(path string) (int, error) {
	switch {
	case !isReal(path):
		return -1, errNotReal
	case s.inOthersCaches(path):
		return -1, errOthersCaches
	case s.isPrivate(path):
		return s.readPrivate(path)
	}
	if fd, ok := s.readOverlaid(path); ok {
		return fd, nil
	}
	return openChecked(
		func(st *unix.Stat_t) error { return unix.Lstat(path, st) },
		func(flags int) (int, error) { return openNoLinks(path, flags) })
}

// openChecked checks a file's kind first, because merely opening a device or a FIFO has effects.
// It checks again afterwards, because the file may have been swapped in between.
func openChecked(stat func(*unix.Stat_t) error, open func(flags int) (int, error)) (int, error) {
	var st unix.Stat_t
	if stat(&st) == nil {
		if err := checkKind(&st); err != nil {
			return -1, err
		}
	}
	fd, err := open(unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY)
	if err != nil {
		return -1, err
	}
	if err = unix.Fstat(fd, &st); err == nil {
		err = checkKind(&st)
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0) // This keeps the file out of Go's poller.
	}
	if err != nil {
		closeFD(fd)
		return -1, err
	}
	return fd, nil
}

// openCheckedAt is [openChecked] for one name in a folder.
func openCheckedAt(dir int, name string) (int, error) {
	return openChecked(
		func(st *unix.Stat_t) error { return unix.Fstatat(dir, name, st, unix.AT_SYMLINK_NOFOLLOW) },
		func(flags int) (int, error) { return openAt(dir, name, flags, 0) })
}

func isReal(path string) bool { return filepath.IsAbs(path) && filepath.Clean(path) == path }

// checkKind refuses all but regular files and directories.
func checkKind(st *unix.Stat_t) error {
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG, unix.S_IFDIR:
		return nil
	case unix.S_IFLNK:
		return errLink
	case unix.S_IFIFO:
		return errors.New("is a named pipe, not a regular file")
	case unix.S_IFSOCK:
		return errors.New("is a socket, not a regular file")
	default:
		return errors.New("is a device, not a regular file")
	}
}

// openNoLinks opens a real path, and fails if any part of it is a link.
func openNoLinks(path string, flags int) (int, error) {
	fd, err := openWhole(path, flags|unix.O_CLOEXEC)
	errno, failed := errors.AsType[unix.Errno](err)
	if !failed {
		return fd, err
	}
	switch errno {
	case unix.ELOOP:
		return -1, errLink
	case unix.ENOSYS, unix.EPERM, unix.EINVAL, unix.EINTR, unix.EAGAIN:
		// The cause is an old kernel, a seccomp filter or a passing failure. Should the file
		// itself be the cause, the walk finds that again.
		dir, err := walk(filepath.Dir(path), false)
		if err != nil {
			return -1, err
		}
		defer closeFD(dir)
		return openAt(dir, filepath.Base(path), flags, 0)
	}
	return -1, err
}

// walk opens a folder one name at a time, each from the descriptor of the one
// before, and if asked creates those that are missing.
func walk(path string, create bool) (int, error) {
	dir, err := openAt(unix.AT_FDCWD, "/", searchFlags, 0)
	if err != nil {
		return -1, err
	}
	return walkFrom(dir, path, create)
}

// walkFrom takes over the descriptor of the folder that it starts from.
func walkFrom(dir int, path string, create bool) (int, error) {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		next, err := openAt(dir, name, searchFlags, 0)
		if create && errors.Is(err, fs.ErrNotExist) {
			if err = makeFolder(dir, name); err == nil {
				next, err = openAt(dir, name, searchFlags, 0)
			}
		}
		closeFD(dir)
		if err != nil {
			return -1, err
		}
		dir = next
	}
	return dir, nil
}

// openAt opens one name in a folder, unless it is a link.
func openAt(dir int, name string, flags int, mode uint32) (int, error) {
	for {
		fd, err := unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, mode)
		switch err {
		case unix.EINTR:
			continue
		case unix.ELOOP, unix.ENOTDIR: // With O_DIRECTORY, a link gives ENOTDIR.
			var st unix.Stat_t
			if unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Mode&unix.S_IFMT == unix.S_IFLNK {
				return -1, errLink
			}
		}
		return fd, err
	}
}

// closeFD closes a descriptor that holds no unsaved data.
func closeFD(fd int) { _ = unix.Close(fd) }

// createFolder follows no link, which a running command could plant. Nor does createFile.

func createFolder(real string, mode uint32) error {
	dir, err := walk(filepath.Dir(real), true)
	if err != nil {
		return err
	}
	defer closeFD(dir)
	return unix.Mkdirat(dir, filepath.Base(real), mode)
}

func createFile(real string) error {
	dir, err := walk(filepath.Dir(real), true)
	if err != nil {
		return err
	}
	defer closeFD(dir)
	fd, err := openAt(dir, filepath.Base(real), unix.O_RDONLY|unix.O_CREAT|unix.O_EXCL, 0o666)
	if err == nil {
		closeFD(fd)
	}
	return err
}

func makeFolder(dir int, name string) error {
	if err := unix.Mkdirat(dir, name, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(dir)
}

// removeTree also removes what is in read-only folders, such as Go's modules.
func removeTree(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
