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
	if repo.Confirmed && !sandbox.Holds(s.workspace, repo.Common) && checkWritable(repo.Common) == nil {
		s.git = repo.Common // A commit writes there.
		s.wanted = append(s.wanted, repo.Common)
	}
	err := errors.Join(s.protect(s.workspace+"/.belay", nil), s.guardRepository(repo), s.guardSources(repo))
	for _, dir := range others {
		if filepath.Base(dir) == ".git" {
			dir = filepath.Dir(dir)
		}
		err = errors.Join(err, s.protect(dir+"/.belay", nil))

		// The guard does for nested repositories what mounts would, and lets them be moved and removed.
		if s.heard.Load() && sandbox.Holds(s.workspace, dir) {
			continue
		}
		if repo := s.findRepository(dir); repo.Own != "" {
			err = errors.Join(err, s.guardRepository(repo), s.guardSources(repo))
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

// protectGit is [survey.protect] for a file of git's, which an approval can lift.
func (s *survey) protectGit(path string, create func(real string) error) error {
	if !isNamed(path, s.approved) {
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
func (s *survey) guardSources(repo git.Place) (err error) {
	sources := gitguard.SourcesOf(repo, s.gitEnv)
	switch {
	case repo.Own != "" && isNamed(repo.Common+"/config", s.approved):
		return nil
	case repo.Own != "" && isNamed(repo.Common+"/hooks", s.approved):
		sources.Hooks = nil
	}
	for _, path := range slices.Concat(sources.Hooks, sources.Configs) {
		if !exists(path) { // Nothing can be mounted on a missing path, so it is left to the guard.
			continue
		}
		if real, followErr := follow(path); followErr != nil || !sandbox.Holds(real, repo.Top) {
			err = errors.Join(err, s.protectGit(path, nil))
		}
	}
	return err
}

// findRepository guards the way to a checkout's git folders. Unlike [git.Folders], it finds folders that are not complete yet.
// Own is empty if there is no repository.
func (s *survey) findRepository(top string) git.Place {
	name := filepath.Join(top, ".git")
	own, ok := s.locate(name)
	if !ok || !exists(own) {
		return git.Place{Top: top}
	}
	if pointer, isFile := readSmall(own); isFile {
		s.add(readOnly, own)
		target, isPointer := strings.CutPrefix(pointer, "gitdir: ")
		own, ok = s.locate(sandbox.From(top, target))
		if !ok || !isPointer {
			return git.Place{Top: top}
		}
	}
	repo := git.Place{Top: top, Own: own, Common: own}
	if parent := filepath.Dir(own); filepath.Base(parent) == "worktrees" && exists(own+"/commondir") {
		repo.Common = filepath.Dir(parent)
	}
	repo.Confirmed = exists(repo.Common+"/HEAD") && exists(repo.Common+"/objects")
	if repo.Confirmed && repo.Common != name { // The folders must point back to the checkout.
		found, _ := git.Folders(top)
		repo.Confirmed = found == repo
	}
	return repo
}

func (s *survey) guardRepository(repo git.Place) error {
	if repo.Own == "" {
		return nil
	}
	err := s.guardGitFolder(repo.Common)
	if repo.Own != repo.Common {
		err = errors.Join(err, s.protect(repo.Own+"/commondir", nil), s.protect(repo.Own+"/gitdir", nil),
			s.guardWorktreeConfig(repo.Own, repo.Common))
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
	if isNamed(common+"/config", s.approved) {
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

// readSmall reads the start of a regular file, and never blocks on anything else.
func readSmall(path string) (text string, ok bool) {
	text, ok = textfile.ReadStart(path, 256<<10, 0)
	return strings.TrimSpace(text), ok
}
