package walk

import (
	"bytes"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/git"
)

// maxIndex is the most bytes that a search reads of git's index, enough for two million files.
const maxIndex = 256 << 20

// Index is what one repository tracks. The nil value tracks nothing.
type Index struct {
	top   string                   // top ends in a separator.
	paths func() []git.TrackedPath // paths reads the index when it is first called.
}

// Index gives the index of the repository that holds the root, if there is one. An index over a limit in bytes tracks nothing.
func (t Tree) Index(limit int64) *Index {
	if dirs, found := t.ancestors(); found {
		return t.index(dirs[0], limit)
	}
	return nil
}

func (t Tree) index(dir string, limit int64) *Index {
	return &Index{top: withSeparator(dir), paths: sync.OnceValue(func() []git.TrackedPath {
		own, _ := t.gitFolders(dir)
		read := func(name string) []byte { return t.indexFile(filepath.Join(own, name), limit) }
		return git.Tracked(read("index"), read)
	})}
}

func (t Tree) indexFile(path string, limit int64) []byte {
	f, err := t.Files.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	var data bytes.Buffer
	if info, err := f.Stat(); err == nil && info.Size() > limit {
		return nil
	} else if err == nil {
		data.Grow(int(info.Size()) + bytes.MinRead)
	}
	_, _ = data.ReadFrom(io.LimitReader(f, limit)) // The paths before a failure still count.
	return data.Bytes()
}

// Tracks reports whether git tracks a file, or anything in a folder, by its real path.
func (x *Index) Tracks(path string, isDir bool) bool {
	if x == nil || !strings.HasPrefix(path+"/", x.top) {
		return false
	}
	if isDir {
		path = withSeparator(path)
	}
	name, paths := strings.TrimPrefix(path, x.top), x.paths()
	i, found := slices.BinarySearchFunc(paths, name, func(p git.TrackedPath, name string) int { return strings.Compare(p.Name, name) })
	return found || isDir && i < len(paths) && strings.HasPrefix(paths[i].Name, name)
}

// LeftOut gives the real paths that git tracks and a sparse checkout leaves off the disk: the path
// given, those below it, or a folder that holds it. A folder's path ends in a separator.
func LeftOut(files sandbox.Files, real string) (paths []string) {
	t := Tree{Files: files, Root: real}
	x := t.Index(maxIndex)
	if x == nil {
		return nil
	}
	if own, _ := t.gitFolders(x.top); !t.has(filepath.Join(own, "info", "sparse-checkout")) {
		return nil
	}
	name := filepath.ToSlash(withSeparator(real)[len(x.top):])
	for _, p := range x.paths() {
		holdsIt := strings.HasSuffix(p.Name, "/") && strings.HasPrefix(name, p.Name)
		if p.LeftOut && (holdsIt || strings.HasPrefix(p.Name, name) || p.Name == strings.TrimSuffix(name, "/")) {
			paths = append(paths, x.top+filepath.FromSlash(p.Name))
		}
	}
	return paths
}

func (t Tree) has(path string) bool {
	f, err := t.Files.Open(path)
	if err == nil {
		_ = f.Close()
	}
	return err == nil
}
