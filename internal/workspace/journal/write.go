package journal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/platform/lease"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/saved"
)

// note opens the spans that a write needs.
func (j *Journal) note(w write) error {
	keys := j.bounds().keys
	switch {
	case w.Op == sandbox.Unseen:
		j.gap(w.Call, ".", "a program that hides its memory wrote to files, and which ones could not be seen")
		return nil
	case sandbox.Within(w.Path, keys) || sandbox.Within(w.To, keys):
		j.gap(w.Call, cmp.Or(w.to, w.path), "a store of keys is not saved")
		return nil
	case w.Op == sandbox.Link:
		return j.link(w)
	case w.Op == sandbox.Rename || w.Op == sandbox.Exchange:
		return j.rename(w)
	case w.Op == sandbox.Chmod && j.finishesNewFile(w):
		return nil
	}
	now, err := j.status(w.path)
	if err != nil {
		return err
	}
	absent := now.Kind == checkpoint.Absent
	creates := absent && (w.Op == sandbox.Create || w.Op == sandbox.ModifyOrCreate)
	opens := !absent && (w.Op == sandbox.Modify || w.Op == sandbox.ModifyOrCreate)
	switch {
	case absent && w.Op != sandbox.Create && j.isGone("."):
		return errGone
	case creates || opens:
		return j.modify(w, now)
	case !absent && w.Op == sandbox.Remove:
		return j.remove(w.Call, w.path, now, byLink)
	case !absent && w.Op == sandbox.Chmod:
		_, err = j.touch(w.Call, w.path, now, byStamp)
		return err
	}
	return sandbox.ErrFutile
}

// finishesNewFile reports whether a thread sets the mode of the file that it made with its last write, as
// tar and cp do for each. The file's span is still open then, and the file need not be read again.
func (j *Journal) finishesNewFile(w write) bool {
	s := j.open[w.path]
	if s == nil || s.promise != nil || s.rested != nil {
		return false
	}
	isNew := s.writing && s.seen.Kind == checkpoint.Absent
	justNow := j.last.Sub(s.touched) < tick/10
	return isNew && justNow && s.writer.thread == w.Thread
}

// A confined command keeps its view of a folder that the person renames, and there nothing could be saved.
var errGone = fmt.Errorf("the workspace has been moved or removed%.0w", unix.ESTALE)

// modify opens the span of a file that is created, or opened for writing.
func (j *Journal) modify(w write, now checkpoint.Status) error {
	role, exists := checkpoint.RoleOf(w.path).Role, now.Kind != checkpoint.Absent
	switch {
	case role == checkpoint.GitPacked:
		return j.repack(w.Call, w.path, nil, false)
	case exists && (role == checkpoint.GitLog || role == checkpoint.GitScratch || now.Kind != checkpoint.File):
		return nil
	}
	earlier := j.open[w.path]
	oursAlready := earlier != nil && earlier.writing
	s, err := j.touch(w.Call, w.path, now, byCopy)
	if err != nil {
		return err
	}
	s.writing = true
	if exists && s != earlier {
		// If another program has the file open already, its writes cannot be told from the agent's.
		held, _ := lease.OpenForWriting(j.disk.Real(w.path))
		s.Doubtful = held && !oursAlready
		s.shared = s.first.Links > 1 && role == checkpoint.NotGit
		j.notes.add(s)
	}
	return nil
}

// remove opens the span of a name that is about to go.
func (j *Journal) remove(call, path string, now checkpoint.Status, how saving) error {
	at, left := checkpoint.RoleOf(path), checkpoint.Version{}
	switch {
	case at.Role == checkpoint.GitPacked:
		return j.repack(call, path, nil, true)
	case at.Role == checkpoint.GitRef && now.Kind == checkpoint.File:
		packed, err := j.disk.Packed(at.Dir)
		if err != nil {
			return err
		}
		if left, err = j.ref(checkpoint.RefFile(packed[at.Name])); err != nil || left == now.Version {
			return err
		}
	}
	s, err := j.touch(call, path, now, how)
	if err == nil {
		j.promise(s, left)
	}
	return err
}

func (j *Journal) link(w write) error {
	if w.to == "" {
		return nil
	}
	now, err := j.status(w.to)
	if err != nil || now.Kind != checkpoint.Absent {
		return err
	}
	s, err := j.touch(w.Call, w.to, now, byStamp)
	if err == nil {
		s.writing = w.Path == "" // A file that had no name is still open.
	}
	return err
}

func (j *Journal) rename(w write) error {
	source, err := checkpoint.Stat(w.Path)
	if err != nil {
		return err
	}
	inside := w.path != "" && w.to != ""
	switch {
	case source.Kind == checkpoint.Absent && j.isGone("."):
		return errGone
	case w.path == w.to:
		return nil
	case w.Op == sandbox.Exchange:
		if err := j.saveTree(w.Call, w.Path, w.path, w.to); err != nil {
			return err
		}
		return j.saveTree(w.Call, w.To, w.to, w.path)
	case source.Kind == checkpoint.Absent:
		return sandbox.ErrFutile
	case !inside || j.makesRebuildable(w, source):
		return j.saveTree(w.Call, w.Path, w.path, w.to)
	case source.Kind != checkpoint.Folder:
		return j.renameFile(w, source)
	case j.movesWhole(w.to):
		return j.move(w, source)
	}
	return j.saveTree(w.Call, w.Path, w.path, w.to)
}

// makesRebuildable reports whether a rename takes something that was there before this call in among
// dependencies or build output, where the budget would give it up first.
func (j *Journal) makesRebuildable(w write, source checkpoint.Status) bool {
	from, to := w.path, w.to
	if source.Kind == checkpoint.Folder {
		from, to = from+"/.", to+"/."
	}
	justWritten := j.open[w.path] != nil || j.closes[w.path] > 0
	return !justWritten && j.Rules.Rebuildable(to) && !j.Rules.Rebuildable(from) && source.Size <= saved.MaxCopy
}

// renameFile opens the spans of both names. It saves nothing of the source, whose bytes live on under the new name.
func (j *Journal) renameFile(w write, source checkpoint.Status) error {
	now, err := j.status(w.path)
	if err != nil {
		return err
	}
	how := byStamp
	if checkpoint.RoleOf(w.to).Role != checkpoint.NotGit {
		how = byCopy // What is kept of git's files may be less than their bytes.
	}
	if err := j.remove(w.Call, w.path, now, how); err != nil {
		return err
	}
	from := j.open[w.path]
	final := from == nil || !j.held(from, source)
	if final && checkpoint.RoleOf(w.to).Role == checkpoint.NotGit && j.mayRead(w.to, source.Size, checkpoint.Written) {
		source.Version = j.readFile(source.Version, w.Path) // Whatever is done to the file next is then told apart, however soon.
	}
	to, err := j.replace(w, source)
	if to != nil && from != nil {
		to.unsaved, to.writing = from.unsaved, !final
	}
	return err
}

// replace opens the span of the name that a file is about to take, if it needs one.
func (j *Journal) replace(w write, source checkpoint.Status) (*span, error) {
	promise := source.Version
	if role := checkpoint.RoleOf(w.to).Role; role != checkpoint.NotGit && source.Kind == checkpoint.File {
		var recorded bool
		var err error
		if promise, recorded, err = j.gitPromise(w, source); err != nil || !recorded {
			return nil, err
		}
	}
	s, err := j.touchNow(w.Call, w.to, byLink)
	if err == nil {
		j.promise(s, promise)
	}
	return s, err
}

// saveTree saves what is at a real path, and all below it, as it leaves one path of the workspace or arrives at another.
func (j *Journal) saveTree(call, real, from, to string) error {
	source := checkpoint.Disk{Dir: real}
	names := []string{""}
	if top, err := checkpoint.Stat(real); err != nil {
		return err
	} else if top.Kind == checkpoint.Folder {
		err := source.Walk("", func(path string, _ checkpoint.Status) error {
			names = append(names, "/"+path)
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, base := range slices.DeleteFunc([]string{from, to}, func(path string) bool { return path == "" }) {
		for _, name := range names {
			if err := j.anyChange(call, base+name); err != nil {
				return err
			}
		}
	}
	return nil
}

// anyChange readies a path for whatever may come. It copies, since the file may live on elsewhere.
func (j *Journal) anyChange(call, path string) error {
	if checkpoint.RoleOf(path).Role == checkpoint.GitPacked {
		return j.repack(call, path, nil, false)
	}
	_, err := j.touchNow(call, path, byCopy)
	return err
}

// gap records something that is beyond undo, once for each cut.
func (j *Journal) gap(call, path, why string) {
	if key := [2]string{path, why}; !j.gaps[key] {
		j.gaps[key] = true
		j.add(&span{Record: checkpoint.Record{Path: path, Gap: why, Call: call}, state: closed})
	}
}

// move records a folder's move within the workspace as one thing, whatever the folder holds.
func (j *Journal) move(w write, source checkpoint.Status) error {
	// The paths at the target are about to mean other files, and git's paths at the source may no longer be git's.
	notGit := func(s *span) bool { return checkpoint.RoleOf(s.at).Role == checkpoint.NotGit }
	for _, s := range slices.Concat(j.openBelow(w.to), slices.DeleteFunc(j.openBelow(w.path), notGit)) {
		if s.state != opened {
			continue
		}
		if err := j.close(s); err != nil {
			return err
		}
	}
	target, err := j.disk.Stat(w.to)
	if err != nil {
		return err
	}
	record := checkpoint.Record{Path: w.to, From: w.path, Before: target.Version, After: source.Version, Call: w.Call}
	record.After.Stamp.Modified = j.last.UnixNano()
	m := &span{Record: record, touched: j.last, writer: j.writer}
	j.moves = append(j.moves, m)
	j.add(m)
	return nil
}

// movesWhole reports whether a move can be one record. It cannot if another machine, which lacks the folder, may need what it held.
func (j *Journal) movesWhole(to string) bool {
	return !j.Objects.Shared || j.Rules.Rebuildable(to+"/.")
}

func (j *Journal) openBelow(dir string) []*span {
	var spans []*span
	for path, s := range j.open {
		if sandbox.Holds(dir, path) {
			spans = append(spans, s)
		}
	}
	return inOrder(spans)
}

func (j *Journal) allOpen() []*span { return inOrder(slices.Collect(maps.Values(j.open))) }

func inOrder(spans []*span) []*span {
	slices.SortFunc(spans, func(a, b *span) int { return a.index - b.index })
	return spans
}

// confirmMoves closes the moves that have happened, and drops those that have not and are over.
func (j *Journal) confirmMoves(over func(*span) bool) {
	j.moves = slices.DeleteFunc(j.moves, func(m *span) bool {
		now, err := j.disk.Stat(m.Path)
		switch {
		case err == nil && now.Kind == checkpoint.Folder && now.Stamp.Inode == m.After.Stamp.Inode:
			m.state = closed
			j.follow(m)
		case err == nil && over(m):
			m.state = dropped
		default:
			return false
		}
		j.notes.add(m)
		return true
	})
}

// follow points the open spans in a folder that has moved at its new place.
func (j *Journal) follow(m *span) {
	for _, s := range j.openBelow(m.From) {
		delete(j.open, s.at)
		s.at = m.Path + s.at[len(m.From):]
		j.open[s.at] = s
		j.notes.add(s)
	}
}
