package gitguard

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/git"
)

// The audits below find hazards: sites whose content could make the person's git run code.
// They read a file or a folder where it is now, and judge it by the path that it is to have.

func (a attempt) refuseHazards(hazards []site) error {
	if len(hazards) == 0 {
		return nil
	}
	var names []string
	for _, h := range hazards {
		names = append(names, a.show(h.path))
	}
	a.c.Refuse(sandbox.Refusal{
		What:   "putting a folder in place was refused, as the user's own git or belay could run code from " + nameSome(names),
		Remedy: a.remedy(hazards...),
	})
	return unix.EROFS
}

// auditTree finds the repositories in a folder, at any depth.
func (a attempt) auditTree(source, target string) (hazards []site) {
	_ = filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		will := target + path[len(source):]
		name := strings.ToLower(filepath.Base(will))
		isCheckedOut := func() bool { return exists(filepath.Dir(path) + "/.git") }
		switch {
		case err != nil: // What cannot be read may hold anything.
			hazards = append(hazards, site{role: passage, path: will})
		case name == ".belay" && isBelays(will[len(target):]) && !isCheckedOut():
			hazards = append(hazards, site{role: belayFile, path: will})
		case name == ".git" && !entry.IsDir():
			a.suspect(site{role: dotGit, path: will, root: will})
		case name == ".git", entry.IsDir() && isComplete(path, ""):
			hazards = append(hazards, a.auditGitFolder(path, will)...)
		}
		return nil
	})
	return hazards
}

func (a attempt) auditGitFolder(source, target string) (hazards []site) {
	for _, name := range append(stepFiles(), "config", "config.worktree", "commondir") {
		first, below, _ := strings.Cut(name, "/")
		s := site{role: roleInGitFolder(first, below), path: target + "/" + name, git: commonFolder(target)}
		s.root = s.path
		if !a.isApproved(s) && a.isHazard(source+"/"+name, s, nil) {
			hazards = append(hazards, s)
		}
	}
	hooks := site{role: hooksFolder, path: target + "/hooks", root: target + "/hooks", git: target}
	return append(hazards, a.auditHooks(source+"/hooks", hooks)...)
}

func (a attempt) auditHooks(source string, folder site) (hazards []site) {
	if a.isApproved(folder) || !exists(source) {
		return nil
	}
	entries, err := os.ReadDir(source)
	if err != nil || isLink(source) {
		return []site{folder}
	}
	for _, entry := range entries {
		s := folder
		s.role, s.path = hook, folder.path+"/"+entry.Name()
		if !isInert(entry.Name()) && (entry.IsDir() || a.isHazard(source+"/"+entry.Name(), s, nil)) {
			hazards = append(hazards, s)
		}
	}
	return hazards
}

// auditPassage searches a folder for the hooks and configs that a setting would find there.
func (a attempt) auditPassage(source string, s site) (hazards []site) {
	_ = filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		switch below := a.site(s.path + path[len(source):]); {
		case below.role == passage && entry.IsDir() && err == nil:
			return nil
		case below.role != ordinary:
			hazards = append(hazards, below)
		}
		if entry != nil && entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	if !a.lasts(source) {
		hazards = append(hazards, a.auditTree(source, s.path)...)
	}
	return hazards
}

// isHazard judges one file. What it held before the command wrote it is no hazard.
func (a attempt) isHazard(source string, s site, before []byte) bool {
	switch {
	case !exists(source):
		return false
	case s.role == dotGit:
		return !isFolder(source) && !a.isSoundPointer(s.path, before)
	case s.role == hooksFolder, s.role == passage:
		return isLink(source)
	case s.role == hook:
		return !isFolder(source) && !a.isKnownHook(source, s)
	}
	data, err := readFile(source)
	if err != nil || isLink(source) {
		return !isFolder(source)
	}
	switch s.role {
	case config:
		settings, err := git.Settings(data)
		return err != nil || slices.ContainsFunc(settings, func(setting git.Setting) bool { return !a.mayStay(s, setting) })
	case steps:
		return !slices.Equal(disarm(filepath.Base(s.path), data, before), data)
	}
	isWorktrees := isWorktreeFolder(filepath.Dir(s.path)) && strings.TrimRight(string(data), "\r\n") == "../.."
	// The folder that a worktree's commondir names must have a guarded config.
	return !isWorktrees || !isGitFolder(filepath.Dir(filepath.Dir(filepath.Dir(source))))
}

// mayStay reports whether a setting is harmless in a config that a command brought along whole.
func (a attempt) mayStay(s site, setting git.Setting) bool {
	if setting.Key != "core.worktree" {
		return isHarmless(setting)
	}
	gitFolder := filepath.Dir(s.path)
	top, err := a.Resolve(sandbox.From(gitFolder, setting.Value))
	return err == nil && a.mayBeWorkTree(gitFolder, top)
}

// isKnownHook reports whether a new hook is LFS's own, or a copy of a hook that the person has: in their
// template, in the workspace's repository, or at the same path in the main work tree.
func (a attempt) isKnownHook(source string, s site) bool {
	data, err := readFile(source)
	if err != nil {
		return false
	}
	own := a.ownCheckout()
	var originals []string
	if !s.isSetting {
		for _, dir := range []string{own.template, own.Common} {
			if dir != "" {
				originals = append(originals, dir+"/hooks"+s.path[len(s.root):])
			}
		}
	} else if c := a.checkoutAt(filepath.Dir(s.path)); c != nil && c.Own != c.Common {
		originals = append(originals, filepath.Dir(c.Common)+s.path[len(c.Top):])
	}
	isCopyOf := func(original string) bool {
		theirs, err := readFile(original)
		isPersons := original != s.path && a.suspects[original] == nil
		return err == nil && isPersons && slices.Equal(theirs, data) && (!isLink(source) || a.leadsAlike(source, original))
	}
	return slices.ContainsFunc(originals, isCopyOf) || !isLink(source) && isStockHook(filepath.Base(s.path), data)
}

// leadsAlike reports whether two paths resolve to the same real path.
func (a attempt) leadsAlike(one, other string) bool {
	first, err := a.Resolve(one)
	second, _ := a.Resolve(other)
	return err == nil && first == second
}

// isSoundPointer reports whether a .git that is a file or a link leads to a guarded place, and makes no new hooks live.
func (a attempt) isSoundPointer(path string, before []byte) bool {
	now, _ := readFile(path)
	target, err := a.pointerTarget(path)
	switch {
	case before != nil && slices.Equal(now, before) && !isLink(path):
		return true
	case errors.Is(err, errNoPointer): // Uv leaves an empty .git in its cache, to keep git from searching further up.
		return true
	case err != nil, !a.lasts(target):
		return false
	case before != nil && sameButForDepth(string(now), string(before)):
		return true
	}
	c := a.checkoutAt(filepath.Dir(path))
	if filepath.Dir(path) == a.ownCheckout().Top {
		c = a.ownCheckout()
	}
	if c == nil {
		return true
	}
	// A relative core.hooksPath now counts from this folder too.
	for _, root := range c.Hooks {
		hooks := site{role: hooksFolder, path: root, root: root, git: c.Common, isSetting: true}
		isHere := sandbox.Holds(c.Top, root) && !sandbox.Holds(c.Common, root)
		if isHere && slices.ContainsFunc(a.auditHooks(root, hooks), func(h site) bool { return !isFolder(h.path) }) {
			return false
		}
	}
	return true
}

// sameButForDepth reports whether two pointers differ only as they do when a submodule is moved.
func sameButForDepth(one, other string) bool {
	return strings.ReplaceAll(one, "../", "") == strings.ReplaceAll(other, "../", "")
}

var errNoPointer = errors.New("git would not follow it")

// pointerTarget gives the real path of the git folder that a .git leads to.
func (g *Guard) pointerTarget(path string) (string, error) {
	data, err := readFile(path)
	if isLink(path) {
		if err == nil { // The path leads to a file, which may lie anywhere and change at any time.
			return "", unix.ELOOP
		}
		return g.Resolve(path)
	}
	target, isPointer := strings.CutPrefix(strings.TrimRight(string(data), "\r\n"), "gitdir: ")
	switch {
	case errors.Is(err, errNotRegular), err == nil && !isPointer:
		return "", errNoPointer
	case err != nil:
		return "", err
	}
	return g.Resolve(sandbox.From(filepath.Dir(path), target))
}

// stepFiles lists the files of a git folder that can name a program for `--continue` to run.
func stepFiles() []string {
	return []string{"rebase-merge/git-rebase-todo", "rebase-merge/strategy", "sequencer/opts"}
}

// disarm gives one of the [stepFiles] without the programs that it did not name before.
func disarm(name string, data, before []byte) []byte {
	switch {
	case slices.Equal(data, before):
		return data
	case name == "strategy" && !isOwnStrategy(strings.TrimSpace(string(data))):
		return []byte{}
	case name == "strategy":
		return data
	case name == "opts":
		return git.KeepSettings(data, func(s git.Setting) bool { return s.Key != "options.strategy" || isOwnStrategy(s.Value) })
	}
	old := map[string]bool{}
	for line := range strings.Lines(string(before)) {
		old[execOf(line)] = true
	}
	var todo []byte
	for line := range strings.Lines(string(data)) {
		if script := execOf(line); script != "" && !old[script] {
			todo = append(todo, "# "...)
		}
		todo = append(todo, line...)
	}
	return todo
}

// execOf gives the script that a line of a to-do list runs, if any.
func execOf(line string) string {
	line = strings.TrimSpace(line)
	for _, verb := range []string{"exec", "x"} {
		if rest, found := strings.CutPrefix(line, verb); found {
			return strings.TrimSpace(rest)
		}
	}
	return ""
}

// isOwnStrategy reports whether a merge strategy is built into git. Git runs any other as a program, by a path if the name has a slash.
func isOwnStrategy(name string) bool {
	return slices.Contains([]string{"", "ort", "recursive", "resolve", "octopus", "ours", "subtree"}, name)
}
