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

// Copy is a new folder that gets a workspace as it once was. Filling it again finishes a try that was cut short.
type Copy struct {
	Dir     string
	Objects *checkpoint.Objects

	Lacking []string // the paths that it has not as they were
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
		} else if checkpoint.Outside(change.Path) {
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
// It leaves out dependencies and build output, and some real paths.
func (c *Copy) FromPresent(ctx context.Context, rules *checkpoint.Rules, private []string, later []checkpoint.Step) error {
	source := rules.Files.Dir()
	place, _ := git.Folders(source)
	hasRepository := place.Top == source && place.Confirmed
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
			change.Path = inOwnGitFolder(place, filepath.Join(source, change.Path))
		}
		if change.Path != "" && (hasRepository || !sandbox.Holds(".git", change.Path)) {
			changes = append(changes, change)
		}
	}
	return c.revert(ctx, changes)
}

// inOwnGitFolder gives the path, in a copy, of one in the git folders of a linked worktree or a submodule; or "" if it has none.
func inOwnGitFolder(place git.Place, real string) string {
	if name, own := sandbox.Below(place.Own, real); own && name != "" {
		return ".git/" + name
	}
	name, _ := sandbox.Below(place.Common, real)
	if at := checkpoint.RoleOf(".git/" + name); at.Dir == ".git" && (at.Role == checkpoint.GitRef || at.Role == checkpoint.GitStash) {
		return ".git/" + name
	}
	return ""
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
	return c.Objects.Apply(ctx, c.Dir, plan.Changes)
}

// copyFiles keeps their times, by which the session knows the files that it has not read.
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
		} else if !wanted(path, s) {
			return fs.SkipDir
		}
		switch s.Kind {
		case checkpoint.Folder:
			if _, err = source.Names(path); err == nil {
				modes[path] = s.Mode
				err = errors.Join(root.MkdirAll(path, 0o700), root.Chmod(path, 0o700))
			}
		case checkpoint.Link:
			_ = root.Remove(path) // there is one only on a second try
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
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(modes))) { // last, since one may be read-only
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
	_ = root.Remove(path) // there is one only on a second try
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
