package walk

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// node is an entry, a folder or the failure to read one.
type node struct {
	Entry
	children func() []node // children is set on a folder, and reads the folder only once.
	err      error
}

// batches yields the tree's entries in order. It adds to wg the goroutines
// that read folders ahead of it.
func (t Tree) batches(ctx context.Context, wg *sync.WaitGroup) iter.Seq[[]node] {
	return func(yield func([]node) bool) {
		pending := make([]node, 0, batchSize)
		var descend func([]node) bool
		descend = func(nodes []node) bool {
			readAhead(ctx, wg, nodes)
			for _, n := range nodes {
				if n.children != nil {
					if ctx.Err() != nil || !descend(n.children()) {
						return false
					}
				} else if pending = append(pending, n); len(pending) == batchSize {
					if !yield(pending) {
						return false
					}
					pending = make([]node, 0, batchSize)
				}
			}
			return true
		}
		if descend(t.list(t.Root, "", t.rootScope())) && len(pending) > 0 {
			yield(pending)
		}
	}
}

// readAhead reads the folders among nodes from the last to the first, so that
// it and the descent, which starts at the first, do not wait for each other.
func readAhead(ctx context.Context, wg *sync.WaitGroup, nodes []node) {
	if !slices.ContainsFunc(nodes, func(n node) bool { return n.children != nil }) {
		return
	}
	wg.Go(func() {
		for _, n := range slices.Backward(nodes) {
			if n.children != nil && ctx.Err() == nil {
				n.children()
			}
		}
	})
}

// scope is what decides which entries of a folder are ignored.
type scope struct {
	rules *rules
	index *Index // index is set only for a search.

	// inIgnored is set in an ignored folder, where only what git tracks counts.
	inIgnored bool
}

func (t Tree) rootScope() scope {
	s := scope{rules: t.inherited()}
	if t.Search {
		s.index = t.Index(maxIndex)
	}
	return s
}

// list returns what is not ignored in dir, sorted. Its path below the root is
// prefix, which is empty or ends in a slash.
func (t Tree) list(dir, prefix string, s scope) []node {
	entries, err := t.readDir(dir)
	if err != nil {
		return []node{{err: err}}
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	if has(".git") {
		s = scope{rules: t.repository(dir)} // An outer repository's rules stop here.
		if t.Search {
			s.index = t.index(dir, maxIndex)
		}
	}
	if has(".gitignore") {
		s.rules = t.gitignore(s.rules, dir)
	}

	base := withSeparator(dir)
	nodes := make([]node, 0, len(entries))
	for _, e := range entries {
		path, rel := base+e.Name(), prefix+e.Name()
		if e.Name() == ".git" || e.IsDir() && t.Skip != nil && t.Skip(rel) {
			continue
		}
		matched := s.inIgnored || s.rules.match(path, e.IsDir())
		ignored := matched && !s.index.Tracks(path, false) && !s.index.Tracks(path, true)
		n := node{Entry: Entry{DirEntry: e, Path: path, Rel: rel, Ignored: ignored}}
		if n.Ignored && !t.Search {
			continue
		}
		if e.IsDir() && !n.Ignored {
			inner := scope{rules: s.rules, index: s.index, inIgnored: matched}
			n.children = sync.OnceValue(func() []node { return t.list(path, rel+"/", inner) })
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func (t Tree) readDir(dir string) ([]fs.DirEntry, error) {
	f, err := t.Files.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	d, ok := f.(fs.ReadDirFile)
	if !ok {
		return nil, &fs.PathError{Op: "readdir", Path: dir, Err: errors.New("not a folder")}
	}
	return d.ReadDir(-1)
}

func withSeparator(dir string) string {
	return strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator)
}
