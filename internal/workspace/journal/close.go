package journal

import (
	"bytes"
	"io"
	"time"

	"github.com/belay/belay/internal/platform/lease"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/saved"
)

const (
	// tick is how long after the agent's last write to a path the person's begins to count as theirs.
	tick = 50 * time.Millisecond

	// patience is how long a write that was let through may take to show.
	patience = 2 * time.Second

	// maxCloses bounds the copies of a file that one call keeps coming back to.
	maxCloses = 8

	// busyCloses is how many spans a tick checks, beside the edited, while writes keep coming and wait for the tick.
	busyCloses = 16
	idleCloses = 2048
)

// A span's urgency is how likely the person is to be at work on its path too.
const (
	edited = iota // The file was there, and is written in place.
	made
	unlikely
	urgencies
)

func (j *Journal) urgency(s *span) int {
	switch {
	case j.Rules.Rebuildable(s.at) || checkpoint.RoleOf(s.at).Role == checkpoint.GitObject:
		return unlikely
	case s.inPlace:
		return edited
	}
	return made
}

func (j *Journal) queue(s *span) {
	if !s.queued {
		u := j.urgency(s)
		s.queued, j.due[u] = true, append(j.due[u], s)
	}
}

// closeDue checks the first spans of a queue, closes those that are over, and returns how many it checked.
func (j *Journal) closeDue(urgency, most int) int {
	n := min(most, len(j.due[urgency]))
	for range n {
		s := j.due[urgency][0]
		j.due[urgency] = j.due[urgency][1:]
		s.queued = false
		j.closeIfOver(s)
	}
	return n
}

// tick closes the spans whose writes are over.
func (j *Journal) tick() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.timer == nil {
		return // The journal is closed.
	}
	j.confirmMoves(func(m *span) bool { return time.Since(m.touched) > patience })
	if len(j.moves) == 0 { // During a move, a path may be about to mean another file.
		left := idleCloses
		if time.Since(j.last) < tick/5 {
			left = busyCloses
		}
		j.closeDue(edited, idleCloses)
		left -= j.closeDue(made, left)
		j.closeDue(unlikely, left)
	}
	_ = j.commit() // The next write, or the cut, tries again.
	j.notes.markAlive()
	if len(j.open)+len(j.moves) > 0 {
		j.timer.Reset(tick)
	} else {
		j.timer = nil
	}
}

func (j *Journal) closeIfOver(s *span) {
	if s.state != opened {
		return
	}
	now, err := j.status(s.at)
	costly := s.writing && (now.Size > checkpoint.MaxFile || j.closes[s.at] >= maxCloses)
	switch {
	case err != nil || time.Since(s.touched) < tick/2 || j.underWay(s, now):
		j.queue(s)
	case costly: // Another write would need another copy.
		s.rested = &now
	default:
		j.closes[s.at]++
		j.closeAt(s, now)
	}
}

// underWay reports whether a span's latest write may be yet to happen, or more may follow it unannounced.
func (j *Journal) underWay(s *span, now checkpoint.Status) bool {
	if s.rested != nil {
		return false
	}
	recent := time.Since(s.touched) < patience
	if s.pinned || s.contended && recent {
		return true
	}
	unseen := now == s.seen || now.Version == s.seen.Version && s.promise != nil
	if unseen && recent && !s.writer.isPast() {
		return true
	}
	return j.held(s, now)
}

// held reports whether a descriptor that the agent opened may still write to a span's file.
func (j *Journal) held(s *span, now checkpoint.Status) bool {
	if !s.writing || now.Kind != checkpoint.File {
		return false
	}
	held, known := lease.OpenForWriting(j.disk.Real(s.at))
	return held || !known
}

func (j *Journal) close(s *span) error {
	now, err := j.status(s.at)
	if err == nil {
		j.closeAt(s, now)
	}
	return err
}

// closeAt completes a span's record with what is at its path.
func (j *Journal) closeAt(s *span, now checkpoint.Status) {
	delete(j.open, s.at)
	j.notes.add(s)
	if s.rested != nil {
		now = *s.rested
	}
	isRead := s.promise != nil && !s.promise.Unread() && s.fulfilled(now)
	// The person's git may replace one of its files before that is read, so the link that a promise kept is read instead.
	isKept := s.promise != nil && s.promise.Kept != "" && s.promise.Stamp == now.Stamp && s.promise.Mode == now.Mode
	s.After = now.Version
	if isRead || isKept || s.overtaken(now) {
		s.After = *s.promise
	} else if s.promise != nil {
		j.discard(*s.promise)
	}
	s.promise = nil
	if j.unchanged(s, now) && !s.holdsAnother() {
		j.discard(s.Before)
		j.discard(s.After)
		s.state = dropped
		return
	}
	s.state = closed
	if s.shared && !j.Rules.Rebuildable(s.Path) {
		j.gap(s.Call, s.Path, "it has other hard links, and under those names it keeps the new bytes")
	}
	j.read(s)
}

// holdsAnother reports whether a span closed with a file that was renamed there unsaved.
// Only its record says where those bytes are, even if they equal what they replaced.
func (s *span) holdsAnother() bool {
	return s.unsaved && s.After.Kind == checkpoint.File && s.After.Stamp.Inode != s.first.Stamp.Inode
}

// racy is how recently a file may have changed, and change again with no change to its times.
const racy = 50 * time.Millisecond

// unchanged reports whether a span changed nothing, as when a write failed or a file was opened for writing and only read.
func (j *Journal) unchanged(s *span, now checkpoint.Status) bool {
	before, after := s.Before, s.After
	switch {
	case before.Kind == checkpoint.Large:
		return now.Version == s.first.Version && now.Changed == s.first.Changed
	case before.Kind != checkpoint.File || !before.Unread() && before.Stamp == checkpoint.Stamp{}:
		return before.Entry == after.Entry
	case after.Kind != checkpoint.File || before.Mode != after.Mode || before.Size != after.Size:
		return false
	}
	untouched := now.Changed == s.first.Changed && s.touched.Sub(time.Unix(0, now.Changed)) > racy
	if before.Stamp == after.Stamp && (untouched || !s.writing || before.Kept == "") {
		return true
	}
	return s.writing && before.Kept != "" && sameBytes(j.Objects.Folder.Kept(before.Kept), j.closedFile(s)) && !j.restamps(s)
}

// closedFile gives the real path of the file that a span closed with.
func (j *Journal) closedFile(s *span) string {
	if s.After.Kept != "" {
		return j.Objects.Folder.Kept(s.After.Kept)
	}
	return j.disk.Real(s.at)
}

func sameBytes(a, b string) bool {
	var files [2]io.Reader
	for i, path := range []string{a, b} {
		f, err := saved.Open(path)
		if err != nil {
			return false
		}
		defer f.Close()
		files[i] = f
	}
	x, y := make([]byte, 32<<10), make([]byte, 32<<10)
	for {
		n, errX := io.ReadFull(files[0], x)
		m, errY := io.ReadFull(files[1], y)
		if !bytes.Equal(x[:n], y[:m]) || errX != errY { //nolint:errorlint // the ends of files are not wrapped
			return false
		} else if errX != nil {
			return errX == io.EOF || errX == io.ErrUnexpectedEOF
		}
	}
}
