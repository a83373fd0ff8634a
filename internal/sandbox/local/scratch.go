package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// Commands and file tools see one /tmp. With namespaces it is the session's own, and files
// in it are reached through the helper. Without, it is the host's, and [made] has the session's part.

// Scratch implements [sandbox.Scratch].
func (s *Sandbox) Scratch(real string) bool {
	if s.bounds == nil || sandbox.Holds(s.dir, real) {
		return false
	}
	if HasNamespaces() {
		return s.isPrivate(real)
	}
	if l := s.linkForScratch(real); l != nil && l.ready.Temp != "" && sandbox.Holds(l.ready.Temp, real) {
		return true
	}
	top, inside := temporaryTop(real)
	return inside && top != "" && s.made.allows(top)
}

// linkForScratch gives the helper, if one is running or must be started to bring back shelved files that a path may name.
func (s *Sandbox) linkForScratch(real string) *link {
	l := s.currentLink()
	if l == nil && s.hasShelf() && (HasNamespaces() || sandbox.Holds(s.shelvedPlace(), real)) {
		l, _ = s.liveLink(context.Background()) // The file is then reported missing.
	}
	return l
}

// temporaryTop gives the entry of /tmp or /dev/shm that a path lies in, or "" for one of those folders itself.
func temporaryTop(real string) (top string, inside bool) {
	for _, dir := range temporaryFolders() {
		switch rel, inside := sandbox.Below(dir, real); {
		case rel != "":
			return dir + "/" + firstPart(rel), true
		case inside:
			return "", true
		}
	}
	return "", false
}

func firstPart(rel string) string {
	name, _, _ := strings.Cut(rel, "/")
	return name
}

// isPrivate reports whether a path leads, for commands, into a temporary folder that is not the host's.
func (s *Sandbox) isPrivate(real string) bool {
	top, inside := temporaryTop(real)
	nearWorkspace := sandbox.Holds(s.dir, real) || top != "" && sandbox.Holds(top, s.dir)
	switch {
	case !inside, nearWorkspace, s.bounds == nil, !HasNamespaces():
		return false
	case top == "", !exists(top):
		return true
	}
	inTop := func(path string) bool { return sandbox.Holds(top, path) }
	if b := s.bounds(); slices.ContainsFunc(slices.Concat(b.named, b.private), inTop) {
		return false
	}
	l := s.currentLink()
	return l == nil || !slices.ContainsFunc(l.usualMounts(), func(m mount) bool { return inTop(m.Path) })
}

// stagePath gives a private path as it is below the helper's stage.
func stagePath(real string) string { return strings.TrimPrefix(real, "/dev") }

// openPrivate opens the folder that holds a private path. It starts a helper only to create the path,
// since nothing can be there before a helper runs.
func (s *Sandbox) openPrivate(real string, create bool) (dir int, err error) {
	l := s.linkForScratch(real)
	if top, _ := temporaryTop(real); create || top == "" {
		if l, err = s.liveLink(context.Background()); err != nil {
			return -1, err
		}
	}
	if l == nil {
		return -1, unix.ENOENT
	}
	return l.openStaged(filepath.Dir(stagePath(real)), create)
}

// openStaged opens a folder of the helper's stage.
func (l *link) openStaged(dir string, create bool) (int, error) {
	stage, err := l.borrow(request{Op: opStage})
	if err != nil {
		return -1, err
	}
	return walkFrom(stage, dir, create)
}

func (s *Sandbox) readPrivate(real string) (int, error) {
	fd := -1
	dir, err := s.openPrivate(real, false)
	if err == nil {
		defer closeFD(dir)
		fd, err = openCheckedAt(dir, filepath.Base(real))
	}
	if errors.Is(err, fs.ErrNotExist) && exists(real) {
		return -1, sandbox.ErrOnlyOnHost
	}
	return fd, err
}

// tracePrivate follows a path as commands would, through the links in the private folders and not the host's.
func (s *Sandbox) tracePrivate(path string) (route, error) {
	const nowhere = "/proc/self/fd/-1"
	stage := nowhere
	if l := s.linkForScratch(path); l != nil {
		if fd, err := l.borrow(request{Op: opStage}); err == nil {
			defer closeFD(fd)
			stage = fmt.Sprint("/proc/self/fd/", fd)
		}
	}
	return traceThrough(path, func(real string) string {
		if s.isPrivate(real) {
			return stage + stagePath(real)
		}
		return real
	})
}

// reserveShared records that a file tool is about to write in the host's /tmp, if that makes or replaces
// an entry of the session's. The function that it gives must be called after the write.
func (s *Sandbox) reserveShared(real string) (confirm func()) {
	top, _ := temporaryTop(real)
	if top == "" || !s.Scratch(real) {
		return func() {}
	}
	s.made.reserve(top)
	return s.made.confirm
}

// A turn that parks has no helper, and so no temporary folder. But the call that waits for
// approval often needs a file there. So its files wait on a shelf, for the session's next helper.
const (
	shelfFiles = "/files"
	shelfPlace = "/place" // shelfPlace holds the folder's path, which commands may have remembered.

	maxShelfBytes   = 256 << 20
	maxShelfEntries = 20_000
)

// Shelve keeps the session's temporary files for its next owner, as far as they fit. It comes before Close.
func (s *Sandbox) Shelve() {
	l := s.currentLink()
	if l == nil || !l.cfg.Confine || s.shelf == "" {
		return
	}
	temp, err := l.openTemp()
	if err != nil {
		return
	}
	defer temp.Close()

	names := slices.DeleteFunc(namesAt(temp, "."), func(name string) bool {
		isMountPoint := func(m mount) bool { return sandbox.Holds("/tmp/"+name, m.Path) }
		return l.cfg.Isolated && slices.ContainsFunc(l.usualMounts(), isMountPoint)
	})
	if len(names) == 0 || os.MkdirAll(s.shelf+shelfFiles, 0o700) != nil {
		return
	}
	if shelf, err := os.OpenRoot(s.shelf + shelfFiles); err == nil {
		defer shelf.Close()
		copyEntries(temp, shelf, names)
		_ = os.WriteFile(s.shelf+shelfPlace, []byte(l.ready.Temp), 0o600) // Without this file, the others come back under another path.
	}
}

func (s *Sandbox) hasShelf() bool { return s.shelf != "" && exists(s.shelf) }

// shelvedPlace gives the path that the last owner's temporary folder had on the host, if any.
func (s *Sandbox) shelvedPlace() string {
	if !s.hasShelf() {
		return ""
	}
	place, _ := readSmall(s.shelf + shelfPlace)
	return place
}

// unshelve fills a new helper's temporary folder.
func (s *Sandbox) unshelve(l *link) {
	if !l.cfg.Confine || !s.hasShelf() {
		return
	}
	defer removeTree(s.shelf)
	shelf, err := os.OpenRoot(s.shelf + shelfFiles)
	if err != nil {
		return
	}
	defer shelf.Close()
	if temp, err := l.openTemp(); err == nil {
		defer temp.Close()
		copyEntries(shelf, temp, namesAt(shelf, "."))
	}
}

// openTemp opens the folder that is the commands' TMPDIR.
func (l *link) openTemp() (*os.Root, error) {
	if !l.cfg.Isolated {
		return os.OpenRoot(l.ready.Temp)
	}
	temp, err := l.openStaged("/tmp", false)
	if err != nil {
		return nil, err
	}
	defer closeFD(temp)
	return os.OpenRoot(fmt.Sprint("/proc/self/fd/", temp))
}

func namesAt(root *os.Root, dir string) (names []string) {
	entries, _ := fs.ReadDir(root.FS(), dir) // What cannot be read is left out.
	for _, entry := range entries {
		names = append(names, filepath.Join(dir, entry.Name()))
	}
	return names
}

// copyEntries goes level by level, so that a limit costs the deepest files, which are seldom the model's own.
func copyEntries(from, to *os.Root, names []string) {
	room := int64(maxShelfBytes)
	for i := 0; i < min(len(names), maxShelfEntries); i++ {
		name := names[i]
		info, err := from.Lstat(name)
		switch {
		case err != nil:
		case info.IsDir():
			if to.Mkdir(name, info.Mode().Perm()|0o700) == nil {
				names = append(names, namesAt(from, name)...)
			}
		case info.Mode()&fs.ModeSymlink != 0:
			if target, err := from.Readlink(name); err == nil {
				_ = to.Symlink(target, name)
			}
		case info.Mode().IsRegular() && info.Size() <= room:
			room -= info.Size()
			if copyEntry(from, to, name, info) != nil {
				_ = to.Remove(name) // A part of a file must not pass for the whole.
			}
		}
	}
}

func copyEntry(from, to *os.Root, name string, info fs.FileInfo) error {
	source, err := from.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0) // A command may have put a pipe there since.
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(target, source, info.Size())
	return errors.Join(err, target.Chmod(info.Mode().Perm()), target.Close(), to.Chtimes(name, time.Time{}, info.ModTime()))
}
