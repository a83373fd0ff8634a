package gitguard

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

const (
	// maxFile bounds what is read of a config, a hook or a list of steps.
	maxFile = 4 << 20

	// maxEntries bounds what is listed of a folder of hooks.
	maxEntries = 1000

	// asideSuffix ends the name of a file that has been put out of git's way.
	asideSuffix = ".refused"

	readFlags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
)

var errNotRegular = errors.New("it is not a regular file")

// lstat describes a path without following a link. The result is zero if there is nothing there.
func lstat(path string) (st unix.Stat_t) {
	if unix.Lstat(path, &st) != nil {
		return unix.Stat_t{}
	}
	return st
}

func exists(path string) bool   { return lstat(path).Mode != 0 }
func isFolder(path string) bool { return lstat(path).Mode&unix.S_IFMT == unix.S_IFDIR }
func isLink(path string) bool   { return lstat(path).Mode&unix.S_IFMT == unix.S_IFLNK }

func isSameFile(one, other string) bool {
	first, firstErr := os.Lstat(one)
	second, secondErr := os.Lstat(other)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// readFile follows links, as git does, and never opens anything but a regular file.
func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errNotRegular
	}
	return readOpened(unix.Open(path, readFlags, 0))
}

func readOpened(fd int, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		_ = unix.Close(fd)
		return nil, errNotRegular
	}
	file := os.NewFile(uintptr(fd), "")
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(data) > maxFile {
		return nil, unix.EFBIG
	}
	return data, err
}

func readFolder(dir string) []fs.DirEntry {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	folder := os.NewFile(uintptr(fd), dir)
	defer folder.Close()
	entries, _ := folder.ReadDir(maxEntries)
	return entries
}

// folder is an open folder in which belay acts for a command. Its path passed through no link, and no
// link in it is followed, so that the command cannot redirect what belay does there to another place.
type folder struct {
	fd   int
	path string

	// record tells the watcher of a write that is about to be made.
	record func(op sandbox.Op, path, to string) error
}

// folderOf opens the folder that holds a path. The caller closes it.
func (g *Guard) folderOf(path string, cause sandbox.Write) (folder, error) {
	f := folder{path: filepath.Dir(path)}
	f.record = func(op sandbox.Op, path, to string) error {
		if g.Watcher == nil {
			return nil
		}
		cause.Op, cause.Path, cause.To = op, path, to
		return g.Watcher.Before(cause)
	}
	var err error
	f.fd, err = g.OpenFolder(f.path)
	return f, err
}

func (f folder) close() { _ = unix.Close(f.fd) }

func (f folder) read(name string) ([]byte, error) {
	return readOpened(unix.Openat(f.fd, name, readFlags|unix.O_NOFOLLOW, 0))
}

func (f folder) mode(name string) uint32 {
	var st unix.Stat_t
	if unix.Fstatat(f.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return 0o644
	}
	return uint32(st.Mode) & 0o777 //nolint:unconvert // It has 16 bits on macOS.
}

// replace puts a new file in place in one step. A descriptor that a command holds does not reach it.
func (f folder) replace(name string, data []byte, mode uint32) error {
	if err := f.record(sandbox.ModifyOrCreate, f.path+"/"+name, ""); err != nil {
		return err
	}
	draft := rand.Text() + ".lock"
	fd, err := unix.Openat(f.fd, draft, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), draft)
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(fs.FileMode(mode)), file.Close()); err == nil {
		err = unix.Renameat(f.fd, draft, f.fd, name)
	}
	if err != nil {
		_ = unix.Unlinkat(f.fd, draft, 0)
	}
	return err
}

// overwrite changes a file of lines in place, which keeps the mounts that are on it.
func (f folder) overwrite(name string, data []byte, oldSize int) error {
	if err := f.record(sandbox.Modify, f.path+"/"+name, ""); err != nil {
		return err
	}
	fd, err := unix.Openat(f.fd, name, unix.O_WRONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()

	// Until the file is cut, a reader finds blank lines after the new text and none of the old.
	padded := string(data) + strings.Repeat("\n", max(0, oldSize-len(data)))
	if _, err := file.WriteString(padded); err != nil {
		return err
	}
	return file.Truncate(int64(len(data)))
}

func (f folder) remove(name string) error {
	if err := f.record(sandbox.Remove, f.path+"/"+name, ""); err != nil {
		return err
	}
	return unix.Unlinkat(f.fd, name, 0)
}

// setAside gives a file a name that git does not read, and returns that name.
func (f folder) setAside(name string) (string, error) {
	aside := name + asideSuffix
	for n := 2; exists(f.path + "/" + aside); n++ {
		aside = name + "." + strconv.Itoa(n) + asideSuffix
	}
	_ = f.record(sandbox.Rename, f.path+"/"+name, f.path+"/"+aside) // Nothing is lost if that fails.
	err := unix.Renameat(f.fd, name, f.fd, aside)
	if errors.Is(err, unix.EACCES) && unix.Fchmodat(f.fd, ".", 0o755, 0) == nil {
		err = unix.Renameat(f.fd, name, f.fd, aside)
	}
	return aside, err
}
