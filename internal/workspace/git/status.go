package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Uncommitted is a line of `git status --short`.
type Uncommitted struct {
	Code string // It has two letters, for the index and the work tree.
	Path string // It is relative to the folder that was asked about. An untracked folder's ends in a slash.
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
	place, found := Folders(r.Dir)
	if !found || !place.Confirmed {
		return nil, ErrNoRepository
	}
	if tracked, err := trackedCount(place.Own + "/index"); err != nil {
		return nil, err
	} else if tracked > o.MaxTracked {
		return nil, fmt.Errorf("the repository tracks %d files", tracked)
	}
	v, err := r.open()
	if err != nil {
		return nil, err
	}
	defer v.close()
	if err := v.showCheckout(ctx, o.Excludes); err != nil {
		return nil, err
	}

	below, err := filepath.Rel(v.Top, r.Dir)
	if err != nil {
		return nil, err
	}
	var args []string
	for _, key := range statusSettings {
		if value := configValue(v.config, key); value != "" {
			args = append(args, "-c", key+"="+value)
		}
	}
	// To see whether a submodule is dirty, git would run in it with the submodule's own config.
	args = append(args, "--no-optional-locks", "--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty", "--", below)
	env := []string{"GIT_DIR=" + v.dir, "GIT_OBJECT_DIRECTORY=" + v.objects, "GIT_WORK_TREE=" + v.Top, "GIT_INDEX_FILE=" + v.Own + "/index"}
	var out strings.Builder
	if err := r.run(ctx, invocation{top: v.Top, dir: v.Top, env: env, out: &out, args: args}); err != nil {
		return nil, err
	}
	return parseStatus(out.String(), below+"/"), nil
}

// showCheckout gives a view the checkout's commit and its ignore rules.
func (v *view) showCheckout(ctx context.Context, excludes string) error {
	_, commit, err := v.repo.Head(ctx)
	if err != nil {
		return err
	}
	if commit != "" {
		if err := os.WriteFile(v.dir+"/HEAD", []byte(commit+"\n"), 0o600); err != nil {
			return err
		}
	}
	if v.reftable() { // HEAD has just been written as a file.
		if err := os.WriteFile(v.dir+"/config", []byte(PlainConfig(v.hexLength)), 0o600); err != nil {
			return err
		}
	}
	if err := os.Mkdir(v.dir+"/info", 0o700); err != nil {
		return err
	}
	own, _ := readSmall(v.Common + "/info/exclude") // As in git, a file that cannot be read is empty.
	return os.WriteFile(v.dir+"/info/exclude", []byte(excludes+"\n"+own), 0o600)
}

// trackedCount reads the number of entries from the header of an index. It follows no link, which could lead to another repository's.
func trackedCount(index string) (uint32, error) {
	f, err := os.OpenFile(index, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer f.Close()
	return entryCount(f)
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
