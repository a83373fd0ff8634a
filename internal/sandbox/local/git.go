package local

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/guard/gitguard"
	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/git"
)

// guardProjects keeps commands from the files through which belay or git would
// later run code for them, in the workspace and in other writable folders.
func (s *survey) guardProjects(others []string) error {
	top := nearestCheckout(s.workspace)
	if !exists(top + "/.git") {
		top = s.workspace
	}
	repo := s.findRepository(top)
	if repo.confirmed && !sandbox.Holds(s.workspace, repo.common) && checkWritable(repo.common) == nil {
		s.git = repo.common // A commit writes there.
		s.wanted = append(s.wanted, repo.common)
	}
	err := errors.Join(s.protect(s.workspace+"/.belay", nil), s.guardRepository(repo), s.guardSources(top, repo))
	for _, dir := range others {
		if filepath.Base(dir) == ".git" {
			dir = filepath.Dir(dir)
		}
		err = errors.Join(err, s.protect(dir+"/.belay", nil))

		// The guard does for nested repositories what mounts would, and lets them be moved and removed.
		if s.heard.Load() && sandbox.Holds(s.workspace, dir) {
			continue
		}
		if repo := s.findRepository(dir); repo.own != "" {
			err = errors.Join(err, s.guardRepository(repo), s.guardSources(dir, repo))
		}
	}
	return err
}

// nearestCheckout gives the nearest folder at or above dir that has a .git, or else "/".
func nearestCheckout(dir string) string {
	for dir != "/" && !exists(dir+"/.git") {
		dir = filepath.Dir(dir)
	}
	return dir
}

// isApproved reports whether the command's write paths name a guarded path, or something in it.
func (s *survey) isApproved(path string) bool {
	if len(s.approved) == 0 {
		return false
	}
	real, err := follow(path)
	return err == nil && slices.ContainsFunc(s.approved, func(named string) bool { return sandbox.Holds(real, named) })
}

// protectGit is [survey.protect] for a file of git's, which an approval can lift.
func (s *survey) protectGit(path string, create func(real string) error) error {
	if !s.isApproved(path) {
		return s.protect(path, create)
	}
	real, ok := s.locate(path)
	if !ok {
		return nil
	}
	_, err := s.ensure(real, create)
	return err
}

// guardSources protects the hooks and configs that a checkout's settings and links name.
func (s *survey) guardSources(top string, repo repository) (err error) {
	sources := gitguard.SourcesOf(git.Place{Top: top, Own: repo.own, Common: repo.common}, s.gitEnv)
	switch {
	case repo.own != "" && s.isApproved(repo.common+"/config"):
		return nil
	case repo.own != "" && s.isApproved(repo.common+"/hooks"):
		sources.Hooks = nil
	}
	for _, path := range slices.Concat(sources.Hooks, sources.Configs) {
		if !exists(path) { // Nothing can be mounted on a missing path, so it is left to the guard.
			continue
		}
		if real, followErr := follow(path); followErr != nil || !sandbox.Holds(real, top) {
			err = errors.Join(err, s.protectGit(path, nil))
		}
	}
	return err
}

// repository is where git keeps a checkout's state.
type repository struct {
	own    string // own is empty if there is no repository.
	common string // common differs from own for a linked worktree.

	// confirmed is false where only a pointer, which a command may have
	// planted, ties these folders to the checkout.
	confirmed bool
}

func (s *survey) findRepository(top string) repository {
	name := filepath.Join(top, ".git")
	own, ok := s.locate(name)
	if !ok || !exists(own) {
		return repository{}
	}
	if pointer, isFile := readSmall(own); isFile {
		s.add(readOnly, own)
		target, isPointer := strings.CutPrefix(pointer, "gitdir: ")
		own, ok = s.locate(joinUncleaned(top, target))
		if !ok || !isPointer {
			return repository{}
		}
	}
	repo := repository{own: own, common: own, confirmed: own == name}
	if parent := filepath.Dir(own); filepath.Base(parent) == "worktrees" && exists(own+"/commondir") {
		repo.common = filepath.Dir(parent)
		back, _ := readSmall(own + "/gitdir")
		repo.confirmed = leadsTo(joinUncleaned(own, back), name, top)
	} else if !repo.confirmed { // A submodule's config names its checkout.
		config, _ := readSmall(own + "/config")
		for line := range strings.Lines(config) {
			if back, ok := strings.CutPrefix(strings.TrimSpace(line), "worktree = "); ok {
				repo.confirmed = leadsTo(joinUncleaned(own, strings.Trim(back, `"`)), top, top)
			}
		}
	}
	repo.confirmed = repo.confirmed && exists(repo.common+"/HEAD") && exists(repo.common+"/objects")
	return repo
}

func (s *survey) guardRepository(repo repository) error {
	if repo.own == "" {
		return nil
	}
	err := s.guardGitFolder(repo.common)
	if repo.own != repo.common {
		err = errors.Join(err, s.protect(repo.own+"/commondir", nil), s.protect(repo.own+"/gitdir", nil),
			s.guardWorktreeConfig(repo.own, repo.common))
	}
	return err
}

func (s *survey) guardGitFolder(dir string) error {
	var hooks, config func(string) error
	if exists(dir + "/HEAD") { // Until HEAD exists, git init may be at work.
		hooks, config = func(real string) error { return createFolder(real, 0o777) }, createFile
	}
	err := errors.Join(s.protectGit(dir+"/hooks", hooks), s.protectGit(dir+"/config", config), s.guardWorktreeConfig(dir, dir))
	if s.heard.Load() {
		return err
	}
	return errors.Join(err, s.guardModules(dir+"/modules"))
}

// guardWorktreeConfig creates the file only where git is set to read it.
func (s *survey) guardWorktreeConfig(own, common string) error {
	if s.isApproved(common + "/config") {
		return nil
	}
	var create func(string) error
	if config, _ := readSmall(common + "/config"); strings.Contains(strings.ToLower(config), "worktreeconfig") {
		create = createFile
	}
	return s.protectGit(own+"/config.worktree", create)
}

// guardModules finds the submodules' git folders, whose names may hold slashes.
func (s *survey) guardModules(dir string) error {
	fd, err := openNoLinks(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if errors.Is(err, unix.EACCES) {
		return s.protect(dir, nil)
	}
	if err != nil {
		return nil
	}
	folder := os.NewFile(uintptr(fd), dir)
	names, _ := folder.Readdirnames(-1)
	_ = folder.Close()
	for _, name := range names {
		if path := dir + "/" + name; exists(path+"/config") || exists(path+"/HEAD") {
			err = errors.Join(err, s.guardGitFolder(path))
		} else {
			err = errors.Join(err, s.guardModules(path))
		}
	}
	return err
}

// joinUncleaned joins a relative path to a folder. It leaves ".." in place, for trace to take after any link.
func joinUncleaned(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// leadsTo reports whether a path leads to a real path, and through no link in the checkout, where commands write.
func leadsTo(path, real, top string) bool {
	r, err := trace(path)
	return err == nil && r.real == real && !slices.ContainsFunc(r.links, func(link string) bool { return sandbox.Holds(top, link) })
}

// readSmall reads the start of a regular file, and never blocks on anything else.
func readSmall(path string) (text string, ok bool) {
	text, ok = textfile.ReadStart(path, 256<<10, 0)
	return strings.TrimSpace(text), ok
}
