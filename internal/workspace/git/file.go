package git

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/belay/belay/internal/platform/textfile"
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
	text, ok = textfile.ReadStart(path, 256<<10, 0)
	return strings.TrimSpace(text), ok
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

// entryCount reads the number of entries from the header of an index or a pack, which are laid out alike.
// An absent file has none. It follows no link, which could lead to another repository's file.
func entryCount(path string) (uint32, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer f.Close()
	var header [headerSize]byte
	_, err = io.ReadFull(io.NewSectionReader(f, 0, headerSize), header[:])
	return binary.BigEndian.Uint32(header[8:]), err
}
