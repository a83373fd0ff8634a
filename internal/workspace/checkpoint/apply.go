package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// draftName is where a file is written before it takes its place. Every draft has this
// name, which scans pass over, so that finishing a killed run clears it away.
const draftName = ".belay-restoring.tmp"

var errOvertaken = errors.New("it has changed just now")

// Apply makes changes in a folder, and fails at the first change that it cannot make.
func (o *Objects) Apply(ctx context.Context, dir string, changes []Change) error {
	overtaken, err := o.CarryOut(ctx, dir, changes, nil)
	if err == nil && len(overtaken) > 0 {
		return fmt.Errorf("%s: %w", Quote(overtaken[0]), errOvertaken)
	}
	return err
}

// CarryOut makes changes in a folder, and follows no link out of it. Each file is replaced in one step, after it
// has been kept under the name that keep has for it, if any. It returns the paths that were not as their changes found them.
func (o *Objects) CarryOut(ctx context.Context, dir string, changes []Change, keep map[string]string) (overtaken []string, _ error) {
	a := applier{Objects: o, ctx: ctx, disk: Disk{Dir: dir}, roots: newRoots(dir), keep: keep, modes: map[string]fs.FileMode{}, overtaken: map[string]bool{}}
	defer a.roots.close()
	err := a.apply(changes)
	return slices.Sorted(maps.Keys(a.overtaken)), errors.Join(err, a.setModes())
}

func (a *applier) apply(changes []Change) error {
	changes, err := a.renameBack(changes)
	if err != nil {
		return err
	}
	var staleLocks, removals []Change
	for _, c := range slices.Backward(changes) {
		goes := c.Before.Kind != Absent && (c.After.Kind == Absent || c.onlyOneFolder())
		if goes && c.Before.Kind == File && isGitLock(c.Path) {
			staleLocks = append(staleLocks, c)
		} else if goes {
			removals = append(removals, c)
		}
	}
	// Locks that the agent's git left when it was killed go first, since the changes that follow take the same locks.
	if err := a.removeAll(staleLocks); err != nil {
		return err
	}
	if err := a.unpackRefs(removals); err != nil {
		return err
	}
	if err := a.removeAll(removals); err != nil {
		return err
	}
	// A ref must never name an object that is yet to come back.
	for _, objects := range []bool{true, false} {
		for _, c := range changes {
			early := c.After.Kind == Folder || RoleOf(c.Path).Role == GitObject
			if c.After.Kind == Absent || early != objects {
				continue
			}
			if err := a.change(c, a.put); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *applier) removeAll(removals []Change) error {
	for _, c := range removals {
		if err := a.change(c, a.remove); err != nil {
			return err
		}
	}
	return nil
}

// Tidy removes the drafts and locks that a killed [Objects.CarryOut] of some changes left.
func Tidy(dir string, changes []Change) {
	r := newRoots(dir)
	defer r.close()
	drafts := map[spot]bool{}
	for _, c := range changes {
		paths := []string{c.Path}
		if at := RoleOf(c.Path); at.Role == GitRef {
			paths = append(paths, at.Dir+"/packed-refs")
		}
		for _, path := range paths {
			if at, err := r.at(path); err == nil {
				at.dropOwnLock()
				drafts[spot{at.root, at.draft()}] = true
			}
		}
	}
	for draft := range drafts { // Drafts go last, since the files of a folder share a draft, by which their locks are recognised.
		_ = draft.root.Remove(draft.name)
	}
}

// roots opens the workspace and, for a git folder outside it, a folder above it.
type roots struct {
	dir  string
	open map[string]*os.Root // The key is the way up from the workspace, such as "../".
}

func newRoots(dir string) roots { return roots{dir, map[string]*os.Root{}} }

// spot is a path relative to one of the [roots].
type spot struct {
	root *os.Root
	name string
}

func (r *roots) at(path string) (spot, error) {
	name := path
	for strings.HasPrefix(name, "../") {
		name = name[len("../"):]
	}
	up := path[:len(path)-len(name)]
	if r.open[up] == nil {
		root, err := os.OpenRoot(filepath.Join(r.dir, up))
		if err != nil {
			return spot{}, err
		}
		r.open[up] = root
	}
	return spot{r.open[up], name}, nil
}

func (r *roots) close() {
	for _, root := range r.open {
		_ = root.Close()
	}
}

func (s spot) folder() string { return join(".", Parent(s.name)) }

func (s spot) draft() string { return join(Parent(s.name), draftName) }

type applier struct {
	*Objects
	ctx       context.Context
	disk      Disk
	roots     roots
	keep      map[string]string
	modes     map[string]fs.FileMode // Folders get these modes at the end, since a mode may be read-only.
	overtaken map[string]bool
}

// change runs a function that writes in a path's folder, and notes the path if someone else has changed it first.
func (a *applier) change(c Change, run func(spot, Change) error) error {
	at, err := a.roots.at(c.Path)
	if err != nil || a.overtaken[c.Path] {
		return err
	}
	if err = run(at, c); errors.Is(err, fs.ErrPermission) && a.unlock(at, Parent(c.Path)) {
		err = run(at, c)
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	if errors.Is(err, errOvertaken) {
		a.overtaken[c.Path] = true
	} else if err != nil {
		return fmt.Errorf("%s: %w", Quote(c.Path), err)
	}
	return nil
}

// unlock makes a read-only folder writable until setModes runs.
func (a *applier) unlock(at spot, dir string) bool {
	info, err := at.root.Lstat(at.folder())
	if err != nil || at.root.Chmod(at.folder(), info.Mode()|0o700) != nil {
		return false
	}
	if _, planned := a.modes[dir]; !planned {
		a.modes[dir] = info.Mode() & modeBits
	}
	return true
}

func (a *applier) setModes() (all error) {
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(a.modes))) {
		at, err := a.roots.at(dir)
		if err == nil {
			err = at.root.Chmod(join(".", at.name), a.modes[dir])
		}
		all = errors.Join(all, err)
	}
	return all
}

// check refuses a path that someone has changed since the plan was made.
func (a *applier) check(path string, want Entry) error {
	now, err := a.disk.Read(path)
	now.Mode = want.Mode
	if err == nil && now.Entry != want {
		return errOvertaken
	}
	return err
}

// checkAndKeep checks a file that is about to go, and keeps it if a name has been chosen for that.
func (a *applier) checkAndKeep(c Change) error {
	if err := a.check(c.Path, c.Before); err != nil || a.keep[c.Path] == "" {
		return err
	}
	name := a.keep[c.Path]
	a.Folder.Drop(name, 0) // A try that was killed may have left the file.
	err := a.Folder.Link(a.disk.Real(c.Path), name, c.Before.Size)
	a.addSource(c.Before.Hash, source{a.Folder.Kept(name), name})
	return err
}

func (a *applier) remove(at spot, c Change) error {
	if RoleOf(c.Path).Role == GitRef && c.Before.Kind == File {
		if loose, err := a.disk.Stat(c.Path); err != nil || loose.Kind == Absent {
			return err // The ref was only packed.
		}
	}
	err := a.replace(at, c, func() error { return at.root.Remove(at.name) })
	if err == nil {
		delete(a.modes, c.Path)
	} else if errors.Is(err, syscall.ENOTEMPTY) && c.After.Kind == Absent {
		return nil // The folder holds what someone has just put there.
	}
	return err
}

func (a *applier) put(at spot, c Change) error {
	if c.onlyOneFolder() {
		c.Before = Entry{} // The old entry has been removed.
	}
	switch {
	case c.After.Kind == Folder && c.Before.Kind == Folder:
		a.modes[c.Path] = c.After.Mode
		return nil
	case c.After.Kind == Folder:
		if err := at.root.Mkdir(at.name, c.After.Mode.Perm()|0o700); errors.Is(err, fs.ErrExist) && a.check(c.Path, c.After) == nil {
			return nil // Someone has just made the folder.
		} else if err != nil {
			return err
		}
		a.modes[c.Path] = c.After.Mode
		at.chownLike(at.name, at.folder())
		return at.root.Chmod(at.name, c.After.Mode|0o700)
	case c.After.Kind == File && c.Before.Kind == File && c.After.Hash == c.Before.Hash:
		return at.root.Chmod(at.name, c.After.Mode)
	case RoleOf(c.Path).Role == GitRef && a.check(c.Path, c.After) == nil:
		return nil // The ref has come back with packed-refs.
	}
	err := a.write(at, c)
	if err == nil {
		err = a.replace(at, c, func() error { return at.root.Rename(at.draft(), at.name) })
	}
	if err != nil {
		_ = at.root.Remove(at.draft())
	}
	return err
}

// write makes the draft of a file or a link.
func (a *applier) write(at spot, c Change) error {
	_ = at.root.Remove(at.draft())
	if c.After.Kind == Link {
		return at.root.Symlink(c.After.Text, at.draft())
	}
	f, err := at.root.OpenFile(at.draft(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	at.chownLike(at.draft(), at.name, at.folder())
	if err = a.WriteTo(a.ctx, f, c.Path, c.After); err == nil {
		err = f.Chmod(c.After.Mode)
	}
	if err == nil && c.Before.Kind == File { // Without a sync, a power cut could leave neither version.
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// chownLike gives a path the owner of the first of some other paths that exists. It acts only for the user root.
func (s spot) chownLike(path string, like ...string) {
	if os.Geteuid() != 0 {
		return
	}
	for _, other := range like {
		if info, err := s.root.Lstat(other); err == nil {
			if st, ok := info.Sys().(*syscall.Stat_t); ok {
				_ = s.root.Lchown(path, int(st.Uid), int(st.Gid)) // Not every file system has owners.
			}
			return
		}
	}
}
