package output

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// These bound what is kept of one output, and of all of a session's. The oldest files make room for new ones.
const (
	maxFile    = 32 << 20
	maxSession = 256 << 20
	maxFiles   = 1000
)

// Folder holds the long outputs of one session, for its owner. It is safe for concurrent use.
// Nothing is read or made on the disk until an output is long.
type Folder struct {
	// Dir is the folder's real path on this machine.
	Dir string

	// Seen is the path at which the session's calls find the folder.
	Seen string

	mu       sync.Mutex
	listed   bool
	complete []entry // The oldest comes first.
	size     int64   // The size includes the files that are being written.
}

type entry struct {
	name string
	size int64
}

// list finds the files of the session's earlier owners. The caller holds the lock.
func (f *Folder) list() {
	if f.listed {
		return
	}
	f.listed = true
	entries, _ := os.ReadDir(f.Dir) // There may be no folder yet.
	var files []os.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b os.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, info := range files {
		f.complete = append(f.complete, entry{info.Name(), info.Size()})
		f.size += info.Size()
	}
}

// reserve makes room for some bytes, and returns how many of them fit.
func (f *Folder) reserve(size int64) int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.complete) > 0 && (f.size+size > maxSession || len(f.complete) >= maxFiles) {
		f.drop(f.complete[0].name)
	}
	size = max(min(size, maxSession-f.size), 0)
	f.size += size
	return size
}

// drop removes a complete file, if there is one of that name. The caller holds the lock.
func (f *Folder) drop(name string) {
	i := slices.IndexFunc(f.complete, func(e entry) bool { return e.name == name })
	if i < 0 {
		return
	}
	_ = os.Remove(filepath.Join(f.Dir, name)) // An unconfined command may have removed the file.
	f.size -= f.complete[i].size
	f.complete = slices.Delete(f.complete, i, i+1)
}

// RemoveNamedIn removes the files that a result names.
func (f *Folder) RemoveNamedIn(result string) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range slices.Clone(f.complete) {
		if strings.Contains(result, e.name) {
			f.drop(e.name)
		}
	}
}

// file is an output that is being written.
type file struct {
	folder *Folder
	name   string
	out    *os.File
	sum    hash.Hash
	size   int64
	cut    error // The error says why the file takes no more.
}

var (
	errFileFull    = fmt.Errorf("a file takes at most %d MiB", maxFile>>20)
	errSessionFull = fmt.Errorf("a session's files take at most %d MiB", maxSession>>20)
	errNoFolder    = errors.New("this session has no folder for it")
)

func (f *Folder) create() (*file, error) {
	if f == nil {
		return nil, errNoFolder
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.list()
	if err := os.MkdirAll(f.Dir, 0o700); err != nil {
		return nil, err
	}
	name := "unfinished-" + strings.ToLower(rand.Text()[:8]) + ".txt"
	out, err := os.OpenFile(filepath.Join(f.Dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return &file{folder: f, name: name, out: out, sum: sha256.New()}, nil
}

// add writes as much as fits, and never a part of a character.
func (f *file) add(text string) {
	if f.cut != nil {
		return
	}
	wanted := min(int64(len(text)), maxFile-f.size)
	granted := f.folder.reserve(wanted)
	n := int(granted)
	if n < len(text) {
		f.cut = errFileFull
		if granted < wanted {
			f.cut = errSessionFull
		}
		for n > 0 && !utf8.RuneStart(text[n]) {
			n--
		}
	}
	data := []byte(text[:n])
	written, err := f.out.Write(data)
	if err != nil {
		f.cut = errors.Unwrap(err) // The result names the path already.
	}
	f.sum.Write(data[:written])
	f.size += int64(written)
	f.folder.release(granted - int64(written))
}

func (f *Folder) release(size int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.size -= size
}

// complete names the file after its content, so that a call which is repeated to no effect has the same result.
func (f *file) complete() {
	_ = f.out.Close() // Nothing was buffered.
	folder, name := f.folder, fmt.Sprintf("%.6x.txt", f.sum.Sum(nil))
	folder.mu.Lock()
	defer folder.mu.Unlock()
	folder.drop(name)
	if os.Rename(f.path(), filepath.Join(folder.Dir, name)) == nil {
		f.name = name
	}
	folder.complete = append(folder.complete, entry{f.name, f.size})
}

func (f *file) discard() {
	_ = f.out.Close()
	_ = os.Remove(f.path())
	f.folder.release(f.size)
}

func (f *file) path() string { return filepath.Join(f.folder.Dir, f.name) }
