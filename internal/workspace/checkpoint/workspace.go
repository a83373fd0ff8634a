package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/store"
)

// MaxFile is the size of the largest file that a checkpoint holds.
const MaxFile = 16 << 20

// Limits bounds what a checkpoint holds in all.
type Limits struct{ Entries, Bytes int64 }

// The default limits are above almost any project, and below most home directories.
const (
	MaxEntries = 100_000
	MaxBytes   = 1 << 30
)

// ErrUncovered marks a workspace that no checkpoint can be taken of.
var ErrUncovered = errors.New("the workspace has no checkpoints")

// Workspace takes checkpoints of a folder. It is not safe for concurrent use.
type Workspace struct {
	*Objects
	Files   sandbox.Files
	Limits  Limits          // zero for the defaults
	Private func() []string // real paths that are never captured; called once
	Cache   string          // the file that keeps stamps and hashes between processes, if any

	needed  map[string]bool     // folders that are covered even if they are ignored
	root    node                // as of the last scan
	fresh   bool                // root is from a scan of ours, and not from the cache
	dirty   bool                // root differs from the cache
	chosen  map[string][]string // if set, the only names that are looked at, by folder
	private map[string]bool
}

// node is an entry as it was found on disk. Once a scan has ended it never changes.
type node struct {
	item
	stamp    stamp // zero if it must not be trusted
	ignored  bool  // of a folder: it or one above it is ignored, and has no tracked file
	stale    bool  // its hash has yet to be worked out
	children []node
}

func workers() int { return min(runtime.GOMAXPROCS(0), 8) }

// Scan takes a checkpoint, and keeps it for the session. Given the real path of a
// file, it looks only there and takes the rest to be as at the last scan.
func (w *Workspace) Scan(ctx context.Context, only string) (Hash, error) {
	if w.private == nil {
		w.Limits = cmp.Or(w.Limits, Limits{MaxEntries, MaxBytes})
		w.loadCache()
		w.private = map[string]bool{}
		for _, path := range w.Private() {
			if rel, inside := w.Below(path); inside {
				w.private[rel] = true
			} else if path == w.Files.Dir() {
				w.private[""] = true
			}
		}
	}
	if w.private[""] {
		return Hash{}, fmt.Errorf("%w: it is belay's own folder, or a store of keys", ErrUncovered)
	}
	rel, inside := w.Below(only)
	if only != "" && w.fresh && !inside {
		return w.root.Hash, nil
	} else if !w.fresh {
		rel = ""
	}
	tree, err := w.scan(ctx, rel)
	if errors.Is(err, store.ErrMissing) { // what the cache counted on went with a deleted session
		w.root, w.fresh = node{}, false
		tree, err = w.scan(ctx, "")
	}
	return tree, err
}

// LeftOut lists the folders in which the last scan could see no change.
func (w *Workspace) LeftOut() (paths []string) {
	var visit func(string, *node)
	visit = func(path string, n *node) {
		if n.Kind == Ignored {
			paths = append(paths, Show(path+"/"))
		}
		for i := range n.children {
			visit(join(path, n.children[i].name), &n.children[i])
		}
	}
	visit("", &w.root)
	return paths
}

// Below gives a real path as it stands in a checkpoint, if it is below the workspace.
func (w *Workspace) Below(path string) (rel string, inside bool) {
	if rel, inside = strings.CutPrefix(path, strings.TrimSuffix(w.Files.Dir(), "/")+"/"); !inside {
		return "", false
	}
	return rel, true
}

// Covers reports whether the last scan would have held a file at a real path.
func (w *Workspace) Covers(path string) bool {
	rel, inside := w.Below(path)
	n := &w.root
	for name := range strings.SplitSeq(rel, "/") {
		if n = n.child(name); n.Kind.LeftOut() || name == ".git" {
			return false
		}
	}
	return inside
}

func (n *node) child(name string) *node {
	if i, found := slices.BinarySearchFunc(n.children, name, func(c node, name string) int { return byName(c.item, name) }); found {
		return &n.children[i]
	}
	return &node{}
}

func (w *Workspace) scan(ctx context.Context, only string) (Hash, error) {
	// Sizes are known before anything is read, so a home directory is refused quickly.
	root, err := w.survey(ctx, only, time.Now())
	if err != nil {
		return Hash{}, err
	}
	if root.stale {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(workers())
		w.readFiles(ctx, group, "", &root)
		err = group.Wait()
		w.dirty = true
	}
	if err == nil {
		err = w.addTrees(ctx, &root)
	}
	if err == nil && (root.Hash != w.root.Hash || !w.fresh) {
		err = w.Keep(ctx, root.Hash)
	}
	if err != nil {
		return Hash{}, err
	}
	w.root, w.fresh = root, true
	return root.Hash, nil
}

func (w *Workspace) readFiles(ctx context.Context, group *errgroup.Group, path string, n *node) {
	for i := range n.children {
		switch c := &n.children[i]; {
		case c.stale && c.Kind == Folder:
			w.readFiles(ctx, group, join(path, c.name), c)
		case c.stale:
			group.Go(func() error { return w.readFile(ctx, join(path, c.name), c) })
		}
	}
}

func (w *Workspace) readFile(ctx context.Context, path string, n *node) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	n.stale = false
	data, err := w.read(path, n.Size)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		n.Entry = Entry{}
	case err != nil || len(data) > MaxFile:
		n.Entry, n.stamp = Entry{Kind: Unreadable}, stamp{}
	default:
		n.Size = int64(len(data))
		if h := hashFile(data); h != n.Hash {
			n.Hash = h
			return w.add(ctx, h, data, nil)
		}
	}
	return nil
}

// read gives up to a byte more than [MaxFile]. The size is a hint.
func (w *Workspace) read(path string, size int64) ([]byte, error) {
	f, err := w.Files.Open(filepath.Join(w.Files.Dir(), path))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	b := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = b.ReadFrom(io.LimitReader(f, MaxFile+1))
	return b.Bytes(), err
}

func (w *Workspace) addTrees(ctx context.Context, n *node) (err error) {
	if !n.stale {
		return nil
	}
	items := make([]item, 0, len(n.children))
	for i := range n.children {
		if err := w.addTrees(ctx, &n.children[i]); err != nil {
			return err
		}
		if c := n.children[i]; c.Kind != Absent {
			items = append(items, c.item)
		}
	}
	n.stale = false
	n.Hash, err = w.addTree(ctx, items, n.Hash)
	return err
}
