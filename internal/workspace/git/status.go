package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Uncommitted is a line of `git status --short`.
type Uncommitted struct {
	Code string // Code has two letters, for the index and the work tree.
	Path string // Path is relative to the folder that was asked about. An untracked folder's ends in a slash.
}

// StatusOptions configures [Repo.Status].
type StatusOptions struct {
	Excludes   string // This is the text of the person's own ignore file.
	MaxTracked uint32 // A repository that tracks more files is refused before git starts.
}

// statusSettings are those of a repository's settings that decide whether a file counts as changed, and run nothing.
var statusSettings = []string{
	"core.filemode", "core.symlinks", "core.ignorecase", "core.precomposeunicode", "core.autocrlf", "core.eol",
	"core.trustctime", "core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse",
}

// Status lists the uncommitted changes under Dir, which must be a real path. It writes nothing in the repository.
// No filter runs, so a file that a filter converts counts as changed once it has been touched.
func (r Repo) Status(ctx context.Context, o StatusOptions) ([]Uncommitted, error) {
	if !r.Confirmed {
		return nil, ErrNoRepository
	}
	if tracked, err := entryCount(r.Own + "/index"); err != nil {
		return nil, err
	} else if tracked > o.MaxTracked {
		return nil, fmt.Errorf("the repository tracks %d files", tracked)
	}
	_, commit, err := r.Head(ctx)
	if err != nil {
		return nil, err
	}
	v := r.view()
	v.checkout = true
	if commit != "" {
		v.files["HEAD"] = commit + "\n"
	}
	own, _ := readSmall(r.Common + "/info/exclude") // As in git, a file that cannot be read is empty.
	v.files["info/exclude"] = o.Excludes + "\n" + own

	below, err := filepath.Rel(r.Top, r.Dir)
	if err != nil {
		return nil, err
	}
	var args []string
	config := r.config()
	for _, key := range statusSettings {
		if value := configValue(config, key); value != "" {
			args = append(args, "-c", key+"="+value)
		}
	}
	// To see whether a submodule is dirty, git would run in it with the submodule's own config.
	args = append(args, "--no-optional-locks", "--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty", "--", below)
	out, err := v.output(ctx, "", args...)
	if err != nil {
		return nil, err
	}
	return parseStatus(out, below+"/"), nil
}

func parseStatus(output, prefix string) (changes []Uncommitted) {
	for _, entry := range splitNull(output) {
		// The folder itself is listed if nothing in it is tracked.
		if len(entry) > 3 && entry[3:] != prefix {
			changes = append(changes, Uncommitted{Code: entry[:2], Path: strings.TrimPrefix(entry[3:], prefix)})
		}
	}
	return changes
}

// Operation names what has been begun in a checkout and not finished, such as "a merge", if anything has.
func (p Place) Operation() string {
	for _, sign := range [][2]string{
		{"rebase-merge", "a rebase"}, {"rebase-apply", "a rebase"}, {"MERGE_HEAD", "a merge"},
		{"CHERRY_PICK_HEAD", "a cherry-pick"}, {"REVERT_HEAD", "a revert"}, {"BISECT_LOG", "a bisection"},
	} {
		if exists(p.Own + "/" + sign[0]) {
			return sign[1]
		}
	}
	return ""
}

const (
	modeLink       = 0o120000
	modeExecutable = 0o100755
)

// Clean reports for each path, which counts from Dir, whether its index entry and its file in the work
// tree, or their absence, are just as in HEAD. It compares bytes and runs no filter,
// so a file that git converts on checkout is not clean. A folder counts as no file.
func (r Repo) Clean(ctx context.Context, paths []string) (map[string]bool, error) {
	_, commit, err := r.Head(ctx)
	if err != nil {
		return nil, err
	}
	_, head, err := r.difference(ctx, "", commit)
	if err != nil {
		return nil, err
	}
	file, err := readIfPresent(r.Own + "/index")
	if err != nil {
		return nil, err
	}
	index, err := readIndex(file.Data, r.sharedIndex)
	if err != nil {
		return nil, err
	}
	modesCount := configValue(r.config(), "core.filemode") != "false"
	clean := make(map[string]bool, len(paths))
	for _, path := range paths {
		name := r.Prefix(r.Dir) + path
		committed := stagesOf(head.entries, name)
		listed := !unsafePath(entry{name: name}) && sparseFolderOf(index.entries, name) == ""
		clean[path] = listed && sameStages(stagesOf(index.entries, name), committed) && r.holds(name, committed, modesCount)
	}
	return clean, nil
}

// holds reports whether the work tree has the committed entry, or no file if there is none.
func (r Repo) holds(name string, committed []entry, modesCount bool) bool {
	info, err := lstatBelow(r.Top, name)
	switch {
	case len(committed) == 0:
		return errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir()
	case err != nil:
		return false
	}
	e, path := committed[0], r.Top+"/"+name
	switch e.mode() {
	case modeSubmodule:
		return info.IsDir()
	case modeLink:
		target, err := os.Readlink(path)
		return err == nil && isBlob(e.object, strings.NewReader(target), int64(len(target)))
	}
	sameMode := (info.Mode()&0o100 != 0) == (e.mode() == modeExecutable)
	if !info.Mode().IsRegular() || modesCount && !sameMode {
		return false
	}
	file, info, err := openRegular(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return isBlob(e.object, file, info.Size())
}

// lstatBelow takes a path for absent if a link or a file stands in place of one of its folders.
func lstatBelow(top, name string) (fs.FileInfo, error) {
	for folder := range foldersOf(name) {
		if info, err := os.Lstat(top + "/" + strings.TrimSuffix(folder, "/")); err != nil {
			return nil, err
		} else if !info.IsDir() {
			return nil, fs.ErrNotExist
		}
	}
	return os.Lstat(top + "/" + name)
}

func isBlob(object []byte, content io.Reader, size int64) bool {
	sum := newHash(len(object))
	fmt.Fprintf(sum, "blob %d\x00", size)
	_, err := io.Copy(sum, content)
	return err == nil && bytes.Equal(sum.Sum(nil), object)
}
