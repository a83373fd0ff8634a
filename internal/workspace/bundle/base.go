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
func (b *Bundle) Net() []checkpoint.Change {
	byPath := map[string]checkpoint.Change{}
	for record := range b.records() {
		c := record.Change()
		if first, seen := byPath[c.Path]; seen {
			c.Before = first.Before
		}
		byPath[c.Path] = c
	}
	return slices.SortedFunc(maps.Values(byPath), checkpoint.ComparePaths)
}

// alike compares two entries without their modes, which differ with a umask.
func alike(a, b checkpoint.Entry) bool {
	return a.Kind == b.Kind && (a.Kind == checkpoint.Folder || a.Hash == b.Hash && a.Text == b.Text)
}

// Landing is what an import is to do in a workspace.
type Landing struct {
	checkpoint.Plan
	Moved []string                  // These are the paths of the refs that have moved here, and are left alone.
	Lists map[int64]checkpoint.List // By seq, this is what each event of the log will count as having changed here.
}

// Onto plans to make the bundle's changes in a workspace, whose repository must have its base. It only adds objects to the
// repository, and changes nothing else. A path that is already as the bundle leaves it is accepted, so a second try is safe.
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
	changes = checkpoint.Opposites(slices.Concat(changes, others, checkout)) // To make a change is to take its opposite back.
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
	var unexpected []string // These paths are neither as the bundle found them nor as it leaves them.
	unchanged := map[string]bool{}
	for _, c := range b.Net() {
		here, err := r.objects.Current(r.Dir, c.Path)
		if err != nil {
			return nil, err
		}
		// In format 1, a file that the base does not list was only on the other machine, such as its own output, and may be absent.
		_, listed := required[c.Path]
		optional := b.format == 1 && !listed && here.Kind == checkpoint.Absent
		delete(required, c.Path)
		if expected := alike(here, c.Before) || alike(here, c.After); !expected && !optional {
			unexpected = append(unexpected, c.Path)
			unchanged[c.Path] = c.Before == c.After
		}
		changes = append(changes, checkpoint.Change{Path: c.Path, Before: here, After: withModeOf(here, c)})
		size += c.After.Size
	}
	if size > maxContents || len(changes) > maxFiles { // One content may stand under many names.
		return nil, errors.New("it is too large: " + limits())
	}
	if r.found && b.format > 1 && len(unexpected) > 0 { // A path that is just as in HEAD may be overwritten.
		clean, err := r.Clean(ctx, unexpected)
		if err != nil {
			return nil, err
		}
		unexpected = slices.DeleteFunc(unexpected, func(path string) bool { return clean[path] })
		maps.DeleteFunc(unchanged, func(path string, _ bool) bool { return clean[path] })
	}
	// Of the rest, those that the session ended by not changing stay as they are.
	differing := slices.DeleteFunc(unexpected, func(path string) bool { return unchanged[path] })
	for path, want := range required {
		if here, err := r.objects.Current(r.Dir, path); err != nil {
			return nil, err
		} else if !alike(here, want) {
			differing = append(differing, path)
		}
	}
	if len(differing) > 0 {
		return nil, b.Git.notTheBase(differ(differing))
	}
	return slices.DeleteFunc(changes, func(c checkpoint.Change) bool { return unchanged[c.Path] }), nil
}

// withModeOf gives the entry that a change leaves. It keeps the person's mode, except for execute bits that the change flipped.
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
		if modes[c.Path], err = r.objects.Current(r.Dir, c.Path); err != nil {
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
