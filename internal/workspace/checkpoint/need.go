package checkpoint

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/walk"
)

// Need has scans take in the paths of some changes, even in a folder that is ignored by now.
func (w *Workspace) Need(changes []Change) {
	w.needed = map[string]bool{}
	for _, c := range changes {
		if c.Before.Kind == Folder || c.After.Kind == Folder {
			w.needed[c.Path] = !c.Before.Kind.LeftOut() && !c.After.Kind.LeftOut()
		}
		for dir := parent(c.Path); dir != ""; dir = parent(dir) {
			w.needed[dir] = true
		}
	}
}

// Refresh gives a tree with the paths of some changes as they are now. It is for
// undoing them in a workspace that has grown too large to scan, and no scan may follow it.
func (w *Workspace) Refresh(ctx context.Context, tree Hash, changes []Change) (Hash, error) {
	w.root, w.fresh, w.Cache, w.chosen = node{}, false, "", map[string][]string{}
	entries := map[string]Entry{}
	for _, c := range changes {
		for path := c.Path; path != ""; path = parent(path) {
			if _, seen := entries[path]; !seen {
				entries[path], w.chosen[parent(path)] = Entry{}, append(w.chosen[parent(path)], filepath.Base(path))
			}
		}
	}
	_, err := w.Scan(ctx, "")
	for path := range entries {
		n := &w.root
		for name := range strings.SplitSeq(path, "/") {
			n = n.child(name)
		}
		entries[path] = n.Shallow()
	}
	if err == nil {
		tree, err = w.Edit(ctx, tree, entries)
	}
	if err != nil {
		return tree, err
	}
	return tree, w.Keep(ctx, tree)
}

// Writable parts from some changes those in a folder that is another user's and closed to us.
func (w *Workspace) Writable(changes []Change) (open []Change, closed []string) {
	for _, c := range changes {
		var st unix.Stat_t
		dir := filepath.Join(w.Files.Dir(), parent(c.Path))
		if unix.Lstat(dir, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR && int(st.Uid) != os.Geteuid() && unix.Access(dir, unix.W_OK) != nil {
			closed = append(closed, c.Path)
		} else {
			open = append(open, c)
		}
	}
	slices.Sort(closed)
	return open, slices.Compact(closed)
}

// Prefix gives the way from the top of the workspace's repository down to it, with a slash if it is not empty.
func (w *Workspace) Prefix() string {
	top, found := walk.Tree{Files: w.Files, Root: w.Files.Dir()}.Repository()
	if !found {
		return ""
	}
	return strings.TrimPrefix(w.Files.Dir()+"/", strings.TrimSuffix(top, "/")+"/")
}
