package git

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"
)

// File is a file of a git folder.
type File struct {
	Data     []byte
	Modified time.Time
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

var errNotRegular = errors.New("not a regular file")

// openRegular opens a regular file, and never blocks on anything else.
func openRegular(path string) (*os.File, fs.FileInfo, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, nil, err
	} else if !info.Mode().IsRegular() {
		return nil, nil, &fs.PathError{Op: "open", Path: path, Err: errNotRegular}
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, nil, &fs.PathError{Op: "open", Path: path, Err: errNotRegular}
	}
	return file, info, nil
}

// readSmall reads the start of a regular file, without the space around it.
func readSmall(path string) (text string, ok bool) {
	file, _, err := openRegular(path)
	if err != nil {
		return "", false
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, 256<<10))
	return strings.TrimSpace(string(data)), err == nil
}

// readFile reads all of a regular file, up to a limit that no index reaches.
func readFile(path string) (File, error) { return readFileUpTo(path, 1<<30) }

func readFileUpTo(path string, limit int64) (File, error) {
	file, info, err := openRegular(path)
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	if info.Size() > limit {
		return File{}, &fs.PathError{Op: "read", Path: path, Err: syscall.EFBIG}
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return File{Data: data, Modified: info.ModTime()}, err
}

// readIfPresent is readFile, but gives no data and no error for a file that is absent.
func readIfPresent(path string) (File, error) {
	file, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return File{}, nil
	}
	return file, err
}
