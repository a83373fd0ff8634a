package gitguard

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

// role is what a path is to git or to belay, where that can lead to running code.
type role string

const (
	ordinary      role = ""
	belayFile     role = "belay"     // It is a .belay folder, or lies in one.
	hook          role = "hook"      // It is a hook, or a file beside one.
	hooksFolder   role = "hooks"     // It holds hooks.
	config        role = "config"    // Git reads settings from it.
	commonPointer role = "commondir" // It says where a git folder's config and hooks are.
	dotGit        role = ".git"      // It is a git folder, or says where one is.
	steps         role = "steps"     // It says what a rebase or a cherry-pick is to run when it goes on.
	passage       role = "passage"   // It is a folder on the way to one of the above.
)

// site is a path with its role.
type site struct {
	role role
	path string

	root      string // This is the guarded file or folder that is the path or holds it.
	git       string // This git folder has the config and hooks of the path's repository. It may be empty.
	isSetting bool   // The path has its role because a setting or a link names it.
	isOwn     bool   // It belongs to the workspace's own repository, and so is not to be removed either.
}

// siteOf costs a lookup in a map for most paths, and a few stats for those with one of git's names.
func (g *Guard) siteOf(path, place string) site {
	if rel, _ := sandbox.Below(place, path); isBelays(rel) {
		return site{role: belayFile, path: path}
	}
	s := siteInGitFolder(path)
	own := g.ownCheckout()
	if s.role != ordinary {
		gitFolder := filepath.Dir(s.root)
		s.isOwn = gitFolder == own.Own || gitFolder == own.Common
		return s
	}
	if s = own.siteOf(path); s.role != ordinary {
		s.isOwn = true
		return s
	}
	for c := g.checkoutAt(filepath.Dir(path)); c != nil; c = c.outer {
		if s = c.siteOf(path); s.role != ordinary {
			return s
		}
	}
	if strings.EqualFold(filepath.Base(path), ".git") {
		return site{role: dotGit, path: path, root: path, git: path}
	}
	return site{path: path}
}

// isBelays leaves out installed packages, in which nobody starts a session.
func isBelays(rel string) bool {
	for name := range strings.SplitSeq(rel, "/") {
		switch {
		case name == "node_modules", name == "site-packages":
			return false
		case strings.EqualFold(name, ".belay"):
			return true
		}
	}
	return false
}

// siteInGitFolder knows the names that mean the same in every git folder.
func siteInGitFolder(path string) site {
	for root := path; root != "/"; root = filepath.Dir(root) {
		name := strings.ToLower(filepath.Base(root))
		r := roleInGitFolder(name, strings.TrimPrefix(path[len(root):], "/"))
		if dir := filepath.Dir(root); r != ordinary && (isGitFolder(dir) || r == commonPointer && hasHead(dir)) {
			return site{role: r, path: path, root: root, git: commonFolder(dir)}
		}
	}
	return site{path: path}
}

func roleInGitFolder(name, below string) role {
	switch {
	case name == "hooks" && below == "":
		return hooksFolder
	case name == "hooks" && !isInert(below):
		return hook
	case below != "" && (name == "rebase-merge" || name == "sequencer"):
		if slices.Contains(stepFiles(), name+"/"+strings.ToLower(below)) {
			return steps
		}
	case below != "":
	case name == "config", name == "config.worktree":
		return config
	case name == "commondir":
		return commonPointer
	case name == "rebase-merge", name == "sequencer", name == "modules", name == "worktrees":
		return passage
	}
	return ordinary
}

// isInert tells the files in a git folder's hooks that nothing runs.
func isInert(name string) bool {
	return !strings.Contains(name, "/") && (strings.HasSuffix(name, ".sample") || strings.HasSuffix(name, asideSuffix))
}

func hasHead(dir string) bool { return exists(dir + "/HEAD") }

// isGitFolder reports whether git takes a folder for a repository's, or will once it is complete.
func isGitFolder(dir string) bool {
	return strings.EqualFold(filepath.Base(dir), ".git") || isComplete(dir, "")
}

// isComplete reports whether git would accept a folder under any name, once it also has the entry that is coming.
func isComplete(dir, coming string) bool {
	has := func(name string) bool { return strings.EqualFold(name, coming) || exists(dir+"/"+name) }
	return has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

// completes reports whether a new entry would turn its folder into a repository's.
func completes(path string) bool {
	dir, name := filepath.Dir(path), strings.ToLower(filepath.Base(path))
	isSign := name == "head" || name == "objects" || name == "refs"
	return isSign && isComplete(dir, name) && !isGitFolder(dir)
}

// isWorktreeFolder tells the git folder of a linked worktree.
func isWorktreeFolder(dir string) bool { return filepath.Base(filepath.Dir(dir)) == "worktrees" }

func commonFolder(dir string) string {
	if above := filepath.Dir(filepath.Dir(dir)); isWorktreeFolder(dir) && isGitFolder(above) {
		return above
	}
	return dir
}
