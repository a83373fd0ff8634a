package journal

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/checkpoint"
)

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
