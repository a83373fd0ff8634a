package checkpoint

import (
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/walk"
)

// rules is what git makes of the paths in one folder.
type rules struct {
	tree   walk.Tree
	ignore walk.Ignore
	index  func() *walk.Index
}

func topRules(tree walk.Tree) rules {
	return rules{tree: tree, ignore: tree.Ignore(), index: sync.OnceValue(func() *walk.Index { return tree.Index(maxGitFile) })}
}

func (r rules) enter(path string) rules {
	dir := filepath.Join(r.tree.Root, path)
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		inner := topRules(walk.Tree{Files: r.tree.Files, Root: dir, Excludes: r.tree.Excludes})
		inner.tree = r.tree // Paths still count from the outer root.
		return inner
	}
	r.ignore = r.ignore.Enter(dir)
	return r
}

func (r rules) untrackedAndIgnored(folder string) bool {
	return r.ignore.Match(filepath.Join(r.tree.Root, folder), true) && !r.tracks(folder, true)
}

// tracks reports whether git tracks a file, or anything in a folder.
func (r rules) tracks(path string, isDir bool) bool {
	return r.index().Tracks(filepath.Join(r.tree.Root, path), isDir)
}

// Rules tells what git makes of single paths of a workspace. It reads each ignore file once, and is not safe for concurrent use.
type Rules struct {
	Files    sandbox.Files
	Excludes func() string // See [walk.Tree.Excludes].

	folders map[string]folderRules
}

type folderRules struct {
	rules
	ignored     bool // Git ignores this folder or a folder above it.
	rebuildable bool // This folder or a folder above it holds dependencies or build output.
}

func (r *Rules) in(dir string) folderRules {
	if known, ok := r.folders[dir]; ok {
		return known
	}
	if dir == "" {
		r.folders = map[string]folderRules{"": {rules: topRules(walk.Tree{Files: r.Files, Root: r.Files.Dir(), Excludes: r.Excludes()})}}
		return r.folders[""]
	}
	f := r.in(Parent(dir))
	if !f.rebuildable {
		name := path.Base(dir)
		f.ignored = f.ignored || f.ignore.Match(filepath.Join(r.Files.Dir(), dir), true)
		f.rebuildable = f.ignored && IsGenerated(name) || name == "node_modules" || name == "__pycache__"
		if !f.ignored {
			f.rules = f.enter(dir)
		}
	}
	r.folders[dir] = f
	return f
}

// Rebuildable reports whether a path is in a folder of dependencies or build output. It does not read git's index.
func (r *Rules) Rebuildable(path string) bool {
	if RoleOf(path).Role != NotGit {
		return false
	}
	for name := range strings.SplitSeq(Parent(path), "/") {
		if IsGenerated(name) { // Most paths need no ignore file to be read.
			return r.in(Parent(path)).rebuildable
		}
	}
	return false
}

// Tracks reports whether git tracks a file, or anything in a folder.
func (r *Rules) Tracks(path string, isDir bool) bool { return r.in(Parent(path)).tracks(path, isDir) }

// Ignored reports whether git ignores the path of a change, and does not track it.
func (r *Rules) Ignored(c Change) bool {
	isDir := strings.HasSuffix(c.Name(), "/")
	above := r.in(Parent(c.Path))
	ignored := above.ignored || above.ignore.Match(filepath.Join(r.Files.Dir(), c.Path), isDir)
	return ignored && !above.tracks(c.Path, isDir)
}

// Forget drops what has been read, so that the ignore files are read again.
func (r *Rules) Forget() { r.folders = nil }
