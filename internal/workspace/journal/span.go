package journal

import (
	"errors"
	"io/fs"
	"strconv"
	"time"

	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/saved"
)

type state uint8

const (
	opened  state = iota
	closed        // The span's record is complete.
	dropped       // The span changed nothing.
)

// span is one path's record, from the first write that is announced there until the last is over.
type span struct {
	checkpoint.Record
	index int // This is the span's position among the spans, and so in the notes.
	state state
	at    string // This is the present path, which differs from Path once a folder above it has moved.

	first, seen checkpoint.Status // These were at the path when the span opened, and just before the latest write.
	touched     time.Time

	// promise is what the latest write leaves if it succeeds. Anything else that is found there is another's work.
	promise *checkpoint.Version

	writing bool // A descriptor may be open, through which more is written unannounced.
	unsaved bool // The file that is there is older than the span, and its bytes are saved nowhere.
	shared  bool // The file has other names, which a write changes too.
	inPlace bool // The file is changed in place.
	pinned  bool // Belay itself is writing there.
	queued  bool // The span is among those that are due.
	noted   bool // The span is among those that the notes have yet to write.

	// rested is how the latest write left the path, in a span that stays open only to spare another copy.
	rested *checkpoint.Status

	writer    writer // This thread made the latest write.
	contended bool   // Several writes that make or remove the name were let through at once, and may land in any order.
}

// writer is the thread that makes a write, as a [sandbox.Write] gives it.
type writer struct {
	thread   int
	returned func() bool
	past     bool // This is the last answer of returned.
}

// isPast reports whether the write has returned, but only from the call after the call that found out.
// A status of the path that was read between the two calls is then sure to show what the write did.
func (w *writer) isPast() bool {
	was := w.past
	w.past = was || w.returned != nil && w.returned()
	return was
}

// saving is how a file's bytes are kept before a write.
type saving uint8

const (
	byStamp saving = iota // The bytes stay in the workspace.
	byLink                // The bytes lose their name.
	byCopy                // The bytes change.
)

// touch gives a path's span, which it opens if need be.
func (j *Journal) touch(call, path string, now checkpoint.Status, how saving) (*span, error) {
	s := j.open[path]
	if s != nil && s.writer.thread != j.writer.thread && s.namePending(now) {
		s.contended = true
	}
	if s != nil && s.endsBefore(now, how) {
		j.closeAt(s, now)
		if err := j.commit(); err != nil {
			return nil, err
		}
		var err error
		if now, err = j.status(path); err != nil { // The file may have lost one of the journal's links.
			return nil, err
		}
		s = nil
	}
	if s == nil {
		s = &span{Record: checkpoint.Record{Path: path, Before: now.Version, Call: call}, at: path, first: now}
		s.inPlace = how == byCopy && now.Kind == checkpoint.File
		if err := j.save(s, how); err != nil {
			return nil, err
		}
		j.open[path] = s
		j.add(s)
	} else if s.promise != nil {
		j.notes.add(s)
	}
	s.seen, s.touched, s.writer = now, j.last, j.writer
	s.promise, s.rested = nil, nil
	j.queue(s)
	return s, nil
}

// touchNow is [Journal.touch] for a path whose status has yet to be read.
func (j *Journal) touchNow(call, path string, how saving) (*span, error) {
	now, err := j.status(path)
	if err != nil {
		return nil, err
	}
	return j.touch(call, path, now, how)
}

// promise says what the write that a span was just touched for will leave.
func (j *Journal) promise(s *span, v checkpoint.Version) {
	s.promise = &v
	j.notes.add(s)
}

// namePending reports whether the latest write makes or removes the name, and has yet to show. Git's locks keep its own writes apart.
func (s *span) namePending(now checkpoint.Status) bool {
	changesName := s.promise != nil || s.seen.Kind == checkpoint.Absent
	return changesName && now.Version == s.seen.Version && checkpoint.RoleOf(s.at).Role == checkpoint.NotGit
}

// endsBefore reports whether a further write needs a span of its own.
func (s *span) endsBefore(now checkpoint.Status, how saving) bool {
	stillThere := now.Kind == checkpoint.File && now.Stamp.Inode == s.first.Stamp.Inode
	removalFailed := s.promise != nil && s.Before.Kept != "" && stillThere
	// Git changes its state in single steps, and the person's git may act between any two.
	gitStep := s.promise != nil && checkpoint.RoleOf(s.at).Role != checkpoint.NotGit
	needsSaving := s.unsaved && how != byStamp
	changedAtRest := s.rested != nil && s.rested.Version != now.Version
	return needsSaving || removalFailed || gitStep || changedAtRest || s.overtaken(now)
}

// overtaken reports whether someone else has changed the path since the latest write.
func (s *span) overtaken(now checkpoint.Status) bool {
	if s.promise == nil || s.contended {
		return false
	}
	asItWas := now.Version == s.seen.Version
	return !asItWas && !s.fulfilled(now)
}

func (s *span) fulfilled(now checkpoint.Status) bool {
	if s.promise.Unread() { // More may have been written through a descriptor.
		return now.Kind == checkpoint.File && now.Stamp.Inode == s.promise.Stamp.Inode
	}
	isRef := s.promise.Stamp == checkpoint.Stamp{}
	return now.Kind == s.promise.Kind && now.Stamp == s.promise.Stamp && (!isRef || now.Hash == s.promise.Hash)
}

func (j *Journal) add(s *span) {
	s.index = len(j.spans)
	j.spans = append(j.spans, s)
	j.notes.add(s)
}

func (j *Journal) nextKept() string {
	j.kept++
	return j.id + "/" + strconv.Itoa(j.kept)
}

// save keeps the file that a span opens with.
func (j *Journal) save(s *span, how saving) (err error) {
	if !s.Before.Unread() {
		return nil
	}
	if how == byLink && j.hasOtherNames(s) {
		how = byCopy
	}
	name, folder := j.nextKept(), j.Objects.Folder
	switch how {
	case byStamp:
		s.unsaved = true
		return nil
	case byLink:
		err = folder.Link(j.disk.Real(s.at), name, s.Before.Size)
	case byCopy:
		err = folder.Copy(j.disk.Real(s.at), name)
	}
	switch {
	case err == nil:
		s.Before.Kept = name
	case errors.Is(err, fs.ErrNotExist) && j.isGone(s.at):
		s.Before = checkpoint.Version{}
	case j.permits > 0:
		s.Before.Kind = checkpoint.Large
	default:
		return err
	}
	return nil
}

// hasOtherNames reports whether a file that loses its name could still be changed under another. Package
// managers and git share their files that way and change none. A file too large to copy cannot be opened for writing.
func (j *Journal) hasOtherNames(s *span) bool {
	shared := checkpoint.RoleOf(s.at).Role != checkpoint.NotGit || j.Rules.Rebuildable(s.at)
	return s.first.Links > 1 && !shared && s.Before.Size <= saved.MaxCopy
}

func (j *Journal) isGone(path string) bool {
	now, err := j.disk.Stat(path)
	return err == nil && now.Kind == checkpoint.Absent
}

// discard marks a kept file for removal, once the notes no longer name it.
func (j *Journal) discard(v checkpoint.Version) {
	if v.Kept != "" {
		j.notes.obsolete = append(j.notes.obsolete, v)
	}
}

// commit makes all that has been done to the spans survive the death of this process.
func (j *Journal) commit() error {
	err := j.Objects.Flush(j.ctx)
	reading := j.reading
	j.reading = nil
	if err != nil {
		return err
	}
	for _, r := range reading {
		j.finishReading(r)
	}
	if err := j.notes.write(); err != nil {
		return err
	}
	for _, v := range j.notes.obsolete {
		j.Objects.Folder.Drop(v.Kept, v.Size)
	}
	j.notes.obsolete = nil
	return nil
}
