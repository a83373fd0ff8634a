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

// maxIndex is the most bytes that are read of git's index, enough for two million files.
const maxIndex = 256 << 20

// index is what one repository tracks. The nil value tracks nothing.
type index struct {
	top   string                   // It ends in a separator.
	paths func() []git.TrackedPath // It reads the index when it is first called.
}

// index returns the index of the repository at dir. An index that cannot be read tracks nothing.
func (t Tree) index(dir string) *index {
	return &index{top: withSeparator(dir), paths: sync.OnceValue(func() []git.TrackedPath {
		own, _ := t.GitFolders(dir)
		read := func(name string) []byte { return t.indexFile(filepath.Join(own, name)) }
		paths, _ := git.Tracked(read("index"), read)
		return paths
	})}
}

func (t Tree) indexFile(path string) []byte {
	f, err := t.Files.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || info.Size() > maxIndex {
		return nil
	}
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, _ = data.ReadFrom(io.LimitReader(f, maxIndex)) // What is cut short does not parse.
	return data.Bytes()
}

// from gives the tracked paths from the first that is not before name.
func (x *index) from(name string) (rest []git.TrackedPath, found bool) {
	paths := x.paths()
	i, found := slices.BinarySearchFunc(paths, name, func(p git.TrackedPath, name string) int { return strings.Compare(p.Name, name) })
	return paths[i:], found
}

// tracks reports whether git tracks a real path, or anything below it.
func (x *index) tracks(path string) bool {
	if x == nil {
		return false
	}
	name := filepath.ToSlash(path[len(x.top):])
	_, found := x.from(name)
	below, _ := x.from(name + "/")
	return found || len(below) > 0 && strings.HasPrefix(below[0].Name, name+"/")
}

// LeftOut gives the real paths that git tracks and a sparse checkout leaves off the disk: the path
// given, those below it, or a folder that holds it. A folder's path ends in a separator.
func LeftOut(files sandbox.Files, real string) (paths []string) {
	t := Tree{Files: files, Root: real}
	top, found := t.Repository()
	if !found {
		return nil
	}
	if own, _ := t.GitFolders(top); !t.has(filepath.Join(own, "info", "sparse-checkout")) {
		return nil
	}
	x := t.index(top)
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
