// Package listing reads what GNU find prints of another machine's files, and
// presents it as an [fs.File]. The package only parses: it reaches no file and no machine.
package listing

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Format gives the argument of -printf, quoted for a shell, given the directive for an entry's path.
func Format(name string) string { return `'%y %m %s %i %T@ %C@\0` + name + `\0%l\0'` }

// Entry is one file as it was listed. It is an [fs.FileInfo].
type Entry struct {
	Path              string
	Type, Perm        fs.FileMode
	Bytes             int64
	Inode             uint64
	Modified, Changed int64  // Both times are in nanoseconds.
	Target            string // Target is where a link leads.
}

// Next reads the first entry. Its path has no "..", and is not absolute.
func Next(data []byte) (e Entry, rest []byte, _ error) {
	parts := bytes.SplitN(data, []byte{0}, 4)
	fields := strings.Fields(string(parts[0]))
	if len(parts) < 4 || len(fields) != 6 {
		return e, nil, errors.New("the sandbox sent a damaged list of files")
	}
	e.Path, e.Target = strings.TrimPrefix(string(parts[1]), "./"), string(parts[2])
	switch fields[0] {
	case "f":
	case "d":
		e.Type = fs.ModeDir
	case "l":
		e.Type = fs.ModeSymlink
	default:
		e.Type = fs.ModeIrregular
	}
	perm, permErr := strconv.ParseUint(fields[1], 8, 32)
	size, sizeErr := strconv.ParseUint(fields[2], 10, 62)
	inode, inodeErr := strconv.ParseUint(fields[3], 10, 64)
	e.Perm, e.Bytes, e.Inode = fs.FileMode(perm).Perm(), int64(size), inode
	e.Modified, e.Changed = Nanoseconds(fields[4]), Nanoseconds(fields[5])
	// fs.ValidPath would also refuse a name that is not UTF-8.
	if errors.Join(permErr, sizeErr, inodeErr) != nil || !fs.ValidPath(strings.ToValidUTF8(e.Path, "?")) {
		return e, nil, fmt.Errorf("the sandbox listed a file that cannot be: %.200q", e.Path)
	}
	return e, parts[3], nil
}

// Nanoseconds reads seconds with a fraction. What is no number is zero.
func Nanoseconds(text string) int64 {
	whole, fraction, _ := strings.Cut(text, ".")
	n, _ := strconv.ParseInt(whole+(fraction + "000000000")[:9], 10, 64)
	return n
}

// Parse reads all entries.
func Parse(data []byte) (entries []Entry, err error) {
	for len(data) > 0 && err == nil {
		var e Entry
		e, data, err = Next(data)
		entries = append(entries, e)
	}
	return entries, err
}

// Name implements [fs.FileInfo].
func (e Entry) Name() string { return path.Base(e.Path) }

// Size implements [fs.FileInfo].
func (e Entry) Size() int64 { return e.Bytes }

// Mode implements [fs.FileInfo].
func (e Entry) Mode() fs.FileMode { return e.Type | e.Perm }

// ModTime implements [fs.FileInfo].
func (e Entry) ModTime() time.Time { return time.Unix(0, e.Modified) }

// IsDir implements [fs.FileInfo].
func (e Entry) IsDir() bool { return e.Type == fs.ModeDir }

// Sys implements [fs.FileInfo].
func (Entry) Sys() any { return nil }

// File gives an open file.
func File(info Entry, content io.Reader) fs.File { return file{content, info} }

type file struct {
	io.Reader
	info Entry
}

func (f file) Stat() (fs.FileInfo, error) { return f.info, nil }
func (file) Close() error                 { return nil }

// Folder gives an open folder.
func Folder(info Entry, entries []Entry) fs.ReadDirFile { return &folder{file{info: info}, entries} }

type folder struct {
	file
	left []Entry
}

func (*folder) Read([]byte) (int, error) { return 0, syscall.EISDIR }

func (f *folder) ReadDir(n int) (entries []fs.DirEntry, _ error) {
	if n > 0 && len(f.left) == 0 {
		return nil, io.EOF
	}
	for ; len(f.left) > 0 && (n <= 0 || len(entries) < n); f.left = f.left[1:] {
		entries = append(entries, fs.FileInfoToDirEntry(f.left[0]))
	}
	return entries, nil
}
