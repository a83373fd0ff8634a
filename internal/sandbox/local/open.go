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

// openChecked looks first, because merely opening a device or a FIFO has effects.
// It looks again afterwards, because the file may have been swapped in between.
func openChecked(look func(*unix.Stat_t) error, open func(flags int) (int, error)) (int, error) {
	var st unix.Stat_t
	if look(&st) == nil {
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
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0) // keeps it out of Go's poller
	}
	if err != nil {
		closeFD(fd)
		return -1, err
	}
	return fd, nil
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
		// An old kernel, a seccomp filter or a passing failure. Should the file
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
		case unix.ELOOP, unix.ENOTDIR: // with O_DIRECTORY, a link gives the second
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
