package local

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

var errReadOnly = fmt.Errorf("the file is read-only: %w", fs.ErrPermission)

// WriteFile replaces a file's content, or creates it and its folders, and
// syncs it. It follows no link. The content is written to a draft that is then
// renamed, so a crash or a full disk leaves the old file whole.
//
// The file keeps its mode, owner and extended attributes. A file that a rename
// would change in another way, by parting it from its other hard links or
// giving it a new owner, is refused.
func (s *Sandbox) WriteFile(path string, data []byte) error {
	if err := s.writeFile(path, data); err != nil {
		return pathError("write", path, err)
	}
	return nil
}

// openFolderOf creates the folder of a path if it is missing.
func (s *Sandbox) openFolderOf(path string) (int, error) {
	if s.isPrivate(path) {
		return s.openPrivate(path, true)
	}
	dir, err := openNoLinks(filepath.Dir(path), searchFlags)
	if errors.Is(err, fs.ErrNotExist) {
		return walk(filepath.Dir(path), true)
	}
	return dir, err
}

func (s *Sandbox) writeFile(path string, data []byte) error {
	switch {
	case s.ControlsGit(path):
		return errControlsGit
	case !isReal(path):
		return errNotReal
	case s.inOthersCaches(path):
		return errOthersCaches
	case !s.isPrivate(path):
		confirm := s.reserveShared(path)
		defer confirm()
	}
	dir, err := s.openFolderOf(path)
	if err != nil {
		return err
	}
	defer closeFD(dir)

	t := target{dir: dir, name: filepath.Base(path)}
	if err := t.inspect(); err != nil {
		return err
	}
	err = t.writeUnnamed(data)
	if errors.Is(err, errors.ErrUnsupported) {
		err = t.writeNamed(data)
	}
	if err != nil {
		return err
	}
	return syncFolder(dir)
}

// target is the file that a write creates or replaces.
type target struct {
	dir  int
	name string
	old  *unix.Stat_t // old is nil for a new file.
}

// inspect notes the file that is there now, and refuses one that must not be replaced.
func (t *target) inspect() error {
	var st unix.Stat_t
	switch err := unix.Fstatat(t.dir, t.name, &st, unix.AT_SYMLINK_NOFOLLOW); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	}
	if err := checkKind(&st); err != nil {
		return err
	}
	switch {
	case st.Mode&unix.S_IFMT == unix.S_IFDIR:
		return unix.EISDIR
	case st.Mode&0o222 == 0: // Root could write the file, but the mode says what the person wants.
		return errReadOnly
	case st.Nlink > 1:
		// Writing in place is no way out: it can tear, and it would change the
		// file under names that policy never judged.
		return fmt.Errorf("the file has %d hard links, and replacing it would break them; "+
			"use a shell command to change it under all its names, or to copy it first", st.Nlink)
	}
	t.old = &st
	// A rename asks only for the right to change the folder.
	return unix.Faccessat(t.dir, t.name, unix.W_OK, 0)
}

// draftMode lets the umask shape a new file, and keeps the draft of an
// existing one private until it has been given that file's mode.
func (t *target) draftMode() uint32 {
	if t.old == nil {
		return 0o666
	}
	return 0o600
}

// writeUnnamed uses a draft that has no name until it is complete, so that a
// crash leaves nothing behind. It returns [errors.ErrUnsupported] if it cannot.
func (t *target) writeUnnamed(data []byte) error {
	fd, err := createUnnamed(t.dir, t.draftMode())
	if err != nil {
		return errors.ErrUnsupported
	}
	f := os.NewFile(uintptr(fd), t.name)
	defer f.Close()
	if err := t.fill(f, data); err != nil {
		return err
	}
	if t.old == nil && linkUnnamed(fd, t.dir, t.name) == nil {
		return nil
	}
	draft := draftName()
	if linkUnnamed(fd, t.dir, draft) != nil {
		return errors.ErrUnsupported
	}
	return t.replaceWith(draft)
}

func (t *target) writeNamed(data []byte) error {
	draft := draftName()
	fd, err := openAt(t.dir, draft, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, t.draftMode())
	if err != nil {
		return fmt.Errorf("cannot create a file in its folder: %w", err)
	}
	f := os.NewFile(uintptr(fd), t.name)
	defer f.Close()
	if err := t.fill(f, data); err != nil {
		_ = unix.Unlinkat(t.dir, draft, 0)
		return err
	}
	return t.replaceWith(draft)
}

func draftName() string { return ".belay-" + rand.Text() + ".tmp" }

// fill makes a draft all that the file is to be, on disk.
func (t *target) fill(draft *os.File, data []byte) error {
	if _, err := draft.Write(data); err != nil {
		return err
	}
	if t.old != nil {
		if err := t.copyMetadata(int(draft.Fd())); err != nil {
			return err
		}
	}
	return draft.Sync()
}

func (t *target) replaceWith(draft string) error {
	err := unix.Renameat(t.dir, draft, t.dir, t.name)
	if err != nil {
		_ = unix.Unlinkat(t.dir, draft, 0)
		return fmt.Errorf("cannot replace the file: %w", err)
	}
	return nil
}

// copyMetadata sets the mode last, as a change of owner clears the setuid bit.
// It sets only what differs, as some file systems can set neither.
func (t *target) copyMetadata(draft int) error {
	var st unix.Stat_t
	if err := unix.Fstat(draft, &st); err != nil {
		return err
	}
	if st.Uid != t.old.Uid || st.Gid != t.old.Gid {
		if err := unix.Fchown(draft, int(t.old.Uid), int(t.old.Gid)); err != nil {
			return fmt.Errorf("cannot replace the file and keep its owner %d:%d: %w", t.old.Uid, t.old.Gid, err)
		}
	}
	t.copyAttributes(draft)
	if st.Mode == t.old.Mode {
		return nil
	}
	return unix.Fchmod(draft, uint32(t.old.Mode&0o7777)) //nolint:unconvert // The mode has 16 bits on macOS.
}

// copyAttributes copies the extended attributes that this user may, which on
// Linux hold the access list too.
func (t *target) copyAttributes(draft int) {
	old, err := openAt(t.dir, t.name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return
	}
	defer closeFD(old)
	if n, err := unix.Flistxattr(old, nil); err != nil || n == 0 {
		return
	}
	buf := make([]byte, 64<<10)
	n, err := unix.Flistxattr(old, buf)
	if err != nil {
		return
	}
	for name := range strings.SplitSeq(string(buf[:n]), "\x00") {
		if name == "" || name == "security.capability" { // Capabilities were granted to the old content only.
			continue
		}
		if n, err := unix.Fgetxattr(old, name, buf); err == nil {
			_ = unix.Fsetxattr(draft, name, buf[:n], 0)
		}
	}
}

// syncFolder makes a new name last, where the folder can be read and synced at all.
func syncFolder(dir int) error {
	fd, err := openAt(dir, ".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err == nil {
		defer closeFD(fd)
		err = unix.Fsync(fd)
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
