package gitguard

import (
	"encoding/json"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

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

// refuse tells the model of a write that fails.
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
