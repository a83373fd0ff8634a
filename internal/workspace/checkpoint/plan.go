package checkpoint

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Plan is what taking some changes back would do to a workspace as it is now.
type Plan struct {
	Dir     string
	Changes []Change // They are sorted by path.
	Merged  []string // These changed files keep someone's later edits. They are sorted.

	// Conflicts gives the paths that are left alone, wholly or in part, and why.
	Conflicts map[string]string

	// Lost holds the changes that cannot be taken back.
	Lost []Loss

	found map[string]Version
}

// Loss is a change whose old bytes cannot be read. If Err is nil, they were never saved.
type Loss struct {
	Change
	Err error
}

// ChangedSince is the reason for most conflicts.
const ChangedSince = "it has been changed since, and is left alone"

// Revert plans to take changes, which are given oldest first, back out of a workspace. It reads
// only their paths, and whatever else has happened there stays. All that it would write has been checked.
func (o *Objects) Revert(ctx context.Context, dir string, changes []Change) (Plan, error) {
	return o.newPlanner(ctx, dir).plan(changes)
}

// Resume is [Objects.Revert] for changes that a killed [Objects.Apply] was making or taking back.
func (o *Objects) Resume(ctx context.Context, dir string, changes []Change) (Plan, error) {
	p := o.newPlanner(ctx, dir)
	changes = slices.Clone(changes)
	for i, c := range changes {
		// A folder and a file cannot change places in one step, and a folder gets its mode last.
		e := p.now(c.Path)
		between := e.Kind == Absent && c.onlyOneFolder()
		modeless := e.Kind == Folder && (c.Before.Kind == Folder || c.After.Kind == Folder)
		if between || modeless {
			changes[i].After = e
		}
	}
	return p.plan(changes)
}

// byPath groups changes by path, and joins the changes to a path between which nothing else happened.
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
	ctx       context.Context
	disk      Disk
	histories map[string][]Change
	want      map[string]Entry
	err       error
}

func (o *Objects) newPlanner(ctx context.Context, dir string) *planner {
	plan := Plan{Dir: dir, Conflicts: map[string]string{}, found: map[string]Version{}}
	return &planner{Objects: o, Plan: plan, ctx: ctx, disk: Disk{Dir: dir}, want: map[string]Entry{}}
}

func (p *planner) plan(changes []Change) (Plan, error) {
	if _, err := os.Stat(p.Dir + "/."); err != nil {
		return Plan{}, err
	}
	changes, packs := p.withPackedRefs(changes)
	p.histories = byPath(changes)
	paths := slices.Sorted(maps.Keys(p.histories))
	for _, path := range paths {
		p.revert(path, p.histories[path])
	}
	for _, path := range slices.Backward(paths) { // A repository is decided after the paths in it, and overrides them.
		p.planGitPath(path)
	}
	p.checkContents()
	p.checkObjects()
	p.checkHeads()
	for _, path := range packs {
		p.trimPacked(path)
	}
	p.makeFolders()
	p.keepFolders()
	for _, path := range slices.Sorted(maps.Keys(p.want)) {
		if now := p.now(path); now != p.want[path] {
			p.Changes = append(p.Changes, Change{path, now, p.want[path]})
		}
	}
	return p.Plan, p.err
}

// now gives what is at a path, which it reads only once. What lies beyond a link is not in the workspace.
func (p *planner) now(path string) Entry {
	if v, seen := p.found[path]; seen || p.err != nil {
		return v.Entry
	}
	var v Version
	above := Parent(path)
	reachable := above == "" || Outside(path) || RoleOf(path).Role == GitRef || p.now(above).Kind == Folder
	if p.err = context.Cause(p.ctx); reachable && p.err == nil {
		v, p.err = p.disk.Read(path)
	}
	p.found[path] = v
	if v.Kind == File {
		p.addSource(v.Hash, source{path: p.disk.Real(path)})
	}
	return v.Entry
}

// then gives what will be at a path once the plan is carried out.
func (p *planner) then(path string) Entry {
	if e, ok := p.want[path]; ok {
		return e
	}
	return p.now(path)
}

// conflict leaves a path alone.
func (p *planner) conflict(path, why string) {
	delete(p.want, path)
	if !p.housekeeping(path) {
		p.Conflicts[path] = why
	}
}

func (p *planner) housekeeping(path string) bool {
	shown := func(c Change) bool { return !c.Housekeeping() }
	return RoleOf(path).Name != "" && !slices.ContainsFunc(p.histories[path], shown)
}

func (p *planner) lose(path string, err error) {
	delete(p.want, path)
	if history := p.histories[path]; history != nil && !p.housekeeping(path) {
		after := p.now(path)
		if !after.Kind.LeftOut() {
			after = history[len(history)-1].After
		}
		p.Lost = append(p.Lost, Loss{Change{path, history[0].Before, after}, err})
	}
}

// revert takes all of a path's changes back, or none.
func (p *planner) revert(path string, history []Change) {
	role := RoleOf(path).Role
	if role == GitObject || role == GitPacked {
		p.restoreObject(path, history)
		return
	}
	e, merged := p.now(path), false
	for _, c := range slices.Backward(history) {
		switch {
		case c.Before == c.After || e == c.Before:
		case c.Before.Kind.LeftOut() || c.After.Kind.LeftOut() || e.Kind.LeftOut():
			p.lose(path, nil)
			return
		case e == c.After:
			e = c.Before
		case e.Kind == Folder && c.After.Kind == Folder && c.Before.Kind != File && c.Before.Kind != Link:
			// Someone has changed its mode, which stays.
		default:
			var err error
			if e, err = p.merge(c, e); errors.Is(err, errOverlap) {
				p.conflict(path, ChangedSince)
				return
			} else if err != nil {
				p.lose(path, err)
				return
			}
			merged = role == NotGit
		}
	}
	switch {
	case e == p.now(path):
	case e.Kind != Absent && isGitLock(path): // A lock does not come back, since git would take it for another git's.
	case p.unwritable(Parent(path)):
		p.conflict(path, "its folder may not be written to")
	case merged:
		p.Merged = append(p.Merged, path)
		fallthrough
	default:
		p.want[path] = e
	}
}

// unwritable reports whether a folder belongs to another user, and this process may not write to it.
func (p *planner) unwritable(dir string) bool {
	var st unix.Stat_t
	real := p.disk.Real(dir)
	anothers := unix.Lstat(real, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR && int(st.Uid) != os.Geteuid()
	return anothers && unix.Access(real, unix.W_OK) != nil
}

// checkContents reads all that would be written, so that one bad copy holds back no other file.
func (p *planner) checkContents() {
	for _, path := range slices.Sorted(maps.Keys(p.want)) {
		e := p.want[path]
		if p.err != nil || e.Kind != File || e.Hash == p.now(path).Hash {
			continue
		}
		if err := p.WriteTo(p.ctx, io.Discard, path, e); Unavailable(err) {
			p.lose(path, err)
		} else {
			p.err = err
		}
	}
}

// makeFolders gives whatever comes back the folders that it needs.
func (p *planner) makeFolders() {
	for _, path := range slices.Sorted(maps.Keys(p.want)) {
		if p.want[path].Kind == Absent {
			continue
		}
		var missing []string
		dir := Parent(path)
		for ; dir != "" && p.canBeSpared(dir); dir = Parent(dir) {
			missing = append(missing, dir)
		}
		if dir != "" && p.then(dir).Kind != Folder {
			p.conflict(path, ChangedSince)
			continue
		}
		if gitDir := RoleOf(path).Dir; slices.Contains(missing, gitDir) {
			p.conflict(path, "its repository has gone")
			continue
		}
		for _, dir := range missing {
			p.spare(dir)
		}
	}
}

// canBeSpared reports whether the plan leaves no folder at a path, and nothing of anyone's in the way of one.
func (p *planner) canBeSpared(dir string) bool {
	then := p.then(dir).Kind
	return then == Absent || then != Folder && p.now(dir).Kind == Folder
}

// spare changes the plan so that it leaves a folder at a path.
func (p *planner) spare(dir string) {
	if p.want[dir].Kind != Absent {
		p.conflict(dir, ChangedSince)
	}
	delete(p.want, dir)
	if p.now(dir).Kind == Folder {
		return
	}
	mode := fs.FileMode(0o755)
	for _, c := range p.histories[dir] {
		if c.After.Kind == Folder {
			mode = c.After.Mode
		}
	}
	p.want[dir] = Entry{Kind: Folder, Mode: mode}
}

// keepFolders spares the folders that hold something which stays.
func (p *planner) keepFolders() {
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(p.want))) {
		if p.want[dir].Kind == Folder || p.now(dir).Kind != Folder {
			continue
		}
		names, err := p.disk.Names(dir)
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			p.err = err
		}
		if err != nil || slices.ContainsFunc(names, func(name string) bool { return p.stays(join(dir, name)) }) {
			p.spare(dir)
		}
	}
}

// stays reports whether something will be at a path. It does not read a file that the plan has nothing to do with.
func (p *planner) stays(path string) bool {
	if e, planned := p.want[path]; planned {
		return e.Kind != Absent
	}
	_, err := os.Lstat(p.disk.Real(path)) // A socket or a pipe counts.
	return !errors.Is(err, fs.ErrNotExist) && !strings.HasSuffix(path, draftName)
}

// Current gives what is at one path of a workspace now. From then on, the objects can give its content too.
func (o *Objects) Current(dir, path string) (Entry, error) {
	p := o.newPlanner(context.Background(), dir)
	e := p.now(path)
	return e, p.err
}
