package bundle

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/git"
)

// records yields the changes to files of all steps, oldest first.
func (b *Bundle) records() iter.Seq[checkpoint.Record] {
	return func(yield func(checkpoint.Record) bool) {
		for _, s := range b.Steps {
			for _, r := range s.Records {
				if r.Gap == "" && !yield(r) {
					return
				}
			}
		}
	}
}

// Net gives, for each path, one change from how it began to how it ended, sorted.
func (b *Bundle) Net() (net []checkpoint.Change) {
	byPath := map[string]checkpoint.Change{}
	for record := range b.records() {
		c := record.Change()
		if first, seen := byPath[c.Path]; seen {
			c.Before = first.Before
		}
		byPath[c.Path] = c
	}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		net = append(net, byPath[path])
	}
	return net
}

// alike leaves out modes, which differ with a umask.
func alike(a, b checkpoint.Entry) bool {
	return a.Kind == b.Kind && (a.Kind == checkpoint.Folder || a.Hash == b.Hash && a.Text == b.Text)
}

// Landing is what an import is to do in a workspace.
type Landing struct {
	checkpoint.Plan
	Moved []string                  // the paths of the refs that have moved here, and stay
	Lists map[int64]checkpoint.List // what each event of the log is to have changed here, by seq
}

// Onto plans to make the bundle's changes in a workspace, whose repository must have its base. It changes nothing there, but
// that it adds objects to the repository. What already is as the bundle leaves it will do too, so a second try is safe.
func (b *Reader) Onto(ctx context.Context, o *checkpoint.Objects, repo git.Repo) (l Landing, err error) {
	r := b.repository(repo, o)
	changes, err := b.fileChanges(ctx, r)
	if err != nil {
		return l, err
	}
	if err := b.unpack(ctx, &r); err != nil {
		return l, err
	}
	end, others, err := b.destination(ctx, r)
	if err != nil {
		return l, err
	}
	checkout, moved, err := r.checkout(ctx, end)
	if err != nil {
		return l, err
	}
	changes = slices.Concat(changes, others, checkout)
	for i, c := range changes { // to make a change is to take its opposite back
		changes[i].Before, changes[i].After = c.After, c.Before
	}
	if l.Plan, err = o.Revert(ctx, repo.Dir, changes); err != nil {
		return l, err
	}
	blocked := slices.Collect(maps.Keys(l.Conflicts))
	for _, loss := range l.Lost {
		blocked = append(blocked, loss.Path)
	}
	if len(blocked) > 0 {
		return l, b.Git.notTheBase(differ(blocked))
	}
	l.Moved = moved
	l.Lists, err = b.lists(ctx, r, l)
	return l, err
}

// fileChanges gives the changes that lead from the files here to the bundle's, if that loses nothing.
func (b *Reader) fileChanges(ctx context.Context, r repository) (changes []checkpoint.Change, _ error) {
	required := map[string]checkpoint.Entry{}
	for _, c := range b.Base {
		required[c.Path] = c.Before
	}
	var size int64
	var unexpected []checkpoint.Change
	for _, c := range b.Net() {
		here, err := r.objects.Look(r.Dir, c.Path)
		if err != nil {
			return nil, err
		}
		// A list of the base tells a file that only the other machine had, such as its own output, which need not be here.
		_, listed := required[c.Path]
		optional := b.format == 1 && !listed && here.Kind == checkpoint.Absent
		if delete(required, c.Path); !alike(here, c.Before) && !alike(here, c.After) && !optional {
			unexpected = append(unexpected, c)
		}
		changes, size = append(changes, checkpoint.Change{Path: c.Path, Before: here, After: withModeOf(here, c)}), size+c.After.Size
	}
	if size > maxContents || len(changes) > maxFiles { // one content may stand under many names
		return nil, errors.New("it is too large: " + limits())
	}
	differing, untouched, err := b.judge(ctx, r, unexpected)
	if err != nil {
		return nil, err
	}
	for path, want := range required {
		if here, err := r.objects.Look(r.Dir, path); err != nil {
			return nil, err
		} else if !alike(here, want) {
			differing = append(differing, path)
		}
	}
	if len(differing) > 0 {
		return nil, b.Git.notTheBase(differ(differing))
	}
	return slices.DeleteFunc(changes, func(c checkpoint.Change) bool { return untouched[c.Path] }), nil
}

// judge parts the paths that are neither as the bundle found them nor as it leaves them. One that is just as in
// HEAD may be overwritten. Of the rest, those that the session ended by not changing stay as they are.
func (b *Reader) judge(ctx context.Context, r repository, unexpected []checkpoint.Change) (differing []string, untouched map[string]bool, err error) {
	var clean map[string]bool
	if r.found && b.format > 1 && len(unexpected) > 0 {
		var paths []string
		for _, c := range unexpected {
			paths = append(paths, r.prefix+c.Path)
		}
		if clean, err = r.Clean(ctx, paths); err != nil {
			return nil, nil, err
		}
	}
	untouched = map[string]bool{}
	for _, c := range unexpected {
		switch {
		case clean[r.prefix+c.Path]:
		case c.Before == c.After:
			untouched[c.Path] = true
		default:
			differing = append(differing, c.Path)
		}
	}
	return differing, untouched, nil
}

// withModeOf gives what a change leaves. The mode of what is here is the person's, but for the right to run it.
func withModeOf(here checkpoint.Entry, c checkpoint.Change) checkpoint.Entry {
	after, flipped := c.After, (c.Before.Mode^c.After.Mode)&0o111
	if here.Kind == after.Kind {
		after.Mode = here.Mode
	}
	if here.Kind == checkpoint.File && c.Before.Kind == here.Kind && after.Kind == here.Kind {
		after.Mode = here.Mode&^flipped | c.After.Mode&flipped
	}
	return after
}

func differ(paths []string) string {
	slices.Sort(paths)
	var names []string
	for _, path := range slices.Compact(paths) {
		names = append(names, checkpoint.Quote(path))
	}
	return fmt.Sprintf("these differ (%d): %s", len(names), strings.Join(names[:min(len(names), 10)], ", "))
}

// lists gives the steps as they stand here, where files may have other modes and the repository another place.
func (b *Reader) lists(ctx context.Context, r repository, l Landing) (map[int64]checkpoint.List, error) {
	modes := map[string]checkpoint.Entry{}
	for _, c := range b.Net() {
		var err error
		if modes[c.Path], err = r.objects.Look(r.Dir, c.Path); err != nil {
			return nil, err
		}
	}
	for _, c := range l.Changes {
		if c.After.Kind != checkpoint.Absent {
			modes[c.Path] = c.After
		}
	}
	var moves map[int64][]RefMove
	if r.found && b.Git.moved() {
		moves = r.landedMoves(b.Git, b.Steps, l.Moved)
	}
	lists := map[int64]checkpoint.List{}
	for _, s := range b.Steps {
		list := slices.Clone(s.Records)
		for i, record := range list {
			for _, v := range []*checkpoint.Version{&list[i].Before, &list[i].After} {
				if here := modes[record.Path]; here.Kind == v.Kind {
					v.Mode = here.Mode&^0o111 | v.Mode&0o111&(here.Mode>>2|here.Mode)
				}
			}
		}
		if moves != nil {
			changes, err := r.changes(ctx, s, moves[s.Seq])
			if err != nil {
				return nil, err
			}
			list = append(list, checkpoint.ListOf(changes)...)
		}
		lists[s.Seq] = list
	}
	return lists, nil
}
