package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/session"
)

// Found is a change of some step, with the hashes of its files.
type Found struct {
	Change
	Step *Step
	By   session.Author
	Gap  string // See [Record.Gap].

	// Along is set for a file in a folder that was moved, if someone else has put it there or changed it since.
	// An undo moves it back with the rest, but what it holds is not the agent's.
	Along bool
}

// Changes gives the changes among what was found, without the gaps.
func Changes(found []Found) (changes []Change) {
	for _, f := range found {
		if f.Gap == "" {
			changes = append(changes, f.Change)
		}
	}
	return changes
}

// Resolve gives the changes of some steps in a workspace, oldest first. It reads the files
// that were only stamped, and turns a folder's move into changes of all that it held. For that it
// needs every step up to the present, but it reads only for the changes that are wanted.
func (o *Objects) Resolve(ctx context.Context, dir string, steps []Step, wanted func(Found) bool) (found []Found, _ error) {
	r := o.newResolver(dir)
	for i := range slices.Backward(steps) {
		list, err := r.records(ctx, &steps[i])
		if err != nil {
			return nil, err
		}
		// If a call removed something that was not saved, what the call made may be the only copy.
		precious := slices.ContainsFunc(list, func(record Record) bool { return record.Change().Precious() })
		take := func(record Record) error {
			f := Found{Change: record.Change(), Step: &steps[i], By: steps[i].By, Gap: record.Gap, Along: record.along}
			made := f.Before.Kind == Absent && !f.After.Kind.LeftOut() && f.Gap == ""
			if record.Doubtful || precious && made {
				f.By = session.Uncertain
			}
			isWanted := wanted(f)
			change, err := r.take(record, isWanted)
			f.Change = change
			if isWanted {
				found = append(found, f)
			}
			return err
		}
		if err := r.each(ctx, list, take); err != nil {
			return nil, err
		}
	}
	slices.Reverse(found)
	return found, nil
}

// records gives a step's list. A list that is damaged or gone becomes a gap, which holds back no other step.
func (r *resolver) records(ctx context.Context, s *Step) (list List, err error) {
	if s.List != (Hash{}) {
		list, err = r.portableList(ctx, s.List)
	} else {
		var changes []Change
		changes, err = r.Diff(ctx, s.Before, s.After)
		list = ListOf(changes)
	}
	if Unavailable(err) {
		return List{{Path: ".", Gap: err.Error()}}, nil
	}
	for _, path := range s.Missed {
		list = append(list, Record{Path: path, Gap: "checkpoints did not cover it"})
	}
	return withoutPushedDeletions(relocate(list, s, r.disk.Dir)), err
}

// ListOf gives the records of changes whose files have been read.
func ListOf(changes []Change) (list List) {
	for _, c := range changes {
		list = append(list, Record{Path: c.Path, Before: Version{Entry: c.Before}, After: Version{Entry: c.After}})
	}
	return list
}

// resolver goes back through a workspace's past, from the present.
type resolver struct {
	*Objects
	disk    Disk
	holders map[Stamp][]holder // The nearest in time is last.
	then    map[string]Version // At the moment that has been reached, these paths were not as they are now.
	hashed  map[string]Entry   // The key is a real path.
}

func (o *Objects) newResolver(dir string) *resolver {
	return &resolver{Objects: o, disk: Disk{Dir: dir}, holders: map[Stamp][]holder{}, then: map[string]Version{}, hashed: map[string]Entry{}}
}

// holder is somewhere that the content with some stamp may be: an object, or else a file.
type holder struct {
	hash Hash
	source
}

// each visits a list's records, newest first. For a move, it visits a record for each path that moved.
func (r *resolver) each(ctx context.Context, list List, visit func(Record) error) error {
	for _, record := range list {
		r.learn(record.After, record.Path)
	}
	for _, record := range slices.Backward(list) {
		parts := List{record}
		if record.From != "" {
			var err error
			if parts, err = r.expand(record); err != nil {
				return err
			}
		}
		for _, part := range slices.Backward(parts) {
			if err := errors.Join(context.Cause(ctx), visit(part)); err != nil {
				return err
			}
		}
	}
	return nil
}

// learn notes where a version's content is. The path is where it may still be in the workspace, if anywhere.
func (r *resolver) learn(v Version, path string) {
	h := holder{hash: v.Hash}
	if v.Kept != "" {
		h.source = source{r.Folder.Kept(v.Kept), v.Kept}
	} else if path != "" {
		h.path = r.disk.Real(path)
	}
	if v.Kind != File || h == (holder{}) {
		return
	}
	if v.Kept != "" && !v.Unread() {
		r.addSource(v.Hash, h.source)
	}
	if v.Stamp != (Stamp{}) {
		r.holders[v.Stamp] = append(r.holders[v.Stamp], h)
	}
}

// take steps back over a record and gives its change. It reads the record's files only if the change is wanted.
func (r *resolver) take(record Record, wanted bool) (c Change, err error) {
	c = record.Change()
	if record.Gap != "" {
		return c, nil
	}
	if wanted {
		if c.After, err = r.read(record.After); err != nil {
			return c, err
		}
		if r.lockIsAnothers(record) {
			c.After = unknown(record.After)
		}
	}
	r.learn(record.Before, "")
	r.then[record.Path] = record.Before
	if wanted {
		r.inodes[record.Path] = record.Before.Stamp.Inode
		c.Before, err = r.read(record.Before)
	}
	return c, err
}

// lockIsAnothers reports whether a git lock that a record left has since been replaced by a new lock.
// Locks are often empty or alike, so only their times tell them apart.
func (r *resolver) lockIsAnothers(record Record) bool {
	_, hasLaterRecord := r.then[record.Path]
	left := record.After.Stamp
	if hasLaterRecord || left == (Stamp{}) || !isGitLock(record.Path) {
		return false
	}
	now, err := r.disk.Stat(record.Path)
	return err == nil && now.Kind == File && now.Stamp.Modified != left.Modified
}

// read finds the hash of a version. A version whose content is nowhere gets a hash that only its stamp can have.
func (r *resolver) read(v Version) (Entry, error) {
	if !v.Unread() {
		return v.Entry, nil
	}
	for _, h := range slices.Backward(r.holders[v.Stamp]) {
		if h.hash != (Hash{}) {
			v.Hash = h.hash
			return v.Entry, nil
		}
		s, err := Stat(h.path)
		if err != nil {
			return Entry{}, err
		}
		if s.HasStamp(v.Stamp) {
			return r.hash(v, h.source)
		}
	}
	if v.Kept != "" { // Someone who had the file open has written to it since, and what they wrote is kept.
		return r.hash(v, source{r.Folder.Kept(v.Kept), v.Kept})
	}
	return unknown(v), nil
}

func unknown(v Version) Entry {
	v.Hash = hashTree(fmt.Append(nil, v.Stamp))
	return v.Entry
}

func (r *resolver) hash(v Version, s source) (Entry, error) {
	e, known := r.hashed[s.path]
	if !known {
		var err error
		e.Hash, e.Size, err = hashPath(s.path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			return unknown(v), nil
		} else if err != nil {
			return Entry{}, err
		}
		r.hashed[s.path] = e
		r.addSource(e.Hash, s)
	}
	v.Hash, v.Size = e.Hash, e.Size
	return v.Entry, nil
}

// DeletedByPush is the gap of a record whose path is a branch or a tag that a push took from a remote.
const DeletedByPush = "a push is beyond undo: the remote no longer has it"

// withoutPushedDeletions drops the removal of a remote-tracking branch that a push has deleted,
// since to put it back would say that the remote still has it.
func withoutPushedDeletions(list List) List {
	var deleted []string
	for _, r := range list {
		if r.Gap == DeletedByPush {
			deleted = append(deleted, r.Path)
		}
	}
	if deleted == nil {
		return list
	}
	return slices.DeleteFunc(list, func(r Record) bool {
		name, tracking := strings.CutPrefix(strings.TrimPrefix(RoleOf(r.Path).Name, "logs/"), "refs/remotes/")
		_, branch, _ := strings.Cut(name, "/")
		return tracking && r.Before.Kind == File && slices.Contains(deleted, branch)
	})
}

// expand gives the changes that a folder's move comes to. What the folder held then is taken to be
// what it holds now, less the agent's later changes, so the person's later work moves back with it.
func (r *resolver) expand(move Record) (parts List, _ error) {
	now, err := r.disk.Stat(move.Path)
	if err != nil {
		return nil, err
	}
	isCopy := now.Stamp.Inode != move.After.Stamp.Inode
	if then, changed := r.then[move.Path]; changed {
		now.Version = then
	}
	if now.Kind != Folder {
		return List{{Path: move.From, Gap: "it was moved to " + Show(move.Path) + ", and is no longer there"}}, nil
	}
	held, err := r.heldBy(move.Path)
	if err != nil {
		return nil, err
	}
	parts = List{{Path: move.From, Before: move.After}, {Path: move.Path, Before: move.Before, After: move.After}}
	for _, path := range slices.Sorted(maps.Keys(held)) {
		s, from := held[path], move.From+path[len(move.Path):]
		changed := s.Changed
		if changed == 0 || isCopy { // A record and a copy keep only the time of modification.
			changed = s.Stamp.Modified
		}
		rebuilt := r.Shared // On another node, every file has a new time.
		along := !rebuilt && s.Kind != Folder && changed > move.After.Stamp.Modified
		switch s.Kind {
		case Absent:
		case Unreadable:
			parts = append(parts, Record{Path: from, Gap: "it cannot be read, and stays at " + Show(path)})
		default:
			parts = append(parts, Record{Path: from, Before: s.Version, along: along}, Record{Path: path, After: s.Version, along: along})
		}
	}
	return parts, nil
}

// heldBy gives what was below a folder at the moment that has been reached.
func (r *resolver) heldBy(dir string) (map[string]Status, error) {
	held := map[string]Status{}
	err := r.disk.Walk(dir, func(path string, s Status) error {
		if then, changed := r.then[Parent(path)]; changed && then.Kind != Folder {
			return fs.SkipDir
		}
		if s.Kind == Folder && unix.Access(r.disk.Real(path), unix.R_OK|unix.X_OK) != nil {
			held[path] = Status{Version: Version{Entry: Entry{Kind: Unreadable}}}
			return fs.SkipDir
		}
		held[path] = s
		r.learn(s.Version, path)
		return nil
	})
	for path, v := range r.then {
		if strings.HasPrefix(path, dir) && strings.HasPrefix(path[len(dir):], "/") {
			held[path] = Status{Version: v}
		}
	}
	return held, err
}
