package local

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// createFolder and createFile follow no link, which a running command could plant.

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
