package git

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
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
