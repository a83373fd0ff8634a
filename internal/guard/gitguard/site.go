package gitguard

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// role is what a path is to git or to belay, where that can lead to running code.
type role string

const (
	ordinary      role = ""
	belayFile     role = "belay"     // The path is a .belay folder, or lies in one.
	hook          role = "hook"      // The path is a hook, or a file beside a hook.
	hooksFolder   role = "hooks"     // The path holds hooks.
	config        role = "config"    // Git reads settings from the path.
	commonPointer role = "commondir" // The path says where a git folder's config and hooks are.
	dotGit        role = ".git"      // The path is a git folder, or says where one is.
	steps         role = "steps"     // The path says what a rebase or a cherry-pick is to run when it goes on.
	passage       role = "passage"   // The path is a folder on the way to a path with another role.
)

// site is a path with its role.
type site struct {
	role role
	path string

	root      string // This is the guarded file or folder that is the path or holds it.
	git       string // This git folder has the config and hooks of the path's repository. It may be empty.
	isSetting bool   // The path has its role because a setting or a link names it.
	isOwn     bool   // The path belongs to the workspace's own repository, and so may not be removed either.
}

// siteOf finds a path's role. That costs a lookup in a map for most paths, and a few stats for those with one of git's names.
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
	s = own.siteOf(path)
	if s.role != ordinary {
		s.isOwn = true
		return s
	}
	for c := g.checkoutAt(filepath.Dir(path)); c != nil; c = c.outer {
		s = c.siteOf(path)
		if s.role != ordinary {
			return s
		}
	}
	if strings.EqualFold(filepath.Base(path), ".git") {
		return site{role: dotGit, path: path, root: path, git: path}
	}
	return site{path: path}
}

// isBelays reports whether a path lies in a .belay folder. It leaves out installed packages, in which nobody starts a session.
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

// siteInGitFolder finds a path's role by the names that mean the same in every git folder.
func siteInGitFolder(path string) site {
	for root := path; root != "/"; root = filepath.Dir(root) {
		name := strings.ToLower(filepath.Base(root))
		r := roleInGitFolder(name, strings.TrimPrefix(path[len(root):], "/"))
		if dir := filepath.Dir(root); r != ordinary && (isGitFolder(dir) || r == commonPointer && exists(dir+"/HEAD")) {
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

// isInert reports whether a file among a git folder's hooks is one that nothing runs.
func isInert(name string) bool {
	return !strings.Contains(name, "/") && (strings.HasSuffix(name, ".sample") || strings.HasSuffix(name, asideSuffix))
}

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

// isWorktreeFolder reports whether a folder is the git folder of a linked worktree.
func isWorktreeFolder(dir string) bool { return filepath.Base(filepath.Dir(dir)) == "worktrees" }

func commonFolder(dir string) string {
	if above := filepath.Dir(filepath.Dir(dir)); isWorktreeFolder(dir) && isGitFolder(above) {
		return above
	}
	return dir
}

// isApproved reports whether the command's write paths name a guarded place. Naming a folder above it does not count.
func (a attempt) isApproved(s site) bool {
	approved := a.c.WritePaths()
	if len(approved) == 0 {
		return false
	}
	namesIt := slices.ContainsFunc(approved, func(path string) bool {
		return sandbox.Holds(s.root, path) && sandbox.Holds(path, s.path)
	})
	switch s.role {
	case hook, hooksFolder:
		// Whoever may change the config could name any other folder for the hooks.
		return namesIt || a.approves(s.git, "hooks") || s.isSetting && a.approves(s.git, "config")
	case config, steps:
		return namesIt || a.approves(s.git, "config")
	case passage:
		return s.isSetting && (a.approves(s.git, "hooks") || a.approves(s.git, "config"))
	}
	return false
}

// approves reports whether the command may write the hooks or the config of a git folder.
func (a attempt) approves(gitFolder, name string) bool {
	if gitFolder == "" || len(a.c.WritePaths()) == 0 {
		return false
	}
	real, err := a.Resolve(gitFolder + "/" + name)
	return err == nil && slices.Contains(a.c.WritePaths(), real)
}

// toAskFor gives the write path that approves a site, or "" if none does.
func (s site) toAskFor() string {
	switch {
	case s.role == belayFile, s.role == commonPointer, s.role == dotGit, s.role == passage && !s.isSetting:
		return ""
	case s.git == "", s.role == config && s.isSetting:
		return s.root
	case s.role == config, s.role == steps:
		return s.git + "/config"
	}
	return s.git + "/hooks"
}

// show gives a path as the model would write it.
func (g *Guard) show(path string) string {
	if rel, inside := sandbox.Below(g.Workspace, path); inside && rel != "" {
		return rel
	}
	return path
}

// remedy says how to ask for some sites.
func (g *Guard) remedy(sites ...site) string {
	var paths []string
	for _, s := range sites {
		if s.toAskFor() == "" {
			return "Only the user can do that"
		}
		paths = append(paths, g.show(s.toAskFor()))
	}
	slices.Sort(paths)
	list, _ := json.Marshal(slices.Compact(paths)) // Strings cannot fail.
	return "If it is needed, run the command again with write_paths: " + string(list)
}

// refuse tells the model why a write fails, and returns the error for the command.
func (a attempt) refuse(s site) error {
	refusal := sandbox.Refusal{What: "a change to " + a.show(s.path) + " was refused", Remedy: a.remedy(s)}
	switch s.role {
	case belayFile:
		refusal = sandbox.Refusal{What: "a write to " + s.path + " was refused", Remedy: "Only the user can change belay's settings"}
	case hook, hooksFolder:
		refusal.What += ", as the user's own git runs its hooks: this one is not installed or changed"
		if s.isSetting && exists(s.path) {
			refusal.Remedy += ". If git has switched branches all the same, ask for `git restore` of that file"
		}
	case config:
		refusal.What += ", as git's settings can run code"
		if filepath.Dir(s.path) == s.git {
			refusal.Remedy = "Use `git config`, which can set harmless keys. " + refusal.Remedy
		}
	default:
		refusal.What += ", as it could give the user's own git other hooks or settings"
	}
	a.c.Refuse(refusal)
	return unix.EROFS
}
