package checkpoint

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/git"
)

// MaxFile is the size of the largest file that a scan holds, or that is merged.
const MaxFile = 16 << 20

// Limits bounds what a scan holds in all.
type Limits struct{ Entries, Bytes int64 }

// The default limits are above almost any project, and below most home directories.
const (
	MaxEntries = 100_000
	MaxBytes   = 1 << 30
)

// MaxHistory bounds the objects of a repository that a scan holds, unless it is for a whole copy.
const MaxHistory = 64 << 20

// ErrUncovered marks a workspace that cannot be scanned.
var ErrUncovered = errors.New("the workspace cannot be scanned for changes")

// Workspace scans a folder. It is not safe for concurrent use.
type Workspace struct {
	*Objects
	Files    sandbox.Files
	Limits   Limits          // Zero means the defaults.
	Private  func() []string // Private gives the real paths that are never captured, and is called once.
	Excludes func() string   // See [walk.Tree.Excludes].

	root    node // This is what the last scan found.
	fresh   bool // The root comes from a scan by this process, and not from the cache.
	dirty   bool // The root differs from the cache.
	private map[string]bool
	gitDir  string // This is the way to the repository's folder, if that is outside.
	release func() // release lets go of the saved folder.
}

// prepare does what the first scan needs: it holds the saved folder, loads the cache and finds the private paths.
func (w *Workspace) prepare() (err error) {
	if w.release, err = w.Folder.Hold(); err != nil {
		return err
	}
	w.Limits = cmp.Or(w.Limits, Limits{MaxEntries, MaxBytes})
	w.loadCache()
	w.private = map[string]bool{}
	for _, path := range w.Private() {
		if rel, inside := sandbox.Below(w.Files.Dir(), path); inside {
			w.private[rel] = true
		}
	}
	if !w.Shared { // Another machine would have something else there.
		w.gitDir = OutsideGitFolder(w.Files.Dir())
	}
	return nil
}

// OutsideGitFolder gives the way from a workspace to its repository's folder, if that lies outside it.
func OutsideGitFolder(dir string) string {
	place, found := git.Folders(dir)
	if !found || !place.Confirmed {
		return ""
	}
	if rel, err := filepath.Rel(dir, place.Common); err == nil && Outside(rel) && !sandbox.Holds(place.Common, dir) {
		return rel
	}
	return ""
}

// Close saves what was learned of the files.
func (w *Workspace) Close() {
	if w.release != nil {
		w.saveCache()
		w.release()
	}
}

// node is an entry as it was found on disk. Once a scan has ended it never changes.
type node struct {
	item
	stamp    stamp // stamp is zero if it must not be trusted.
	ignored  bool  // This folder or a folder above it is ignored, and has no tracked file.
	stale    bool  // The hash has yet to be worked out.
	children []node
}

func workers() int { return min(runtime.GOMAXPROCS(0), 8) }

// Scan gives the tree of the workspace, and keeps it. Given the real path of a
// file, it reads only that and takes the rest to be as at the last scan.
func (w *Workspace) Scan(ctx context.Context, only string) (Hash, error) {
	if w.private == nil {
		if err := w.prepare(); err != nil {
			return Hash{}, err
		}
	}
	if w.private[""] {
		return Hash{}, fmt.Errorf("%w: it is belay's own folder, or a store of keys", ErrUncovered)
	}
	rel, inside := w.below(only)
	if only != "" && w.fresh && !inside {
		return w.root.Hash, nil
	} else if !w.fresh {
		rel = ""
	}
	tree, err := w.scan(ctx, rel)
	if errors.Is(err, store.ErrMissing) { // Objects that the cache counted on went with a deleted session.
		w.root, w.fresh = node{}, false
		tree, err = w.scan(ctx, "")
	}
	if err != nil {
		w.Folder.RollBack()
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

// below gives a real path as it stands in a tree, if it is below the workspace and is not the workspace itself.
func (w *Workspace) below(path string) (rel string, inside bool) {
	rel, _ = sandbox.Below(w.Files.Dir(), path)
	return rel, rel != ""
}

// Covers reports whether the last scan would have held a file at a real path.
func (w *Workspace) Covers(path string) bool {
	rel, inside := w.below(path)
	n := &w.root
	for name := range strings.SplitSeq(rel, "/") {
		n = n.child(name)
		if n.Kind.LeftOut() {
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
	f, err := w.Files.Open(filepath.Join(w.Files.Dir(), path))
	switch {
	case errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM):
		return err // The error says nothing about the file.
	case errors.Is(err, fs.ErrNotExist):
		n.Entry = Entry{}
		return nil
	case err != nil:
		n.Entry, n.stamp = Entry{Kind: Unreadable}, stamp{}
		return nil
	}
	defer f.Close()
	// A file that grows meanwhile is read again by the next scan, since its stamp will differ.
	n.Hash, n.Size, err = w.AddFrom(ctx, io.LimitReader(f, n.Size), n.Size)
	if errors.Is(err, unix.EISDIR) {
		n.Entry, n.stamp = Entry{Kind: Unreadable}, stamp{}
		return nil
	}
	return err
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

const cacheFormat = 1

// saveCache spares the next process the reading of files that have not changed.
// It is only a cache, so a failure is not reported, and a torn file is not used.
func (w *Workspace) saveCache() {
	if !w.dirty || !w.fresh {
		return
	}
	data := appendNode([]byte{cacheFormat}, &w.root)
	_ = os.WriteFile(w.Folder.Stamps(), binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), 0o600)
	w.dirty = false
}

func appendNode(b []byte, n *node) []byte {
	b = appendItem(b, n.item)
	for _, v := range [...]uint64{n.stamp.inode, uint64(n.stamp.modified), uint64(n.stamp.changed), uint64(len(n.children))} {
		b = binary.AppendUvarint(b, v)
	}
	for i := range n.children {
		b = appendNode(b, &n.children[i])
	}
	return b
}

func (w *Workspace) loadCache() {
	data, _ := os.ReadFile(w.Folder.Stamps())
	end := len(data) - crc32.Size
	if end > 0 && data[0] == cacheFormat && crc32.ChecksumIEEE(data[:end]) == binary.BigEndian.Uint32(data[end:]) {
		r := reader{text: string(data[1:end])}
		r.node(&w.root)
		if r.err != nil {
			w.root = node{}
		}
	}
}

func (r *reader) node(n *node) {
	n.item, n.stamp = r.item(), stamp{r.number(), int64(r.number()), int64(r.number())}
	count := r.number()
	if count > uint64(len(r.text)) {
		r.take(count) // This fails, and sets the error.
		return
	}
	n.children = make([]node, count)
	for i := range n.children {
		r.node(&n.children[i])
	}
}
