package undo

import (
	"context"
	"io"
	"slices"

	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/git"
	"github.com/belay/belay/session"
)

// DiffOptions says what a patch is to hold.
type DiffOptions struct {
	Turn      int  // Turn picks one turn, even if that is undone. Zero picks all that is not undone.
	Uncertain bool // Uncertain includes the changes that may not be the agent's.
	Ignored   bool // Ignored includes the files that git ignores.
}

// Diff writes the agent's changes as a patch for git apply. It returns what the patch leaves out, or mixes in.
func (p Past) Diff(ctx context.Context, w io.Writer, opts DiffOptions) (left []File, err error) {
	after, within, standing := int64(0), func(int64) bool { return true }, p.Standing(0)
	if opts.Turn != 0 {
		if after, within, err = p.Turn(opts.Turn); err != nil {
			return nil, err
		}
		standing = func(f checkpoint.Found) bool { return f.Step.By != session.ByPerson && within(f.Step.At) }
	}
	var ignored, along []checkpoint.Change
	found, err := p.Objects.Resolve(ctx, p.Dir(), p.Since(after), func(f checkpoint.Found) bool {
		switch {
		case !standing(f) || checkpoint.RoleOf(f.Path).Role != checkpoint.NotGit:
			return false
		case f.Gap == "" && !opts.Ignored && p.Rules.Ignored(f.Change):
			ignored = append(ignored, f.Change)
			return false
		case f.Along:
			along = append(along, f.Change)
			return false
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	var r Undone
	found, doubtful := splitUncertain(found, opts.Uncertain)
	if err := r.addUncertain(ctx, p.Objects, doubtful); err != nil {
		return nil, err
	}
	changes, mixed, err := p.Objects.Net(ctx, checkpoint.Changes(found))
	if err != nil {
		return nil, err
	}
	for _, path := range mixed {
		r.add(path, Conflict, "the patch also has an edit that someone made between the agent's")
	}
	place, _ := git.Folders(p.Dir()) // Wherever git apply is run, it counts paths from the top of the repository.
	lost, err := p.Objects.WritePatch(ctx, w, place.Prefix(p.Dir()), changes)
	for _, loss := range lost {
		r.addLost(loss)
	}
	r.addGaps(found)
	r.addSkipped(p.History, within)
	for _, name := range Outermost(ignored) {
		r.add(name, Skipped, "git ignores it; --ignored includes it")
	}
	for _, c := range along {
		if c.After.Kind != checkpoint.Absent {
			r.add(c.Path, Skipped, "someone else has made or changed it since the agent moved its folder")
		}
	}
	return r.Files, err
}

// Outermost names the paths of some changes, sorted, but not those in a folder that it names.
func Outermost(changes []checkpoint.Change) (names []string) {
	all := map[string]bool{}
	for _, c := range changes {
		all[c.Name()] = true
	}
	for name := range all {
		within := false
		for i := range len(name) - 1 {
			within = within || name[i] == '/' && all[name[:i+1]]
		}
		if !within {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
