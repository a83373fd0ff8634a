package toolchain

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay/belay/internal/platform/textfile"
)

const (
	// maxNames is how many names are looked at in a folder before it counts as too large to share whole.
	maxNames = 20_000

	maxCopy     = 32 << 20
	maxManifest = 32 << 20
)

// rule says how the things that match a glob are shared. There are no hard links,
// since a write through one would reach the person's file.
type rule struct {
	glob string

	// copies is set for files that the tool changes in place. The others get symbolic links.
	copies bool
}

func link(glob string) rule      { return rule{glob: glob} }
func duplicate(glob string) rule { return rule{glob: glob, copies: true} }

// matches reports whether a rule shares something. A glob that ends in "**/*" is for files alone.
func (r rule) matches(path string, isDir bool) bool {
	onlyFiles := r.copies || strings.HasSuffix(r.glob, "**/*")
	return (!isDir || !onlyFiles) && !isLock(path) && doublestar.MatchUnvalidated(r.glob, path)
}

// isLock reports whether a tool opens a file for writing, which it could not do through a link.
func isLock(path string) bool { return strings.HasSuffix(path, ".lock") }

// mayMatchIn reports whether a folder is worth entering. It goes by the parts of the glob before any braces with a slash or "**".
func (r rule) mayMatchIn(dir string) bool {
	parts := strings.Split(r.glob, "/")
	for i, name := range strings.Split(dir, "/") {
		isOpenEnded := parts[i] == "**" || strings.Count(parts[i], "{") != strings.Count(parts[i], "}")
		if isOpenEnded {
			return true
		}
		if i == len(parts)-1 || !doublestar.MatchUnvalidated(parts[i], name) {
			return false
		}
	}
	return true
}

// item is a file or folder that a rule matches, by its path in a place.
type item struct {
	path   string
	copies bool
	isLink bool
}

// find lists what rules match, and reports false if it gave up after a number of names.
func find(folder fs.FS, rules []rule, limit int) (items []item, complete bool) {
	_ = fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return nil
		}
		limit--
		if limit < 0 {
			return fs.SkipAll
		}
		i := slices.IndexFunc(rules, func(r rule) bool { return r.matches(path, entry.IsDir()) })
		if i >= 0 {
			items = append(items, item{path: path, copies: rules[i].copies, isLink: entry.Type() == fs.ModeSymlink})
		}
		if entry.IsDir() && (i >= 0 || !slices.ContainsFunc(rules, func(r rule) bool { return r.mayMatchIn(path) })) {
			return fs.SkipDir
		}
		return nil
	})
	return items, limit >= 0
}

// share fills a place's stand-in from the person's folder. Failing at that only makes a build colder.
// Commands write to the stand-in, so it is reached through a root, out of which no link of theirs leads.
func (p *Project) share(c place, rules []rule) {
	isNeeded := c.isGeneral || len(rules) > 0 && (isFolder(c.path) || exists(filepath.Join(p.dir, c.own)))
	if !isNeeded {
		return
	}
	own, err := p.openOwn(c.own)
	if err != nil {
		return
	}
	defer own.Close()
	removeDangling(own, rules)
	items, complete := find(os.DirFS(c.path), rules, maxNames)
	if !complete {
		items = p.pinnedItems(c)
	}
	for _, it := range items {
		source := filepath.Join(c.path, it.path)
		if it.copies {
			err = copyIfNewer(own, it.path, source)
		} else {
			err = withParents(own, it.path, func() error { return own.Symlink(p.readable(source), it.path) })
		}
		if isFull := errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT); isFull {
			return // What follows may point to what is now missing.
		}
	}
}

// openOwn opens a stand-in, which it creates if need be.
func (p *Project) openOwn(own string) (*os.Root, error) {
	top, rest, _ := strings.Cut(own, "/")
	root, err := os.OpenRoot(filepath.Join(p.dir, top))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if err := root.MkdirAll(rest, 0o700); err != nil {
		return nil, err
	}
	return root.OpenRoot(rest)
}

// removeDangling clears the way for a tool to fetch again what the person has cleaned out.
func removeDangling(own *os.Root, rules []rule) {
	items, _ := find(own.FS(), rules, 5*maxNames)
	for _, it := range items {
		if !it.isLink {
			continue
		}
		if _, err := os.Stat(filepath.Join(own.Name(), it.path)); errors.Is(err, fs.ErrNotExist) {
			_ = own.Remove(it.path)
		}
	}
}

// pinnedItems lists what the person has of the things that the workspace's lock files name, at its top or one folder down.
func (p *Project) pinnedItems(c place) (items []item) {
	if c.pinned == nil {
		return nil
	}
	const maxLockFiles = 50
	nested, _ := fs.Glob(os.DirFS(p.opts.Workspace), "*/"+c.lockFile)
	for _, lock := range append(nested[:min(len(nested), maxLockFiles)], c.lockFile) {
		for _, path := range c.pinned(os.DirFS(c.path), readManifest(filepath.Join(p.opts.Workspace, lock))) {
			if len(items) < maxNames && filepath.IsLocal(path) && exists(filepath.Join(c.path, path)) {
				items = append(items, item{path: path})
			}
		}
	}
	return items
}

func withParents(own *os.Root, path string, create func() error) error {
	if err := create(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := own.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return create()
}

func copyIfNewer(own *os.Root, path, source string) error {
	theirs, err := os.Lstat(source)
	if err != nil || !theirs.Mode().IsRegular() || theirs.Size() > maxCopy {
		return err
	}
	if ours, err := own.Lstat(path); err == nil && !theirs.ModTime().After(ours.ModTime()) {
		return nil
	}
	data, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	fresh := path + "." + rand.Text()
	if err := withParents(own, fresh, func() error { return own.WriteFile(fresh, data, 0o644) }); err != nil {
		return errors.Join(err, own.Remove(fresh))
	}
	return own.Rename(fresh, path)
}

// readManifest gives the start of a regular file in the workspace, or "".
func readManifest(path string) string {
	text, _ := textfile.ReadStart(path, maxManifest, syscall.O_NOFOLLOW)
	return text
}
