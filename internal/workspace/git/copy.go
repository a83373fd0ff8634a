package git

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Shared reports whether all the work trees of a repository share a file of the
// git folder, as gitrepository-layout(5) lays down.
func Shared(name string) bool {
	private := below(name, "info/sparse-checkout", "logs/HEAD", "refs/bisect", "refs/rewritten", "refs/worktree",
		"logs/refs/bisect", "logs/refs/rewritten", "logs/refs/worktree")
	return !private && below(name, "branches", "common", "config", "hooks", "info", "lfs", "logs", "lost-found",
		"objects", "packed-refs", "refs", "remotes", "rr-cache", "shallow", "svn")
}

// Copy makes toGitDir the ordinary .git of a copy of a checkout, which may be a
// linked worktree or a submodule. Objects are hard-linked where that can be done.
// Whatever else toGitDir holds is replaced, so Copy can be run again over a partial copy.
//
// Call it once the work tree's files are in place, since it points the .git files
// of the submodules that it finds there at their new git folders.
func Copy(from Place, toGitDir string) error {
	if err := os.MkdirAll(filepath.Dir(toGitDir), 0o777); err != nil {
		return err
	}
	parent, err := RealPath(filepath.Dir(toGitDir))
	if err != nil {
		return err
	}
	to := filepath.Join(parent, filepath.Base(toGitDir))
	if below(to, from.Common) || below(from.Common, to) || to == from.Top+"/.git" {
		return fmt.Errorf("the repository in %s cannot be copied onto itself", from.Top)
	}
	if from.Own != from.Common && exists(from.Common+"/reftable") {
		return fmt.Errorf("a linked worktree whose refs are in a reftable cannot be copied: %w", errors.ErrUnsupported)
	}
	c := copier{fromTop: from.Top, toTop: parent}
	return c.gitFolder(from.Own, from.Common, to, "")
}

// copier copies the git folder of one checkout, and those of its submodules.
type copier struct{ fromTop, toTop string }

// gitFolder copies one git folder. worktree is its new core.worktree, if it needs one.
func (c copier) gitFolder(own, common, to, worktree string) error {
	if err := clearFolder(to); err != nil {
		return err
	}
	special := func(name string) bool {
		return below(name, "objects", "modules", "worktrees", "commondir", "gitdir", "locked", "gc.pid", "config", "config.worktree")
	}
	if err := copyTree(common, to, func(name string) bool { return !special(name) && Shared(name) }); err != nil {
		return err
	}
	if err := copyTree(own, to, func(name string) bool { return !special(name) && !Shared(name) }); err != nil {
		return err
	}
	// The objects come after the refs, so that a commit made meanwhile cannot be named and missing.
	if err := copyObjects(common+"/objects", to+"/objects"); err != nil {
		return err
	}
	if err := copyConfig(common+"/config", to+"/config", worktree); err != nil {
		return err
	}
	if err := copyConfig(own+"/config.worktree", to+"/config.worktree", ""); err != nil {
		return err
	}
	if err := os.MkdirAll(to+"/refs", 0o777); err != nil {
		return err
	}
	return c.modules(own+"/modules", to+"/modules")
}

// modules finds the submodules' git folders, whose names may hold slashes.
func (c copier) modules(dir, to string) error {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return nil
	}
	if exists(dir + "/HEAD") {
		return c.module(dir, to)
	}
	names, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, e := range names {
		if err := c.modules(dir+"/"+e.Name(), to+"/"+e.Name()); err != nil {
			return err
		}
	}
	return nil
}

func (c copier) module(dir, to string) error {
	old := configValue(Place{Common: dir}.config(), "core.worktree")
	name, inside := strings.CutPrefix(filepath.Clean(joinTo(dir, old)), c.fromTop+"/")
	if old == "" || !inside {
		return c.gitFolder(dir, dir, to, "")
	}
	checkout := c.toTop + "/" + name
	worktree, _ := filepath.Rel(to, checkout) // Both paths are absolute.
	if err := c.gitFolder(dir, dir, to, worktree); err != nil {
		return err
	}
	if info, err := lstatBelow(c.toTop, name+"/.git"); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	back, _ := filepath.Rel(checkout, to)
	return replaceFile(checkout+"/.git", strings.NewReader("gitdir: "+back+"\n"), 0o666)
}

// clearFolder leaves a folder that holds at most objects. An earlier attempt may
// have left refs that are stale by now, but an object never is.
func clearFolder(dir string) error {
	if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
		if err := os.Remove(dir); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	names, err := os.ReadDir(dir)
	for _, e := range names {
		if kept := e.Name() == "objects" && e.IsDir(); !kept {
			err = errors.Join(err, os.RemoveAll(dir+"/"+e.Name()))
		}
	}
	return err
}

// walkFiles visits what is below dir, other than folders and git's lock files. It
// follows no link, and passes over what git removes meanwhile.
func walkFiles(dir string, enter func(name string) bool, visit func(name string, e fs.DirEntry) error) error {
	return filepath.WalkDir(dir, func(file string, e fs.DirEntry, err error) error {
		name := strings.TrimPrefix(file, dir+"/")
		switch {
		case err != nil:
		case file == dir && !e.IsDir():
			return fmt.Errorf("%s is not a folder", dir)
		case e.IsDir() && file != dir && !enter(name):
			return fs.SkipDir
		case !e.IsDir() && !strings.HasSuffix(name, ".lock"):
			err = visit(name, e)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

func copyTree(dir, to string, wanted func(name string) bool) error {
	enter := func(name string) bool { return !below(name, "objects", "modules", "worktrees") }
	return walkFiles(dir, enter, func(name string, e fs.DirEntry) error {
		source, target := dir+"/"+name, to+"/"+name
		switch link := e.Type() == fs.ModeSymlink; {
		case !wanted(name):
		case e.Type().IsRegular() && below(name, "lfs/objects"):
			return linkFile(source, target)
		case e.Type().IsRegular():
			return copyFile(source, target)
		case link && below(name, "hooks", "info"):
			return copyLink(source, target)
		case link && below(name, "HEAD", "index", "packed-refs", "refs"):
			return fmt.Errorf("%s is a link, so a copy would not be independent", source)
		}
		return nil
	})
}

func copyObjects(dir, to string) error {
	if err := os.MkdirAll(to, 0o777); err != nil {
		return err
	}
	// The lists of packs and alternates that an earlier attempt left may be stale.
	if err := os.RemoveAll(to + "/info"); err != nil {
		return err
	}
	lasting := func(name string) bool { return !strings.HasPrefix(path.Base(name), "tmp_") }
	return walkFiles(dir, lasting, func(name string, e fs.DirEntry) error {
		switch {
		case !e.Type().IsRegular() || !lasting(name):
			return nil
		case name == "info/alternates":
			return copyAlternates(dir, to)
		case below(name, "info"):
			return copyFile(dir+"/"+name, to+"/"+name)
		}
		return linkFile(dir+"/"+name, to+"/"+name)
	})
}

// copyAlternates makes relative paths absolute.
func copyAlternates(dir, to string) error {
	file, err := readFile(dir + "/info/alternates")
	if err != nil {
		return err
	}
	var text strings.Builder
	for line := range strings.Lines(string(file.Data)) {
		line = strings.TrimSuffix(line, "\n")
		if relative := line != "" && !strings.ContainsAny(line[:1], `/#"`); relative {
			line = filepath.Join(dir, line)
		}
		text.WriteString(line + "\n")
	}
	return replaceFile(to+"/info/alternates", strings.NewReader(text.String()), 0o666)
}

// copyConfig leaves out the settings that tie a git folder to its old place.
func copyConfig(source, target, worktree string) error {
	file, err := readIfPresent(source)
	if err != nil || file.Data == nil {
		return err
	}
	pieces := slices.DeleteFunc(parseConfig(file.Data), func(p piece) bool {
		return p.key == "core.worktree" || p.key == "core.bare" && p.value != "false"
	})
	if worktree != "" {
		pieces = append(pieces, piece{text: "[core]\n" + settingLine("worktree", worktree)})
	}
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	return replaceFile(target, bytes.NewReader(joinConfig(pieces)), info.Mode().Perm())
}

// linkFile links or copies a file that never changes, so a target that is there already will do.
func linkFile(source, target string) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	if err := os.Link(source, target); err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return copyFile(source, target)
}

// copyFile keeps the file's time, by which git tells which index entries to distrust.
func copyFile(source, target string) error {
	file, info, err := openRegular(source)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := replaceFile(target, file, info.Mode().Perm()); err != nil {
		return err
	}
	return os.Chtimes(target, info.ModTime(), info.ModTime())
}

func copyLink(source, target string) error {
	text, err := os.Readlink(source)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	return os.Symlink(text, target)
}

// replaceFile never leaves a part of the content under the file's name.
func replaceFile(target string, content io.Reader, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	partial := filepath.Join(filepath.Dir(target), "tmp_belay_copy")
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(partial))
	}
	return os.Rename(partial, target)
}
