package git

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"
)

// lock is git's own kind of lock on a file: a file beside it, which becomes its next version.
type lock struct {
	root *os.Root
	name string
	file *os.File // This is nil once the lock has been given up.
}

// lockFile waits for a moment if git holds the lock, as it does during every `git status`.
func lockFile(root *os.Root, name string) (*lock, error) {
	const patience, pause = time.Second, 20 * time.Millisecond
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return nil, err
	}
	for waited := time.Duration(0); ; waited += pause {
		file, err := root.OpenFile(name+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err == nil {
			return &lock{root, name, file}, nil
		}
		if !errors.Is(err, fs.ErrExist) || waited >= patience {
			return nil, err
		}
		time.Sleep(pause)
	}
}

// commit replaces the file, or removes it if data is nil, and gives up the lock.
func (l *lock) commit(data []byte) error {
	defer l.release()
	if data == nil {
		return removeIfPresent(l.root, l.name)
	}
	if _, err := l.file.Write(data); err != nil {
		return err
	}
	if err := l.file.Sync(); err != nil {
		return err
	}
	// Git leaves the folders of deleted refs behind, and an empty folder may have this name.
	if info, err := l.root.Lstat(l.name); err == nil && info.IsDir() {
		_ = l.root.Remove(l.name)
	}
	if err := l.root.Rename(l.name+".lock", l.name); err != nil {
		return err
	}
	err := l.file.Close()
	l.file = nil
	return err
}

// release gives up the lock without changing the file. It does nothing after a commit.
func (l *lock) release() {
	if l.file == nil {
		return
	}
	_ = l.file.Close()
	l.file = nil
	_ = removeIfPresent(l.root, l.name+".lock")
}

// removeIfPresent removes a file, and the folders that only this file needed. Folders like refs/heads stay.
func removeIfPresent(root *os.Root, name string) error {
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for dir := path.Dir(name); strings.Count(strings.TrimPrefix(dir, "logs/"), "/") > 1; dir = path.Dir(dir) {
		if root.Remove(dir) != nil {
			break
		}
	}
	return nil
}
