package bundle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/workspace/checkpoint"
)

// Net gives one change for each path that ends up differing, sorted.
func (b *Bundle) Net() (net []checkpoint.Change) {
	byPath := map[string]checkpoint.Change{}
	for _, s := range b.Steps {
		for _, c := range s.Changes {
			if first, seen := byPath[c.Path]; seen {
				c.Before = first.Before
			}
			byPath[c.Path] = c
		}
	}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		if c := byPath[path]; c.Before != c.After {
			net = append(net, c)
		}
	}
	return net
}

// alike leaves out modes, which differ with a umask.
func alike(a, b checkpoint.Entry) bool {
	return a.Kind == b.Kind && (a.Kind == checkpoint.Folder || a.Hash == b.Hash && a.Text == b.Text)
}

// Onto plans to make the bundle's changes in a tree, which must be its base.
// What already is as the bundle leaves it will do too, so a second try is safe.
func (b *Bundle) Onto(ctx context.Context, o *checkpoint.Objects, tree checkpoint.Hash) (checkpoint.Plan, error) {
	var differing []string
	var backwards []checkpoint.Change
	var size int64
	required := map[string]checkpoint.Entry{}
	for _, c := range b.Base {
		required[c.Path] = c.Before
	}
	for _, c := range b.Net() {
		here, err := o.Find(ctx, tree, c.Path)
		if err != nil {
			return checkpoint.Plan{}, err
		}
		// A file that only the other machine had, such as its own output, need not be here.
		flipped, runnable := (c.Before.Mode^c.After.Mode)&0o111, c.After.Mode
		_, needed := required[c.Path]
		if !alike(here, c.Before) && !alike(here, c.After) && (needed || here.Kind != checkpoint.Absent) {
			differing = append(differing, c.Path)
		}
		delete(required, c.Path)
		if here.Kind == c.After.Kind { // its mode is the person's, but for the right to run it
			c.After.Mode = here.Mode
			if here.Kind == checkpoint.File && c.Before.Kind == here.Kind {
				c.After.Mode = here.Mode&^flipped | runnable&flipped
			}
		}
		backwards, size = append(backwards, checkpoint.Change{Path: c.Path, Before: c.After, After: here.Shallow()}), size+c.After.Size
	}
	if size > maxContents || len(backwards) > maxFiles { // one content may stand under many names
		return checkpoint.Plan{}, errors.New("it is too large: " + limits())
	}
	for path, want := range required {
		if here, err := o.Find(ctx, tree, path); err != nil {
			return checkpoint.Plan{}, err
		} else if !alike(here, want) && !here.Kind.LeftOut() {
			differing = append(differing, path)
		}
	}
	plan, err := o.Revert(ctx, tree, backwards)
	if differing = append(differing, plan.Conflicts...); err != nil || len(differing) == 0 {
		return plan, err
	}
	slices.Sort(differing)
	var names []string
	for _, path := range slices.Compact(differing) {
		names = append(names, checkpoint.Quote(path))
	}
	return plan, fmt.Errorf("the workspace is not the base that it was made on: the same commit, with whatever had changed before the session began. These differ (%d): %s",
		len(names), strings.Join(names[:min(len(names), 10)], ", "))
}

// Rebuild works back from the tree that the bundle's changes have led to here,
// and gives the counterpart of each tree in its log. That of "" is the base.
func (b *Bundle) Rebuild(ctx context.Context, o *checkpoint.Objects, tree checkpoint.Hash) (map[string]string, error) {
	trees := map[string]string{}
	for _, s := range slices.Backward(b.Steps) {
		if err := o.Keep(ctx, tree); err != nil {
			return nil, err
		}
		if trees[s.Tree] == "" {
			trees[s.Tree] = tree.String()
		}
		plan, err := o.Revert(ctx, tree, s.Changes)
		if err != nil {
			return nil, err
		}
		tree = plan.To
	}
	trees[""] = tree.String()
	return trees, o.Keep(ctx, tree)
}
