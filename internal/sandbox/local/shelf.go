package local

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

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
