package local

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

// kind is what a mount does to a path and all under it. Where two are wanted
// for one path, the later in this list wins.
type kind int

const (
	shown     kind = iota // A shown path is the host's, read-only, where something above covers it.
	temporary             // A temporary path is the session's own.
	writable
	pinned   // A pinned path is as writable as before, but cannot be renamed or removed.
	readOnly // A readOnly path lies in a place that is otherwise writable.
	hidden
)

// isWritable reports whether commands may write under a mount of this kind.
func (k kind) isWritable() bool { return k == temporary || k == writable || k == pinned }

// mount is one exception to the rule that commands see the host read-only.
type mount struct {
	Path string
	Kind kind

	// Parent marks a hidden folder that paths must still lead through.
	Parent bool

	// Source, unless it is empty, is what commands find at Path in place of the host's own.
	// For a hidden file it is a copy without the secrets, in a place that they can read.
	// For a writable folder it is an overlay that the helper has mounted.
	Source string
}

// layout is what a command may do where, by real paths that exist.
type layout struct {
	paths map[kind][]string

	// links lead to paths that are guarded, so they must not be replaced.
	links []string

	// sources holds the [mount.Source] of the paths that have one.
	sources map[string]string
}

func (l *layout) add(k kind, paths ...string) {
	if l.paths == nil {
		l.paths = map[kind][]string{}
	}
	l.paths[k] = append(l.paths[k], paths...)
}

// replace adds a path at which commands find something else than the host has there.
func (l *layout) replace(k kind, path, source string) {
	if l.sources == nil {
		l.sources = map[string]string{}
	}
	l.add(k, path)
	l.sources[path] = source
}

// covers reports whether a path is, or lies under, one of a kind.
func (l *layout) covers(k kind, path string) bool { return sandbox.Within(path, l.paths[k]) }

// plan gives the fewest mounts that bring a layout about, parents first.
func plan(l layout) []mount {
	wanted := map[string]kind{}
	for k, paths := range l.paths {
		for _, path := range paths {
			wanted[path] = max(wanted[path], k)
		}
	}
	mounts := map[string]mount{}
	for _, path := range slices.Sorted(maps.Keys(wanted)) {
		over := above(mounts, path)
		piercesOverlay := wanted[path] == writable && over.Source != ""
		if !changes(wanted[path], over.Kind) && !piercesOverlay {
			continue
		}
		mounts[path] = mount{Path: path, Kind: wanted[path], Source: l.sources[path]}
		if over.Kind == hidden {
			over.Parent = true
			mounts[over.Path] = over
		}
	}

	// A mount moves with a folder above it, which would free its name.
	pins := map[string]mount{}
	for _, path := range slices.Concat(slices.Collect(maps.Keys(mounts)), l.links) {
		if over := above(mounts, path); over.Kind == writable {
			for ; path != over.Path; path = filepath.Dir(path) {
				pins[path] = mount{Path: path, Kind: pinned}
			}
		}
	}
	maps.Copy(pins, mounts)
	return slices.SortedFunc(maps.Values(pins), func(a, b mount) int { return strings.Compare(a.Path, b.Path) })
}

// changes reports whether a mount makes a difference under another.
func changes(k, over kind) bool {
	switch k {
	case shown:
		return over == temporary || over == hidden
	case writable:
		return over != writable
	case readOnly:
		return over == writable
	case hidden:
		return over != hidden && over != temporary
	}
	return true
}

// above finds the nearest mount over a path. If there is none, it gives the host itself.
func above(mounts map[string]mount, path string) mount {
	for path != "/" {
		path = filepath.Dir(path)
		if m, ok := mounts[path]; ok {
			return m
		}
	}
	return mount{Path: "/", Kind: shown}
}

// nearest finds the mount that decides for a path, in a plan, where parents come first.
func nearest(mounts []mount, path string) mount {
	for _, m := range slices.Backward(mounts) {
		if sandbox.Holds(m.Path, path) {
			return m
		}
	}
	return mount{Path: "/", Kind: shown}
}
