package checkpoint

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"slices"
)

// Plan is the way from one tree to another.
type Plan struct {
	From, To  Hash
	Changes   []Change
	Merged    []string // the files among them that keep someone's later edits
	Conflicts []string // paths that are left alone, since someone has changed them

	// Lost holds the changes that cannot be taken back, because they were to something left out.
	Lost []Change
}

// Revert plans to take changes, which are given oldest first, back out of a
// tree. Whatever else has happened to the tree stays.
func (o *Objects) Revert(ctx context.Context, tree Hash, changes []Change) (Plan, error) {
	p := planner{Objects: o, ctx: ctx, Plan: Plan{From: tree}, want: map[string]Entry{}}
	histories := byPath(changes)
	for _, path := range slices.Sorted(maps.Keys(histories)) {
		p.revert(path, histories[path])
	}
	p.makeFolders(histories)
	p.keepFolders()
	if p.err != nil {
		return Plan{}, p.err
	}
	var err error
	if p.To, err = o.Edit(ctx, tree, p.want); err == nil {
		p.Changes, err = o.Diff(ctx, tree, p.To)
	}
	slices.Sort(p.Conflicts)
	p.Conflicts = slices.Compact(p.Conflicts)
	return p.Plan, err
}

// Resume is [Objects.Revert] for changes that a killed [Objects.Apply] was making or taking back.
func (o *Objects) Resume(ctx context.Context, tree Hash, changes []Change) (Plan, error) {
	changes = slices.Clone(changes)
	for i, c := range changes {
		// A folder and a file cannot change places in one step, and a folder gets its mode last.
		switch e, err := o.Find(ctx, tree, c.Path); {
		case err != nil:
			return Plan{}, err
		case e.Kind == Absent && (c.Before.Kind == Folder) != (c.After.Kind == Folder), e.Kind == Folder && (c.Before.Kind == Folder || c.After.Kind == Folder):
			changes[i].After = e.Shallow()
		}
	}
	return o.Revert(ctx, tree, changes)
}

// byPath joins the changes to a path that nothing came between.
func byPath(changes []Change) map[string][]Change {
	histories := map[string][]Change{}
	for _, c := range changes {
		h := histories[c.Path]
		if n := len(h) - 1; n >= 0 && h[n].After == c.Before {
			h, c.Before = h[:n], h[n].Before
		}
		histories[c.Path] = append(h, c)
	}
	return histories
}

// planner keeps its first error, and after it finds nothing.
type planner struct {
	*Objects
	Plan
	ctx  context.Context
	want map[string]Entry
	err  error
}

func (p *planner) now(path string) (e Entry) {
	if p.err == nil {
		e, p.err = p.Find(p.ctx, p.From, path)
	}
	return e
}

// then gives what will be at a path.
func (p *planner) then(path string) Entry {
	if e, ok := p.want[path]; ok {
		return e
	}
	return p.now(path).Shallow()
}

func (p *planner) conflict(path string) {
	delete(p.want, path)
	p.Conflicts = append(p.Conflicts, path)
}

// revert takes all of a path's changes back, or none.
func (p *planner) revert(path string, history []Change) {
	e, merged := p.now(path).Shallow(), false
	for _, c := range slices.Backward(history) {
		switch {
		case c.Before == c.After || e == c.Before:
		case c.Before.Kind.LeftOut() || c.After.Kind.LeftOut() || e.Kind.LeftOut():
			p.Lost = append(p.Lost, Change{path, history[0].Before, cmp.Or(leftOut(e), history[len(history)-1].After)})
			return
		case e == c.After:
			e = c.Before
		case e.Kind == Folder && c.After.Kind == Folder && c.Before.Kind != File && c.Before.Kind != Link:
			// Someone has changed its mode, which stays.
		default:
			var ok bool
			if e, ok = p.merge(c, e); !ok {
				p.conflict(path)
				return
			}
			merged = true
		}
	}
	if e != p.now(path).Shallow() {
		if p.want[path] = e; merged {
			p.Merged = append(p.Merged, path)
		}
	}
}

func leftOut(e Entry) Entry {
	if e.Kind.LeftOut() {
		return e
	}
	return Entry{}
}

// merge takes a change out of a file that has been edited since.
func (p *planner) merge(c Change, e Entry) (_ Entry, ok bool) {
	if e.Kind != File || c.Before.Kind != File || c.After.Kind != File {
		return e, false
	}
	flipped := c.Before.Mode ^ c.After.Mode
	e.Mode = e.Mode&^flipped | c.Before.Mode&flipped
	switch {
	case c.Before.Hash == c.After.Hash:
		return e, true
	case e.Hash == c.After.Hash || e.Hash == c.Before.Hash:
		e.Hash, e.Size = c.Before.Hash, c.Before.Size
		return e, true
	}
	var texts [3][]byte
	for i, version := range []Entry{c.After, e, c.Before} {
		if p.err == nil {
			texts[i], p.err = p.Content(p.ctx, c.Path, version)
		}
	}
	data, ok := merge(texts[0], texts[1], texts[2])
	if ok = ok && p.err == nil && len(data) <= MaxFile; ok {
		e.Size = int64(len(data))
		e.Hash, p.err = p.AddFile(p.ctx, data)
	}
	return e, ok
}

// makeFolders gives whatever comes back the folders that it needs.
func (p *planner) makeFolders(histories map[string][]Change) {
	for _, path := range slices.Sorted(maps.Keys(p.want)) {
		if p.want[path].Kind == Absent {
			continue
		}
		var missing []string
		dir := parent(path)
		for ; dir != "" && p.then(dir).Kind != Folder && (p.then(dir).Kind == Absent || p.now(dir).Kind == Folder); dir = parent(dir) {
			missing = append(missing, dir)
		}
		if dir != "" && p.then(dir).Kind != Folder {
			p.conflict(path)
			continue
		}
		for _, dir := range missing {
			p.spare(dir, histories[dir])
		}
	}
}

// spare has a folder be at a path in spite of the plan.
func (p *planner) spare(dir string, history []Change) {
	if p.want[dir].Kind != Absent {
		p.conflict(dir)
	}
	if delete(p.want, dir); p.now(dir).Kind == Folder {
		return
	}
	mode := fs.FileMode(0o755)
	for _, c := range history {
		if c.After.Kind == Folder {
			mode = c.After.Mode
		}
	}
	p.want[dir] = Entry{Kind: Folder, Mode: mode}
}

// keepFolders spares the folders that hold something which stays.
func (p *planner) keepFolders() {
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(p.want))) {
		if p.want[dir].Kind == Folder || p.err != nil {
			continue
		}
		var items []item
		items, p.err = p.list(p.ctx, dir, p.now(dir))
		if slices.ContainsFunc(items, func(it item) bool { return p.then(join(dir, it.name)).Kind != Absent }) {
			p.spare(dir, nil)
		}
	}
}
