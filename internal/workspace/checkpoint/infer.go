package checkpoint

import (
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/internal/workspace/git"
)

// Infer lists what differs between two scans as a journal would have recorded it: a ref by its
// value, wherever git keeps that, and an index by the entries that differ. It adds the contents of those records.
func (o *Objects) Infer(ctx context.Context, before, after Hash) (changes []Change, _ error) {
	raw, err := o.Diff(ctx, before, after)
	if err != nil {
		return nil, err
	}
	in := inference{Objects: o, ctx: ctx, trees: [2]Hash{before, after}, packed: map[string][2]map[string]string{}}
	refs := map[string]bool{}
	for _, c := range raw {
		at := RoleOf(c.Path)
		onlyFiles := c.Before.Kind <= File && c.After.Kind <= File
		switch {
		case at.Role == GitRef && onlyFiles:
			refs[c.Path] = true
		case at.Role == GitPacked && onlyFiles:
			packed := in.packedRefs(at.Dir)
			for _, name := range git.DifferingRefs(packed[0], packed[1]) {
				refs[at.Dir+"/"+name] = true
			}
		case at.Role == GitIndex && c.Before.Kind == File && c.After.Kind == File:
			changes = append(changes, in.index(at, c))
		default:
			changes = append(changes, c)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(refs)) {
		changes = append(changes, Change{path, in.ref(0, path), in.ref(1, path)})
	}
	return slices.DeleteFunc(changes, func(c Change) bool { return c.Before == c.After }), in.err
}

// inference keeps its first error, and after it finds nothing.
type inference struct {
	*Objects
	ctx    context.Context
	trees  [2]Hash
	packed map[string][2]map[string]string // The key is a git folder.
	err    error
}

// read gives the file at a path in one of the two trees, or nil if there is none.
func (in *inference) read(side int, path string) (data []byte) {
	var e Entry
	if in.err == nil {
		e, in.err = in.Find(in.ctx, in.trees[side], path)
	}
	if e.Kind == File {
		data, in.err = in.Content(in.ctx, path, e)
	}
	return data
}

func (in *inference) add(e Entry, data []byte) Entry {
	if in.err == nil && e.Kind == File {
		_, in.err = in.AddFile(in.ctx, data)
	}
	return e
}

func (in *inference) packedRefs(gitDir string) [2]map[string]string {
	if _, known := in.packed[gitDir]; !known {
		path := gitDir + "/packed-refs"
		in.packed[gitDir] = [2]map[string]string{git.PackedRefs(in.read(0, path)), git.PackedRefs(in.read(1, path))}
	}
	return in.packed[gitDir]
}

func (in *inference) ref(side int, path string) Entry {
	value := in.read(side, path)
	if at := RoleOf(path); value == nil {
		value = RefFile(in.packedRefs(at.Dir)[side][at.Name])
	}
	return in.add(RefEntry(value), value)
}

func (in *inference) index(at GitPath, c Change) Change {
	shared := func(name string) []byte {
		if data := in.read(1, at.Dir+"/"+name); data != nil {
			return data
		}
		return in.read(0, at.Dir+"/"+name)
	}
	was, is, err := git.IndexDelta(in.read(0, c.Path), in.read(1, c.Path), shared)
	if err != nil { // An index that cannot be parsed is kept whole.
		return c
	}
	return Change{c.Path, in.add(RefEntry(was), was), in.add(RefEntry(is), is)}
}
