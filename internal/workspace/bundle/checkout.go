package bundle

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/git"
)

// destination gives where the repository is to end, and the changes to files, beside the bundle's own, that make
// the work tree match. Such changes are needed if a commit other than the session's base is checked out.
func (b *Reader) destination(ctx context.Context, r repository) (g Git, _ []checkpoint.Change, _ error) {
	g = b.Git
	if !g.moved() {
		if g.Base == "" {
			return g, nil, nil
		}
		g = g.atBase()
	}
	_, here, err := r.Head(ctx)
	if err != nil {
		return g, nil, err
	}
	differing, err := r.Differing(ctx, here, g.Commit)
	if err != nil || len(differing) == 0 {
		return b.Git, nil, err
	}
	if b.format == 1 {
		differing = inWorkspace(differing, g.Prefix)
		if len(differing) > 0 {
			err = g.notTheBase(differ(differing))
		}
		return b.Git, nil, err
	}
	if err := r.checkReach(ctx, g, here, differing); err != nil {
		return g, nil, err
	}
	carried := map[string]bool{}
	for _, c := range b.Net() {
		carried[c.Path] = true
	}
	stale := slices.DeleteFunc(inWorkspace(differing, g.Prefix), func(path string) bool { return carried[path] })
	if len(stale) == 0 {
		return g, nil, nil
	}
	wanted, err := r.committed(ctx, here, g.Commit, stale)
	if err != nil {
		return g, nil, err
	}
	changes, err := r.replace(ctx, g, wanted)
	return g, slices.DeleteFunc(changes, func(c checkpoint.Change) bool { return carried[c.Path] }), err
}

// atBase gives the moves that check out the commit and branch of a session that changed no ref.
func (g Git) atBase() Git {
	g.Commit, g.Moves = g.Base, []RefMove{{Name: head, After: g.Base}}
	if g.Branch != "" {
		g.Moves = []RefMove{{g.Branch, g.Base, g.Base}, {Name: head, After: symbolic + g.Branch}}
	}
	return g
}

// checkReach refuses a checkout whose own commits have changed what an import may not write.
func (r repository) checkReach(ctx context.Context, g Git, here string, differing []string) error {
	if here == g.Base {
		return nil
	}
	own, err := r.Differing(ctx, g.Base, here)
	beyond := slices.DeleteFunc(own, func(path string) bool {
		_, differs := slices.BinarySearch(differing, path)
		return !differs || inWorkspace([]string{path}, g.Prefix) != nil
	})
	if err == nil && len(beyond) > 0 {
		return g.notTheBase("check that out first, since an import writes neither outside the workspace nor in .belay, and " + differ(beyond))
	}
	return err
}

// committed gives what the commit to has at some of the workspace's paths, in which it differs from the commit from.
func (r repository) committed(ctx context.Context, from, to string, paths []string) (map[string]checkpoint.Entry, error) {
	entries := map[string]checkpoint.Entry{}
	for _, path := range paths {
		entries[path] = checkpoint.Entry{}
	}
	wanted := func(path string) bool {
		path, inside := strings.CutPrefix(path, r.prefix)
		_, listed := entries[path]
		return inside && listed
	}
	var size int64
	return entries, r.Blobs(ctx, from, to, wanted, func(b git.Blob) (err error) {
		e := checkpoint.Entry{Kind: checkpoint.Folder, Mode: b.Mode.Perm()}
		size += b.Size
		switch {
		case size > maxContents || len(paths) > maxFiles:
			return errors.New("it is too large: " + limits())
		case b.Mode.IsRegular():
			e.Kind = checkpoint.File
			e.Hash, e.Size, err = r.objects.AddFrom(ctx, b.Content, b.Size)
		case b.Mode&fs.ModeSymlink != 0:
			var target []byte
			target, err = io.ReadAll(b.Content)
			e = checkpoint.Entry{Kind: checkpoint.Link, Text: string(target)}
		}
		entries[strings.TrimPrefix(b.Path, r.prefix)] = e
		return err
	})
}

// replace gives the changes that put some entries in place, and remove the folders which that empties.
// It refuses if a change would overwrite what is not committed.
func (r repository) replace(ctx context.Context, g Git, wanted map[string]checkpoint.Entry) (changes []checkpoint.Change, _ error) {
	var uncommitted []string
	paths := slices.Sorted(maps.Keys(wanted))
	clean, err := r.Clean(ctx, paths)
	if err != nil {
		return nil, err
	}
	emptied := map[string]bool{}
	for _, path := range paths {
		here, err := r.objects.Current(r.Dir, path)
		if err != nil {
			return nil, err
		}
		c := checkpoint.Change{Path: path, Before: here, After: wanted[path]}
		if !clean[path] && !alike(here, c.After) {
			uncommitted = append(uncommitted, path)
		}
		c.After = withModeOf(here, c)
		changes = append(changes, c)
		for dir := checkpoint.Parent(path); dir != "" && c.After.Kind == checkpoint.Absent; dir = checkpoint.Parent(dir) {
			emptied[dir] = true
		}
	}
	if len(uncommitted) > 0 {
		return nil, g.notTheBase("checking the session's commit out would lose what is not committed, where " + differ(uncommitted))
	}
	for dir := range emptied { // A folder that still holds something will stay.
		here, err := r.objects.Current(r.Dir, dir)
		if err != nil {
			return nil, err
		} else if _, replaced := wanted[dir]; !replaced && here.Kind == checkpoint.Folder {
			changes = append(changes, checkpoint.Change{Path: dir, Before: here})
		}
	}
	return changes, nil
}

// landedMoves gives, by seq, the moves that the steps will count as having made here. A ref that stays has none. While the
// session was on a branch that is somewhere else here, HEAD is detached, so that an undo leaves it matching the files.
func (r repository) landedMoves(g Git, steps []Step, staying []string) map[int64][]RefMove {
	disk := checkpoint.Disk{Dir: r.Dir}
	stays := func(name string) bool { return slices.Contains(staying, r.path(name)) }
	landed := func(value, commit string) string {
		branch, isSymbolic := strings.CutPrefix(value, symbolic)
		if !isSymbolic || commit == "" {
			return value
		}
		brought := slices.ContainsFunc(g.Moves, func(m RefMove) bool { return m.Name == branch })
		file, _ := disk.Ref(checkpoint.RoleOf(r.path(branch))) // A ref that cannot be read is not at the commit.
		if stays(branch) || !brought && checkpoint.RefValue(file) != commit {
			return commit
		}
		return value
	}
	moves, at := map[int64][]RefMove{}, g.Moves[len(g.Moves)-1].Before
	for _, s := range steps {
		if i := slices.IndexFunc(s.Refs, func(m RefMove) bool { return m.Name == head }); i >= 0 {
			at = s.Refs[i].Before
		}
		before := landed(at, s.From)
		for _, m := range s.Refs {
			if m.Name == head {
				at = m.After
			} else if !stays(m.Name) {
				moves[s.Seq] = append(moves[s.Seq], m)
			}
		}
		if after := landed(at, s.To); before != after && before != "" { // A repository that the import made keeps its HEAD.
			moves[s.Seq] = append(moves[s.Seq], RefMove{head, before, after})
		}
	}
	return moves
}
