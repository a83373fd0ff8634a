package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/belay/belay/internal/workspace/git"
)

// lockPatience is how long to wait for a git that is running, as an editor's often is.
const lockPatience = 2 * time.Second

// needsLock reports whether git itself changes a file only while it holds the file's lock.
func needsLock(c Change) bool {
	at := RoleOf(c.Path)
	locks := at.Role == GitRef || at.Role == GitIndex || at.Role == GitConfig || at.Role == GitPacked || at.Name == "HEAD"
	return locks && max(c.Before.Kind, c.After.Kind) == File
}

// replace checks and keeps a file, and then calls do to remove or replace it, all under git's own lock on the file if it has one.
// The lock is a second name for the draft, which is how [Tidy] tells it from a lock that git has taken.
func (a *applier) replace(at spot, c Change, do func() error) error {
	run := func() error {
		if err := a.checkAndKeep(c); err != nil {
			return err
		}
		return do()
	}
	if !needsLock(c) {
		return run()
	}
	if c.After.Kind == Absent {
		if err := at.root.WriteFile(at.draft(), nil, 0o600); err != nil {
			return err
		}
		defer at.root.Remove(at.draft()) //nolint:errcheck // Tidy removes one that is left
	}
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(5 * time.Millisecond) {
		err := at.root.Link(at.draft(), at.lock())
		if err != nil && !errors.Is(err, fs.ErrExist) { // The file system may have no hard links.
			err = at.createLock()
		}
		switch {
		case err == nil:
			return errors.Join(run(), at.root.Remove(at.lock()))
		case !errors.Is(err, fs.ErrExist):
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("git is at work there, or has left %s behind", Quote(c.Path+".lock"))
		}
	}
}

func (s spot) lock() string { return s.name + ".lock" }

func (s spot) createLock() error {
	f, err := s.root.OpenFile(s.lock(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	return f.Close()
}

func (s spot) dropOwnLock() {
	lock, err := s.root.Lstat(s.lock())
	for _, name := range []string{s.draft(), s.name} {
		if other, otherErr := s.root.Lstat(name); err == nil && otherErr == nil && os.SameFile(lock, other) {
			_ = s.root.Remove(s.lock())
		}
	}
}

// unpackRefs takes the refs that are to go out of packed-refs first, as git does, so that no older value of theirs shows.
func (a *applier) unpackRefs(removals []Change) error {
	names := map[string][]string{}
	for _, c := range removals {
		at := RoleOf(c.Path)
		if at.Role != GitRef || c.Before.Kind != File {
			continue
		}
		packed, err := a.disk.Packed(at.Dir)
		if err != nil {
			return err
		}
		if errors.Is(a.check(c.Path, c.Before), errOvertaken) {
			a.overtaken[c.Path] = true
		} else if packed[at.Name] != "" {
			names[at.Dir] = append(names[at.Dir], at.Name)
		}
	}
	for gitDir, names := range names {
		path := gitDir + "/packed-refs"
		if slices.ContainsFunc(removals, func(c Change) bool { return c.Path == path }) {
			continue
		}
		if err := a.rewritePacked(path, names); err != nil {
			return err
		}
	}
	return nil
}

func (a *applier) rewritePacked(path string, without []string) error {
	old, err := ReadFile(a.disk.Real(path))
	if err != nil {
		return err
	}
	rest := git.WithoutPackedRefs(old, without)
	if _, err := a.AddFile(a.ctx, rest); err != nil {
		return err
	}
	err = a.change(Change{path, RefEntry(old), fileOf(rest, 0o644)}, a.put)
	if err == nil && a.overtaken[path] {
		return fmt.Errorf("%s: %w", Quote(path), errOvertaken)
	}
	return err
}
