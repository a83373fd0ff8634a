package checkpoint

import (
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/workspace/git"
)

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
