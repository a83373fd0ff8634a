package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/git"
	"github.com/belay/belay/internal/workspace/saved"
)

// Copy is a new folder that receives a workspace as it once was. Filling it again finishes a try that was cut short.
type Copy struct {
	Dir     string
	Objects *checkpoint.Objects

	Lacking []string // These paths are missing from the copy, or are not as they were.
	Git     string   // This is the way from the original to its git folder, if that lay outside it and has become the copy's .git.

	pointers []string // These are the copy's files and links that are named .git.
}

// FromTree fills the copy from a scan.
func (c *Copy) FromTree(ctx context.Context, tree checkpoint.Hash) error {
	all, err := c.Objects.Diff(ctx, checkpoint.Hash{}, tree)
	if err != nil {
		return err
	}
	var backwards []checkpoint.Change
	disk := checkpoint.Disk{Dir: c.Dir}
	for _, change := range all {
		if change.After.Kind.LeftOut() {
			c.lacks(change.Name())
			continue
		}
		if checkpoint.Outside(change.Path) {
			continue
		}
		here, err := disk.Read(change.Path)
		if err != nil {
			return err
		}
		backwards = append(backwards, checkpoint.Change{Path: change.Path, Before: change.After, After: here.Entry})
	}
	return c.revert(ctx, backwards)
}

// Without takes some steps back out of a copy that [Copy.FromTree] has filled.
func (c *Copy) Without(ctx context.Context, steps []checkpoint.Step) error {
	found, err := c.Objects.Resolve(ctx, c.Dir, steps, func(f checkpoint.Found) bool { return !checkpoint.Outside(f.Path) })
	if err != nil {
		return err
	}
	return c.revert(ctx, checkpoint.Changes(found))
}

// FromPresent fills the copy from the workspace as it is, and then takes the changes of some later steps back out of it.
// It leaves out dependencies, build output and the real paths in private.
func (c *Copy) FromPresent(ctx context.Context, rules *checkpoint.Rules, private []string, later []checkpoint.Step) error {
	source := rules.Files.Dir()
	place, _ := git.Folders(source)
	hasRepository := place.Top == source && place.Confirmed
	if hasRepository && !sandbox.Holds(source, place.Own) {
		c.Git, _ = filepath.Rel(source, place.Own) // Both paths are absolute.
	} else if place.Top != "" && place.Top != source {
		c.Lacking = append(c.Lacking, ".git (the workspace is only a part of the repository in "+checkpoint.Show(place.Top)+")")
	}
	leftOut := func(path string, isDir bool) bool {
		rebuildable := rules.Rebuildable(path) || isDir && rules.Rebuildable(path+"/.")
		return rebuildable && !rules.Tracks(path, isDir)
	}
	err := c.copyFiles(ctx, source, func(path string, s checkpoint.Status) bool {
		real := filepath.Join(source, path)
		if real == c.Dir || path == ".git" && hasRepository {
			return false
		}
		wanted := path != ".git" && !slices.Contains(private, real) && !leftOut(path, s.Kind == checkpoint.Folder)
		if !wanted {
			c.lacks(checkpoint.Change{Path: path, After: s.Entry}.Name())
		} else {
			c.notePointer(path, s.Entry)
		}
		return wanted
	})
	if err == nil && hasRepository {
		err = git.Copy(place, c.Dir+"/.git")
	}
	if err != nil {
		return err
	}
	found, err := c.Objects.Resolve(ctx, source, later, func(f checkpoint.Found) bool { return !leftOut(f.Path, f.Before.Kind == checkpoint.Folder) })
	if err != nil {
		return err
	}
	var changes []checkpoint.Change
	for _, change := range checkpoint.Changes(found) {
		if checkpoint.Outside(change.Path) {
			change.Path = checkpoint.InCopy(c.Git, change.Path)
		}
		if change.Path != "" && (hasRepository || !sandbox.Holds(".git", change.Path)) {
			changes = append(changes, change)
		}
	}
	return c.revert(ctx, changes)
}

func (c *Copy) lacks(name string) { c.Lacking = append(c.Lacking, checkpoint.Show(name)) }

func (c *Copy) revert(ctx context.Context, changes []checkpoint.Change) error {
	checkpoint.Tidy(c.Dir, changes)
	plan, err := c.Objects.Revert(ctx, c.Dir, changes)
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(plan.Conflicts)) {
		c.lacks(path)
	}
	for _, loss := range plan.Lost {
		c.lacks(loss.Name())
	}
	if err := c.Objects.Apply(ctx, c.Dir, plan.Changes); err != nil {
		return err
	}
	for _, change := range plan.Changes {
		c.notePointer(change.Path, change.After)
	}
	return c.dropPointers()
}

func (c *Copy) notePointer(path string, e checkpoint.Entry) {
	if filepath.Base(path) == ".git" && (e.Kind == checkpoint.File || e.Kind == checkpoint.Link) {
		c.pointers = append(c.pointers, path)
	}
}

// dropPointers removes each .git that leads to no git folder in the copy, since git would act on the original through it.
func (c *Copy) dropPointers() error {
	root, err := os.OpenRoot(c.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, path := range c.pointers {
		if info, err := root.Lstat(path); err != nil || info.IsDir() { // A reversal has removed the pointer.
			continue
		}
		if place, found := git.Folders(filepath.Join(c.Dir, filepath.Dir(path))); found && sandbox.Holds(c.Dir, place.Common) {
			continue
		}
		if err := root.Remove(path); err != nil {
			return err
		}
		c.lacks(path)
	}
	c.pointers = nil
	return nil
}

// copyFiles keeps the files' times, by which the session recognises the files that it has not read.
func (c *Copy) copyFiles(ctx context.Context, from string, wanted func(string, checkpoint.Status) bool) error {
	root, err := os.OpenRoot(c.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	source, modes := checkpoint.Disk{Dir: from}, map[string]fs.FileMode{}
	err = source.Walk("", func(path string, s checkpoint.Status) (err error) {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if !wanted(path, s) {
			return fs.SkipDir
		}
		switch s.Kind {
		case checkpoint.Folder:
			if _, err = source.Names(path); err == nil {
				modes[path] = s.Mode
				err = errors.Join(root.MkdirAll(path, 0o700), root.Chmod(path, 0o700))
			}
		case checkpoint.Link:
			_ = root.Remove(path) // A link is there only on a second try.
			err = root.Symlink(s.Text, path)
		default:
			err = copyFile(root, path, source.Real(path), s)
		}
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
			c.lacks(path)
			return fs.SkipDir
		}
		return err
	})
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(modes))) { // Modes come last, since a folder may be read-only.
		err = errors.Join(err, root.Chmod(dir, modes[dir]))
	}
	return err
}

func copyFile(root *os.Root, path, from string, s checkpoint.Status) error {
	source, err := saved.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	_ = root.Remove(path) // A file is there only on a second try.
	target, err := root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = io.Copy(target, source); err == nil {
		err = target.Chmod(s.Mode)
	}
	if err = errors.Join(err, target.Close()); err != nil {
		return err
	}
	return root.Chtimes(path, s.Stamp.Time(), s.Stamp.Time())
}
