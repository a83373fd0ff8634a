package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// Commands and file tools see one /tmp. With namespaces it is the session's own, and files
// in it are reached through the helper. Without, it is the host's, and [made] has the session's part.

// Scratch implements [sandbox.Scratch].
func (s *Sandbox) Scratch(real string) bool {
	if s.bounds == nil || sandbox.Holds(s.dir, real) {
		return false
	}
	if HasNamespaces() {
		return s.isPrivate(real)
	}
	if l := s.linkForScratch(real); l != nil && l.ready.Temp != "" && sandbox.Holds(l.ready.Temp, real) {
		return true
	}
	top, inside := temporaryTop(real)
	return inside && top != "" && s.made.allows(top)
}

// linkForScratch gives the helper, if one is running or must be started to bring back shelved files that a path may name.
func (s *Sandbox) linkForScratch(real string) *link {
	l := s.currentLink()
	if l == nil && s.hasShelf() && (HasNamespaces() || sandbox.Holds(s.shelvedPlace(), real)) {
		l, _ = s.liveLink(context.Background()) // The file is then reported missing.
	}
	return l
}

// temporaryTop gives the entry of /tmp or /dev/shm that a path lies in, or "" for one of those folders itself.
func temporaryTop(real string) (top string, inside bool) {
	for _, dir := range temporaryFolders() {
		switch rel, inside := sandbox.Below(dir, real); {
		case rel != "":
			return dir + "/" + firstPart(rel), true
		case inside:
			return "", true
		}
	}
	return "", false
}

func firstPart(rel string) string {
	name, _, _ := strings.Cut(rel, "/")
	return name
}

// isPrivate reports whether a path leads, for commands, into a temporary folder that is not the host's.
func (s *Sandbox) isPrivate(real string) bool {
	top, inside := temporaryTop(real)
	nearWorkspace := sandbox.Holds(s.dir, real) || top != "" && sandbox.Holds(top, s.dir)
	switch {
	case !inside, nearWorkspace, s.bounds == nil, !HasNamespaces():
		return false
	case top == "", !exists(top):
		return true
	}
	inTop := func(path string) bool { return sandbox.Holds(top, path) }
	if b := s.bounds(); slices.ContainsFunc(slices.Concat(b.named, b.private), inTop) {
		return false
	}
	l := s.currentLink()
	return l == nil || !slices.ContainsFunc(l.usualMounts(), func(m mount) bool { return inTop(m.Path) })
}

// stagePath gives a private path as it is below the helper's stage.
func stagePath(real string) string { return strings.TrimPrefix(real, "/dev") }

// openPrivate opens the folder that holds a private path. It starts a helper only to create the path,
// since nothing can be there before a helper runs.
func (s *Sandbox) openPrivate(real string, create bool) (dir int, err error) {
	l := s.linkForScratch(real)
	if top, _ := temporaryTop(real); create || top == "" {
		if l, err = s.liveLink(context.Background()); err != nil {
			return -1, err
		}
	}
	if l == nil {
		return -1, unix.ENOENT
	}
	return l.openStaged(filepath.Dir(stagePath(real)), create)
}

// openStaged opens a folder of the helper's stage.
func (l *link) openStaged(dir string, create bool) (int, error) {
	stage, err := l.borrow(request{Op: opStage})
	if err != nil {
		return -1, err
	}
	return walkFrom(stage, dir, create)
}

func (s *Sandbox) readPrivate(real string) (int, error) {
	fd := -1
	dir, err := s.openPrivate(real, false)
	if err == nil {
		defer closeFD(dir)
		fd, err = openCheckedAt(dir, filepath.Base(real))
	}
	if errors.Is(err, fs.ErrNotExist) && exists(real) {
		return -1, sandbox.ErrOnlyOnHost
	}
	return fd, err
}

// tracePrivate follows a path as commands would, through the links in the private folders and not the host's.
func (s *Sandbox) tracePrivate(path string) (route, error) {
	const nowhere = "/proc/self/fd/-1"
	stage := nowhere
	if l := s.linkForScratch(path); l != nil {
		if fd, err := l.borrow(request{Op: opStage}); err == nil {
			defer closeFD(fd)
			stage = fmt.Sprint("/proc/self/fd/", fd)
		}
	}
	return traceThrough(path, func(real string) string {
		if s.isPrivate(real) {
			return stage + stagePath(real)
		}
		return real
	})
}

// reserveShared records that a file tool is about to write in the host's /tmp, if that makes or replaces
// an entry of the session's. The function that it gives must be called after the write.
func (s *Sandbox) reserveShared(real string) (confirm func()) {
	top, _ := temporaryTop(real)
	if top == "" || !s.Scratch(real) {
		return func() {}
	}
	s.made.reserve(top)
	return s.made.confirm
}
