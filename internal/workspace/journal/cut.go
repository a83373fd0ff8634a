package journal

import (
	"errors"
	"os"
	"slices"

	"github.com/belay/belay/internal/workspace/checkpoint"
)

// Batch is the changes from one cut to the next.
type Batch struct {
	ID    string
	Since int64 // This is the seq at the first of the two cuts.
	List  checkpoint.List
}

// Moment says how things stand at a cut.
type Moment struct {
	Seq  int64
	Busy bool // The agent's processes may be running.
	All  bool // Even the writes that are under way belong to this batch, as at a turn's end.
}

// Cut gives record the changes since the last cut, if there are any, and forgets them if it succeeds.
func (j *Journal) Cut(m Moment, record func(Batch) error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.spans) == 0 {
		j.notes.since = m.Seq
		return nil
	}
	carried, err := j.closeForCut(m)
	if err == nil {
		err = j.commit()
	}
	if err != nil && (len(j.open) > len(carried) || !isFull(err)) {
		return err
	}
	// The notes for the spans that go on are on disk before the notes that they replace are recorded.
	next := notes{dir: j.notes.dir, since: m.Seq, serial: j.notes.serial + 1}
	fresh := renumbered(carried)
	next.add(fresh...)
	if err := next.write(); err != nil {
		next.remove()
		return err
	}
	if err := j.record(record); err != nil {
		next.remove()
		return err
	}
	j.notes.remove()
	j.notes = next
	j.reset()
	j.adopt(carried, fresh)
	return nil
}

// closeForCut closes what it can. It gives the spans that go on, and new spans for the files that the agent still has open.
func (j *Journal) closeForCut(m Moment) (carried []*span, _ error) {
	j.confirmMoves(func(*span) bool { return !m.Busy })
	for _, s := range j.allOpen() {
		now, err := j.status(s.at)
		if err != nil {
			return nil, err
		}
		goesOn := s.pinned || m.Busy && j.underWay(s, now)
		if goesOn && (!m.All || j.unchanged(s.closedAt(now), now)) {
			carried = append(carried, s)
			continue
		}
		j.closeAt(s, now)
		if goesOn {
			record := checkpoint.Record{Path: s.at, Before: now.Version, Call: s.Call, Doubtful: s.Doubtful}
			carried = append(carried, &span{Record: record, at: s.at, first: now, seen: now, touched: s.touched, writing: true, unsaved: true})
		}
	}
	return slices.Concat(carried, j.moves), nil
}

// closedAt gives a copy of a span as it would be closed.
func (s span) closedAt(now checkpoint.Status) *span {
	s.After = now.Version
	return &s
}

// renumbered gives copies of spans as the first of a batch, which comes after any move of their folders.
func renumbered(spans []*span) (fresh []*span) {
	for i, s := range spans {
		c := *s
		c.index, c.noted, c.queued = i, false, false
		if c.From == "" {
			c.Path = c.at
		}
		fresh = append(fresh, &c)
	}
	return fresh
}

// adopt starts a batch with the spans that go on. They keep their identity, since a [Journal.Write] may hold a pointer to one.
func (j *Journal) adopt(carried, fresh []*span) {
	for i, s := range carried {
		*s = *fresh[i]
		j.spans = append(j.spans, s)
		if s.From == "" {
			j.open[s.at] = s
			j.queue(s)
		}
	}
}

func (j *Journal) record(record func(Batch) error) error {
	b, rebuildable := Batch{ID: j.notes.id(), Since: j.notes.since}, map[string]string{}
	for _, s := range j.spans {
		if s.state != closed {
			continue
		}
		b.List = append(b.List, s.Record)
		if s.Before.Kept != "" && j.Rules.Rebuildable(s.Path) {
			rebuildable[s.Before.Kept] = s.Path
		}
	}
	if len(b.List) == 0 {
		return nil
	}
	j.stamped.save()
	j.Objects.Folder.MarkRebuildable(b.ID, j.disk.Dir, rebuildable)
	return record(b)
}

// Close stops the journal's timer. What has not been cut is left for [Journal.Recover].
func (j *Journal) Close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.timer != nil {
		j.timer.Stop()
	}
	j.timer = nil
	j.notes.close()
	if j.kept > 0 {
		_ = os.Remove(j.Objects.Folder.Kept(j.id)) // The folder stays if it holds something.
	}
}

// Recover gives record the changes that an owner who died had not recorded. It comes before any write.
// The function recorded tells whether the log has a batch already.
func (j *Journal) Recover(recorded func(id string) bool, record func(Batch) error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	names, err := leftovers(j.notes.dir)
	done := false
	for _, name := range names {
		// Notes that follow unrecorded notes only repeat a part of those.
		if !done && !recorded(name) {
			done = true
			err = j.recoverFrom(name, record)
		}
		if err != nil {
			return err
		}
		err = os.Remove(j.notes.dir + "/" + name)
	}
	return err
}

func (j *Journal) recoverFrom(name string, record func(Batch) error) error {
	own := j.notes
	defer func() {
		j.notes.close()
		j.notes, j.moves = own, nil
		j.reset()
	}()
	lastAlive, err := j.load(name)
	if err != nil {
		return err
	}
	j.confirmMoves(func(*span) bool { return true })
	for _, s := range j.allOpen() {
		now, err := j.status(s.at)
		if err != nil {
			return err
		}
		// The person may have worked on a file for hours since. Only the time of its last change can rule that out.
		inTime := now.Changed <= lastAlive.Add(2*tick).UnixNano() && now.Changed >= s.touched.Add(-racy).UnixNano()
		s.Doubtful = s.Doubtful || s.promise == nil && !inTime
		j.closeAt(s, now)
	}
	if err := j.commit(); err != nil && !isFull(err) {
		return err
	}
	return j.record(record)
}

// Abandon removes what an owner who died had not recorded, from a workspace that has been rebuilt since.
func Abandon(journals string) error { return os.RemoveAll(journals) }

// Pending reports whether a folder of journals holds changes that the log may lack.
func Pending(journals string) bool {
	names, _ := leftovers(journals)
	return len(names) > 0
}

func leftovers(dir string) (names []string, _ error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names, err
}
