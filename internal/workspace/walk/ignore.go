package walk

import (
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// maxIgnoreFile is the most bytes that are read of one ignore file.
const maxIgnoreFile = 4 << 20

// rules is one ignore file and, through outer, those that it overrides.
// The nil value ignores nothing.
type rules struct {
	outer    *rules
	dir      string // The patterns are relative to this folder. It ends in a separator.
	patterns []pattern
}

// match reports whether a real path is ignored, given that its folder is not.
func (r *rules) match(path string, isDir bool) bool {
	name := path[strings.LastIndexByte(path, filepath.Separator)+1:]
	for ; r != nil; r = r.outer {
		rel := filepath.ToSlash(path[len(r.dir):])
		for i := len(r.patterns) - 1; i >= 0; i-- {
			if p := &r.patterns[i]; p.match(rel, name, isDir) {
				return !p.negated
			}
		}
	}
	return false
}

// with returns r overridden by the text of an ignore file that applies to dir.
func (r *rules) with(dir, text string) *rules {
	var patterns []pattern
	for line := range strings.SplitSeq(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		if p, ok := parsePattern(strings.TrimSuffix(line, "\r")); ok {
			patterns = append(patterns, p)
		}
	}
	if patterns == nil {
		return r
	}
	return &rules{outer: r, dir: withSeparator(dir), patterns: patterns}
}

// Ignore is the rules that hold in one folder.
type Ignore struct {
	tree  Tree
	rules *rules
}

// Ignore gives the rules that hold in the root.
func (t Tree) Ignore() Ignore {
	return Ignore{t, t.inherited()}.Enter(t.Root)
}

// Enter gives the rules in a folder just below, by its real path, if it is no repository of its own.
func (i Ignore) Enter(dir string) Ignore { return Ignore{i.tree, i.tree.gitignore(i.rules, dir)} }

// Match reports whether a real path in the folder is ignored.
func (i Ignore) Match(path string, isDir bool) bool { return i.rules.match(path, isDir) }

// inherited returns the rules that the folders above the root put on it.
func (t Tree) inherited() *rules {
	dirs, inRepository := t.ancestors()
	var r *rules
	if inRepository {
		r = t.repository(dirs[0])
	}
	for i, dir := range dirs[:len(dirs)-1] {
		r = t.gitignore(r, dir)
		if r.match(dirs[i+1], true) {
			r = nil // The caller asked for an ignored folder by name.
		}
	}
	return r
}

// ancestors returns the folders from the top of the root's repository down to
// the root. With no repository the top is the workspace, or failing that the root.
func (t Tree) ancestors() (dirs []string, inRepository bool) {
	for dir := t.Root; ; dir = filepath.Dir(dir) {
		dirs = slices.Insert(dirs, 0, dir)
		if t.has(filepath.Join(dir, ".git")) {
			return dirs, true
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	if i := slices.Index(dirs, t.Files.Dir()); i >= 0 {
		return dirs[i:], false
	}
	return []string{t.Root}, false
}

func (t Tree) gitignore(outer *rules, dir string) *rules {
	return outer.with(dir, t.Text(filepath.Join(dir, ".gitignore")))
}

// repository returns the rules of the person's own ignore file, and of info/exclude in the repository at dir.
func (t Tree) repository(dir string) *rules {
	_, common := t.gitFolders(dir)
	var none *rules
	return none.with(dir, t.Excludes).with(dir, t.Text(t.follow(common, "info/exclude")))
}

// gitFolders gives where git keeps the state of the repository at dir: its
// worktree's own, and that which all its worktrees share.
func (t Tree) gitFolders(dir string) (own, common string) {
	own = filepath.Join(dir, ".git")
	// In a submodule or a linked worktree, .git is a file that names the folder.
	if target, ok := strings.CutPrefix(t.Text(own), "gitdir:"); ok {
		own = t.follow(dir, target)
		if target := t.Text(filepath.Join(own, "commondir")); target != "" {
			return own, t.follow(own, target)
		}
	}
	return own, own
}

// follow gives the real path of a target that git wrote down in dir.
func (t Tree) follow(dir, target string) string {
	target = strings.TrimSpace(target)
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	if real, err := t.Files.Resolve(target); err == nil {
		return real
	}
	return target
}

// Text returns a file's content. As in git, a file that cannot be read is empty.
func (t Tree) Text(path string) string {
	f, err := t.Files.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, maxIgnoreFile))
	return string(data)
}
