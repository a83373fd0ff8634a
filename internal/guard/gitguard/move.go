package gitguard

import (
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// move rules on a file or a folder that takes another name.
func (a attempt) move(source, target string) error {
	left, taken := a.site(source), a.site(target)
	if source == target {
		return nil
	}
	if err := a.remove(left); err != nil {
		return err
	}
	if taken.role != ordinary && !exists(source) {
		return sandbox.ErrFutile
	}
	if err := a.arrive(source, taken); err != nil {
		return err
	}
	a.moveSuspects(source, target)
	return nil
}

func (a attempt) arrive(source string, s site) error {
	switch s.role {
	case config:
		if a.w.Op == sandbox.Rename {
			return a.replaceConfig(source, s)
		}
		return a.refuse(s)
	case belayFile, hook, commonPointer:
		return a.refuse(s)
	case ordinary:
		if err := a.complete(s.path); err != nil {
			return err
		}
		// What has been in a lasting place all along has been guarded there.
		if isUnguarded := !a.lasts(source) && a.lasts(s.path); !isUnguarded {
			return nil
		}
	}
	a.forgetCheckouts()
	if !isFolder(source) {
		if s.role != ordinary {
			a.suspect(s)
		}
		return nil
	}
	return a.refuseHazards(a.auditArrival(source, s))
}

// auditArrival looks through a folder as if it had its new name already.
func (a attempt) auditArrival(source string, s site) []hazard {
	switch {
	case s.role == hooksFolder:
		return a.auditHooks(source, s)
	case s.role == passage && s.isSetting:
		return a.auditPassage(source, s)
	case s.role == passage:
		for _, name := range stepFiles() {
			if path := filepath.Dir(s.path) + "/" + name; filepath.Dir(path) == s.path {
				a.suspect(site{role: steps, path: path, root: path, git: s.git})
			}
		}
	}
	return a.auditTree(source, s.path)
}

// link rules on a further name for a file, through which it could be written unheard.
func (a attempt) link(source, target string) error {
	if source != "" && a.site(source).role != ordinary {
		a.c.Refuse(sandbox.Refusal{What: "a hard link to " + a.show(source) + " was refused, as the sandbox guards that file", Remedy: "Copy it instead"})
		return unix.EXDEV
	}
	s := a.site(target)
	switch {
	case s.role == ordinary:
		return a.complete(target)
	case strings.HasSuffix(source, ".lock"):
		return unix.EPERM // libgit2 tries a link first, and then renames.
	}
	return a.refuse(s)
}
