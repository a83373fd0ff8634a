package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"syscall"
)

// draftName is where a file is written before it takes its place. There is one
// name, which scans pass over, so that finishing a killed run clears it away.
const draftName = ".belay-restoring.tmp"

// Verify reads all that some changes would write, so that damage is found before any file changes.
func (o *Objects) Verify(ctx context.Context, changes []Change) error {
	for _, c := range changes {
		if _, err := o.Content(ctx, c.Path, c.After); err != nil {
			return err
		}
	}
	return nil
}

// Apply makes changes in a folder, and writes nothing outside it. Each file is
// replaced in one step, and only if it is still as the change found it.
func (o *Objects) Apply(ctx context.Context, dir string, changes []Change) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	a := applier{root, map[string]fs.FileMode{}}
	for _, c := range slices.Backward(changes) {
		if err == nil && c.Before.Kind != Absent && (c.After.Kind == Absent || (c.Before.Kind == Folder) != (c.After.Kind == Folder)) {
			err = a.change(c.Path, func() error { return a.remove(c) })
		}
	}
	for _, c := range changes {
		var data []byte
		if err == nil && c.After.Kind != Absent {
			if data, err = o.Content(ctx, c.Path, c.After); err == nil {
				err = a.change(c.Path, func() error { return a.put(c, data) })
			}
		}
	}
	return errors.Join(err, a.setModes())
}

// Tidy removes the drafts that a killed [Objects.Apply] of some changes left.
func Tidy(dir string, changes []Change) {
	if root, err := os.OpenRoot(dir); err == nil {
		defer root.Close()
		for _, c := range changes {
			_ = root.Remove(join(parent(c.Path), draftName))
		}
	}
}

type applier struct {
	*os.Root
	modes map[string]fs.FileMode // that folders get at the end, since one may be read-only
}

// change runs something that writes in a path's folder.
func (a applier) change(path string, run func() error) error {
	err := run()
	if dir := join(".", parent(path)); errors.Is(err, fs.ErrPermission) {
		if info, statErr := a.Lstat(dir); statErr == nil && a.Chmod(dir, info.Mode()|0o700) == nil {
			if _, planned := a.modes[parent(path)]; !planned {
				a.modes[parent(path)] = info.Mode() & modeBits
			}
			err = run()
		}
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	if err != nil {
		return fmt.Errorf("%s: %w", Quote(path), err)
	}
	return nil
}

func (a applier) setModes() (err error) {
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(a.modes))) {
		err = errors.Join(err, a.Chmod(join(".", dir), a.modes[dir]))
	}
	return err
}

var errMoved = errors.New("it has changed just now")

// check refuses a path that someone has changed since the plan was made.
func (a applier) check(path string, want Entry) error {
	info, err := a.Lstat(path)
	var same bool
	switch {
	case errors.Is(err, fs.ErrNotExist):
		same, err = want.Kind == Absent, nil
	case err != nil:
	case want.Kind == File && info.Mode().IsRegular() && info.Size() == want.Size:
		var data []byte
		data, err = a.ReadFile(path)
		same = hashFile(data) == want.Hash
	case want.Kind == Link && info.Mode().Type() == fs.ModeSymlink:
		var target string
		target, err = a.Readlink(path)
		same = target == want.Text
	default:
		same = want.Kind == Folder && info.IsDir()
	}
	if err == nil && !same {
		return errMoved
	}
	return err
}

func (a applier) remove(c Change) error {
	err := a.check(c.Path, c.Before)
	if err == nil {
		err = a.Remove(c.Path)
	}
	if err == nil {
		delete(a.modes, c.Path)
	} else if errors.Is(err, syscall.ENOTEMPTY) && c.After.Kind == Absent {
		return nil // it holds a socket or a pipe
	}
	return err
}

func (a applier) put(c Change, data []byte) error {
	if (c.Before.Kind == Folder) != (c.After.Kind == Folder) {
		c.Before = Entry{} // it has been removed
	}
	switch {
	case c.After.Kind == Folder && c.Before.Kind == Folder:
		a.modes[c.Path] = c.After.Mode
		return nil
	case c.After.Kind == Folder:
		if err := a.Mkdir(c.Path, c.After.Mode.Perm()|0o700); err != nil {
			return err
		}
		a.modes[c.Path] = c.After.Mode
		a.own(c.Path, parent(c.Path))
		return a.Chmod(c.Path, c.After.Mode|0o700)
	case c.After.Kind == File && c.Before.Kind == File && c.After.Hash == c.Before.Hash:
		return a.Chmod(c.Path, c.After.Mode)
	}
	draft := join(parent(c.Path), draftName)
	err := a.write(draft, c, data)
	if err == nil {
		err = a.check(c.Path, c.Before)
	}
	if err == nil {
		err = a.Rename(draft, c.Path)
	}
	if err != nil {
		_ = a.Remove(draft)
	}
	return err
}

func (a applier) write(draft string, c Change, data []byte) error {
	_ = a.Remove(draft)
	if c.After.Kind == Link {
		return a.Symlink(c.After.Text, draft)
	}
	f, err := a.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	a.own(draft, c.Path, parent(c.Path))
	if _, err = f.Write(data); err == nil {
		err = f.Chmod(c.After.Mode)
	}
	if err == nil && c.Before.Kind == File { // or a power cut could leave neither version
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// own gives what root makes the owner of the first of some paths that exists.
func (a applier) own(path string, like ...string) {
	for _, other := range like {
		if os.Geteuid() != 0 {
			return
		} else if info, err := a.Lstat(join(".", other)); err == nil {
			if st, ok := info.Sys().(*syscall.Stat_t); ok {
				_ = a.Lchown(path, int(st.Uid), int(st.Gid)) // not every file system has owners
			}
			return
		}
	}
}
