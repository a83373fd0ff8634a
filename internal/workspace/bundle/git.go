package bundle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/git"
)

const (
	head     = "HEAD"
	symbolic = "ref: "
)

// Git is what a bundle holds of the workspace's repository. Only objects and refs travel.
type Git struct {
	Base   string `json:"base,omitempty"`   // The session began at this commit, which the importer must have.
	Prefix string `json:"prefix,omitempty"` // This is the way from the repository's top to the workspace.
	Branch string `json:"branch,omitempty"` // This branch is checked out, if there are no moves to say so.

	// Moves takes HEAD, the branch that it names, and the refs that the agent changed to where they ended.
	// There are none if git's state is as it began.
	Moves  []RefMove `json:"moves,omitempty"`
	Commit string    `json:"commit,omitempty"` // HEAD ended at this commit.
}

// RefMove is a change of HEAD, a branch or a tag. A value is an object's ID, is empty, or for HEAD may name a branch.
type RefMove struct {
	Name   string `json:"name"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

func (g Git) moved() bool { return len(g.Moves) > 0 }

// without lists the base, if there is one. A pack leaves out what the base reaches.
func (g Git) without() []string { return strings.Fields(g.Base) }

func travels(name string) bool {
	return git.ValidRef(name) && (strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/"))
}

func idOrNone(id string) bool { return id == "" || git.ValidID(id) }

func (m RefMove) valid() bool {
	value := func(v string) bool {
		branch, isSymbolic := strings.CutPrefix(v, symbolic)
		return idOrNone(v) || m.Name == head && isSymbolic && travels(branch)
	}
	return (m.Name == head || travels(m.Name)) && value(m.Before) && value(m.After)
}

func (g Git) valid() bool {
	endsAtHead := !g.moved() || g.Moves[len(g.Moves)-1].Name == head && g.Moves[len(g.Moves)-1].After != ""
	named := g.Branch == "" || travels(g.Branch)
	return named && idOrNone(g.Base) && idOrNone(g.Commit) && endsAtHead && !slices.ContainsFunc(g.Moves, func(m RefMove) bool { return !m.valid() })
}

// tips lists the objects that the bundle's refs name at any time.
func (b *Bundle) tips() []string {
	tips := []string{b.Git.Commit}
	moves := slices.Clone(b.Git.Moves)
	for _, s := range b.Steps {
		moves, tips = append(moves, s.Refs...), append(tips, s.From, s.To)
	}
	for _, m := range moves {
		tips = append(tips, m.Before, m.After)
	}
	tips = slices.DeleteFunc(tips, func(id string) bool { return !git.ValidID(id) })
	slices.Sort(tips)
	return slices.Compact(tips)
}

// refNames translates between a workspace's paths and the refs of its repository.
type refNames struct {
	found       bool
	prefix      string
	own, common string // These git folders are relative to the workspace.
}

func newRefNames(repo git.Repo) (n refNames) {
	if !repo.Confirmed {
		return n
	}
	n = refNames{found: true, prefix: repo.Prefix(repo.Dir)}
	n.own, _ = filepath.Rel(repo.Dir, repo.Own) // All these paths are absolute.
	n.common, _ = filepath.Rel(repo.Dir, repo.Common)
	return n
}

func (n refNames) path(name string) string {
	if name == head {
		return n.own + "/" + head
	}
	return n.common + "/" + name
}

// of gives the name of the ref that a change moves, or "" if bundles carry no such ref.
func (n refNames) of(c checkpoint.Change) string {
	name := checkpoint.RoleOf(c.Path).Name
	isRef := (name == head || travels(name)) && max(c.Before.Kind, c.After.Kind) == checkpoint.File
	if n.found && isRef && n.path(name) == c.Path {
		return name
	}
	return ""
}

func refMove(ctx context.Context, o *checkpoint.Objects, name string, c checkpoint.Change) (RefMove, error) {
	before, beforeErr := o.Content(ctx, c.Path, c.Before)
	after, afterErr := o.Content(ctx, c.Path, c.After)
	return RefMove{name, checkpoint.RefValue(before), checkpoint.RefValue(after)}, errors.Join(beforeErr, afterErr)
}

// refState holds HEAD and the refs, by name.
type refState map[string]string

func (s refState) commit() string {
	if branch, isSymbolic := strings.CutPrefix(s[head], symbolic); isSymbolic {
		return s[branch]
	}
	return s[head]
}

// addGit adds where the repository began and ended. It gives the workspace's paths that differ between the two.
func (x *exporter) addGit(ctx context.Context, names refNames) (committed []string, err error) {
	if !names.found {
		return nil, nil
	}
	branch, commit, err := x.Repo.Head(ctx)
	if err != nil {
		return nil, err
	}
	x.Git = Git{Base: x.History.Commit, Prefix: names.prefix}
	touched := slices.ContainsFunc(x.Steps, func(s Step) bool { return len(s.Refs) > 0 })
	if !touched && (commit == x.Git.Base || !x.History.KnowsCommit) {
		if travels(branch) {
			x.Git.Branch = branch
		}
		return nil, nil
	}
	end, err := x.Repo.Refs(ctx)
	if err != nil {
		return nil, err
	}
	end[head], x.Git.Commit = commit, commit
	if branch != "" {
		end[head] = symbolic + branch
	}
	start, moved := x.rewind(ctx, end)
	if !x.History.KnowsCommit {
		x.Git.Base = start.commit()
	}
	if branch != "" && !moved[branch] {
		start[branch], moved[branch] = x.Git.Base, true
	}
	delete(moved, head)
	for _, name := range append(slices.Sorted(maps.Keys(moved)), head) {
		x.Git.Moves = append(x.Git.Moves, RefMove{name, start[name], end[name]})
	}
	differing, err := x.Repo.Differing(ctx, x.Git.Base, commit)
	return inWorkspace(differing, names.prefix), err
}

// rewind goes back over the steps, and tells each the commits that were checked out before and after it.
// It drops the moves that cannot travel, such as to an object that has been pruned.
func (x *exporter) rewind(ctx context.Context, end refState) (start refState, moved map[string]bool) {
	start, moved = maps.Clone(end), map[string]bool{}
	types, _ := x.Repo.Types(ctx, x.tips()) // If git fails here, it fails again on the pack.
	missing := func(value string) bool { return git.ValidID(value) && types[value] == "" }
	for i := range slices.Backward(x.Steps) {
		s := &x.Steps[i]
		s.Refs = slices.DeleteFunc(s.Refs, func(m RefMove) bool { return !m.valid() || missing(m.Before) || missing(m.After) })
		if len(s.Refs) == 0 {
			continue
		}
		for _, m := range s.Refs {
			start[m.Name] = m.After
		}
		s.To = start.commit()
		for _, m := range slices.Backward(s.Refs) {
			start[m.Name], moved[m.Name] = m.Before, true
		}
		s.From = start.commit()
	}
	return start, moved
}

func inWorkspace(paths []string, prefix string) (within []string) {
	for _, path := range paths {
		if rest, inside := strings.CutPrefix(path, prefix); inside && Allowed(rest) {
			within = append(within, rest)
		}
	}
	return within
}

// repository is the git repository of the workspace into which a bundle is imported.
type repository struct {
	git.Repo
	refNames
	objects *checkpoint.Objects
}

func (b *Bundle) repository(repo git.Repo, o *checkpoint.Objects) repository {
	r := repository{repo, newRefNames(repo), o}
	r.found = r.found && r.prefix == b.Git.Prefix
	return r
}

func (g Git) notTheBase(why string) error {
	if g.Base == "" {
		return fmt.Errorf("the workspace is not the base that it was made on: %s", why)
	}
	return fmt.Errorf("the workspace is not the base that it was made on, which is a checkout of commit %.12s: %s", g.Base, why)
}

// unpack adds the bundle's objects to the repository, which must have its base.
func (b *Reader) unpack(ctx context.Context, r *repository) error {
	g := b.Git
	if g.Base == "" && !g.moved() {
		return nil
	}
	if g.Base == "" && g.Prefix == "" && !r.found {
		if err := r.Init(ctx, max(len(g.Commit), 40)); err != nil {
			return err
		}
		r.refNames = newRefNames(r.Repo)
	}
	if !r.found {
		return g.notTheBase("it is in no such place of a repository")
	}
	_, here, err := r.Head(ctx)
	switch {
	case err != nil:
		return err
	case g.Base != "" && here != g.Base && !r.Has(ctx, g.Base):
		return g.notTheBase("its repository lacks that commit")
	case !g.moved():
		return nil
	}
	pack, err := b.open(packName, maxContents)
	if err != nil {
		return err
	}
	defer pack.Close()
	if err := r.Unpack(ctx, pack, b.tips()); err != nil {
		return fmt.Errorf("its commits: %w", err)
	}
	return nil
}

// checkout gives the changes that check the bundle's branch out, and the paths of the refs
// that stay because they have moved here. If the branch is among those, HEAD is detached at its commit.
func (r repository) checkout(ctx context.Context, g Git) (changes []checkpoint.Change, moved []string, _ error) {
	if !g.moved() {
		return nil, nil, nil
	}
	disk, stays := checkpoint.Disk{Dir: r.Dir}, map[string]bool{}
	for _, m := range g.Moves {
		file, err := disk.Ref(checkpoint.RoleOf(r.path(m.Name)))
		if err != nil {
			return nil, nil, err
		}
		here := checkpoint.RefValue(file)
		if m.Name == head && stays[strings.TrimPrefix(m.After, symbolic)] {
			m.After = g.Commit
		}
		if m.Name != head && !slices.Contains([]string{"", m.Before, m.After}, here) {
			stays[m.Name] = true
			moved = append(moved, r.path(m.Name))
			continue
		}
		change, err := r.change(ctx, r.path(m.Name), file, checkpoint.RefFile(m.After))
		if err != nil {
			return nil, nil, err
		}
		changes = append(changes, change)
	}
	_, from, err := r.Head(ctx)
	if err != nil {
		return nil, nil, err
	} else if from == g.Commit { // An earlier try may have been killed before it came to the index.
		from = g.Base
	}
	index, err := r.staging(ctx, from, g.Commit)
	return append(changes, index...), moved, err
}

// changes gives what a step did to the repository, given the moves that it counts as having made.
func (r repository) changes(ctx context.Context, s Step, moves []RefMove) (changes []checkpoint.Change, _ error) {
	for _, m := range moves {
		change, err := r.change(ctx, r.path(m.Name), checkpoint.RefFile(m.Before), checkpoint.RefFile(m.After))
		if err != nil {
			return nil, err
		}
		changes = append(changes, change)
	}
	index, err := r.staging(ctx, s.From, s.To)
	return append(changes, index...), err
}

// staging gives the change that takes the index from one commit to another, if they differ.
func (r repository) staging(ctx context.Context, from, to string) ([]checkpoint.Change, error) {
	if from == to {
		return nil, nil
	}
	was, is, err := r.TreeDelta(ctx, from, to)
	if err != nil || was == nil && is == nil {
		return nil, err
	}
	change, err := r.change(ctx, r.own+"/index", was, is)
	return []checkpoint.Change{change}, err
}

func (r repository) change(ctx context.Context, path string, before, after []byte) (checkpoint.Change, error) {
	for _, data := range [][]byte{before, after} {
		if _, err := r.objects.AddFile(ctx, data); err != nil {
			return checkpoint.Change{}, err
		}
	}
	return checkpoint.Change{Path: path, Before: checkpoint.RefEntry(before), After: checkpoint.RefEntry(after)}, nil
}
