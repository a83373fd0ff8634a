package checkpoint

import (
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/workspace/git"
)

// Role says what a path is to git, and so how a change to it is taken back.
type Role uint8

// These are the roles.
const (
	NotGit     Role = iota
	GitFile         // Any other of git's files, such as HEAD or a file of a rebase, is treated like a file of the project.
	GitObject       // An object is put back, and never removed.
	GitRef          // A ref's value counts, whether that is in a file of its own or in packed-refs.
	GitPacked       // Changes to packed-refs are recorded as changes to its refs.
	GitIndex        // An index is taken back entry by entry.
	GitStash        // The stash's reflog is taken back entry by entry.
	GitConfig       // A config is taken back key by key.
	GitLog          // Any other reflog keeps its new lines.
	GitScratch      // Such a file means nothing once the command that wrote it has ended.
)

// GitPath is a path taken apart.
type GitPath struct {
	Role Role
	Dir  string // This is the git folder of a repository, a submodule or a linked worktree.
	Name string // This is the rest of the path, below Dir.
}

// RoleOf says what a path is to git, by its text alone.
func RoleOf(path string) GitPath {
	dir, rest := commonGitFolder(path)
	if dir == "" {
		return GitPath{}
	}
	for {
		first, below, _ := strings.Cut(rest, "/")
		if first != "modules" && first != "worktrees" || below == "" {
			return GitPath{roleOfName(rest), dir, rest}
		}
		name, below, _ := strings.Cut(below, "/")
		more, below := cutAtGitName(below) // A submodule's name may have slashes.
		if first == "worktrees" {
			more, below = "", strings.TrimPrefix(strings.TrimPrefix(rest, first+"/"+name), "/")
		}
		dir, rest = strings.TrimSuffix(dir+"/"+first+"/"+name+"/"+more, "/"), below
	}
}

// commonGitFolder splits a path after its outermost git folder. A git folder outside the workspace may have any name.
func commonGitFolder(path string) (dir, rest string) {
	if !strings.Contains(path, ".git") && !Outside(path) {
		return "", ""
	}
	if i := strings.Index("/"+path+"/", "/.git/"); i >= 0 {
		end := i + len(".git")
		return path[:end], strings.TrimPrefix(path[end:], "/")
	}
	if Outside(path) {
		return cutAtGitName(path)
	}
	return "", ""
}

// cutAtGitName splits a path before the first name that git uses at the top of its folder.
func cutAtGitName(path string) (dir, rest string) {
	names := strings.Split(path, "/")
	i := slices.IndexFunc(names, isGitName)
	if i < 0 {
		return path, ""
	}
	return strings.Join(names[:i], "/"), strings.Join(names[i:], "/")
}

func isGitName(name string) bool {
	name = strings.TrimSuffix(name, ".lock")
	known := []string{"objects", "refs", "logs", "index", "config", "packed-refs", "packed-refs.new", "reftable", "lfs", "modules", "worktrees", "COMMIT_EDITMSG"}
	return slices.Contains(known, name) || strings.HasSuffix(name, "HEAD") || strings.HasPrefix(name, "sharedindex.")
}

// isGitLock reports whether a file's mere presence stops any other git from making the same change.
func isGitLock(path string) bool { return isLockName(RoleOf(path).Name) }

// isLockName takes a name below a git folder. Git creates packed-refs.new exclusively, as it does a lock.
func isLockName(name string) bool {
	return strings.HasSuffix(name, ".lock") || name == "packed-refs.new"
}

func roleOfName(name string) Role {
	under := func(dirs ...string) bool {
		return slices.ContainsFunc(dirs, func(dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") })
	}
	switch {
	case isLockName(name):
		return GitScratch
	case name == "objects/info/alternates", name == "reftable/tables.list":
		return GitFile
	case under("objects", "lfs", "reftable"), strings.HasPrefix(name, "sharedindex."):
		return GitObject
	case strings.HasPrefix(name, "refs/"):
		return GitRef
	case name == "logs/refs/stash":
		return GitStash
	case under("logs"):
		return GitLog
	}
	switch name {
	case "packed-refs":
		return GitPacked
	case "index":
		return GitIndex
	case "config", "config.worktree":
		return GitConfig
	case "COMMIT_EDITMSG", "FETCH_HEAD", "ORIG_HEAD", "AUTO_MERGE", "gc.pid", "gc.log", "info/refs":
		return GitScratch
	}
	return GitFile
}

// Housekeeping reports whether the change is one of git's that nobody would call a change. It is
// taken back where that is simple, and is neither shown nor ever a conflict.
func (c Change) Housekeeping() bool {
	at := RoleOf(c.Path)
	noFile := func(e Entry) bool { return e.Kind == Absent || e.Kind == Folder }
	switch {
	case at.Role == NotGit || at.Name == "":
		return false
	case at.Role == GitLog || at.Role == GitScratch || at.Role == GitPacked:
		return true
	case at.Role == GitObject && c.Before.Kind == Ignored: // A scan saw only the folder.
		return c.After.Kind != Absent
	case at.Role == GitObject:
		return noFile(c.Before) || noFile(c.After) && c.After.Kind != Absent
	}
	return noFile(c.Before) && noFile(c.After)
}

// relocate gives the records of a step the paths that they have in a workspace now. A record names a git folder
// outside the workspace by the way there, which a move may have changed, and which a copy does not have.
func relocate(list List, s *Step, dir string) List {
	outside := func(r Record) bool { return Outside(r.Path) || Outside(r.From) }
	if !slices.ContainsFunc(list, outside) {
		return list
	}
	place := func(old string) string { return InCopy(s.CopiedGit, old) }
	if !s.Copied {
		present, _ := commonGitFolder(OutsideGitFolder(dir))
		if present == "" {
			return list
		}
		place = func(old string) string { return path.Join(present, inGitFolder(old)) }
	}
	var placed List
	for _, r := range list {
		isMove := r.From != ""
		for _, p := range [...]*string{&r.Path, &r.From} {
			if Outside(*p) {
				*p = place(*p)
			}
		}
		if r.Path != "" && isMove == (r.From != "") {
			placed = append(placed, r)
		}
	}
	return placed
}

// inGitFolder gives the part of a path that lies below its outermost git folder, which no move of a checkout changes.
func inGitFolder(way string) string {
	_, rest := commonGitFolder(way)
	return rest
}

// InCopy gives the path, in a copy of a linked worktree or a submodule, of a path that was outside the original; or "" if
// the copy has no such file. Own is the way from the original to its git folder, or "" if the copy got no repository.
func InCopy(own, outside string) string {
	if own == "" {
		return ""
	}
	own, outside = inGitFolder(own), inGitFolder(outside)
	below := func(dir string) (string, bool) {
		if dir == "" || dir == "." {
			return outside, outside != ""
		}
		return strings.CutPrefix(outside, dir+"/")
	}
	if name, found := below(own); found {
		return ".git/" + name
	}
	if worktrees := path.Dir(own); path.Base(worktrees) == "worktrees" {
		if name, found := below(path.Dir(worktrees)); found && git.Shared(name) {
			return ".git/" + name
		}
	}
	return ""
}
