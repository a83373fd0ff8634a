package journal

import (
	"io"

	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/saved"
)

// reading is what a closed span's record becomes once the contents that were read for it are stored.
type reading struct {
	span          *span
	before, after checkpoint.Version
}

// read adds the files of a closed span to the objects, where that is worth its cost.
// If it fails they stay as they are, kept or stamped, which is enough for an undo.
func (j *Journal) read(s *span) {
	r, at := reading{s, s.Before, s.After}, checkpoint.RoleOf(s.Path)
	if !j.worthReading(s, at.Role) {
		if s.After.Unread() && at.Role == checkpoint.NotGit {
			j.stamped.add(s.After.Stamp)
		}
		return
	}
	before := j.Objects.Folder.Kept(s.Before.Kept)
	if at.Role == checkpoint.GitIndex && s.Before.Kept != "" && j.isAsClosed(s) {
		if was, is, ok := j.indexDelta(at.Dir, before, j.closedFile(s)); ok && j.isAsClosed(s) {
			j.reading = append(j.reading, reading{s, was, is})
			return
		}
	}
	if s.Before.Kept != "" {
		r.before = j.readFile(s.Before, before)
	}
	r.after = j.readFile(s.After, j.closedFile(s))
	j.reading = append(j.reading, r)
}

func (j *Journal) isAsClosed(s *span) bool {
	now, err := checkpoint.Stat(j.closedFile(s))
	return err == nil && now.HasStamp(s.After.Stamp)
}

func (j *Journal) worthReading(s *span, role checkpoint.Role) bool {
	weight := int64(checkpoint.Written)
	if s.After.Kind != checkpoint.File {
		weight = checkpoint.Removed
	}
	switch {
	case role == checkpoint.GitObject && s.Before.Kept != "":
		return j.Objects.Shared // Another node may have to put the object back.
	case s.Before.Kept == "" && !s.After.Unread(), role == checkpoint.GitObject, role == checkpoint.GitLog:
		return false
	case role != checkpoint.NotGit:
		return true
	case s.Before.Kind == checkpoint.Absent && !j.room.Fits(len(j.spans)):
		return false // Among so many files, the allowance goes to those that were there before.
	}
	return j.mayRead(s.Path, max(s.Before.Size, s.After.Size), weight)
}

func (j *Journal) mayRead(path string, size, weight int64) bool {
	return !j.Rules.Rebuildable(path) && j.room.Take(size, weight)
}

// readFile gives a version with its hash, if the file at a real path still is that version.
func (j *Journal) readFile(v checkpoint.Version, real string) checkpoint.Version {
	if !v.Unread() {
		return v
	}
	f, err := saved.Open(real)
	if err != nil {
		return v
	}
	defer f.Close()
	hash, size, err := j.Objects.AddFrom(j.ctx, io.LimitReader(f, v.Size), v.Size)
	info, statErr := f.Stat()
	unchanged := statErr == nil && info.Size() == v.Size && info.ModTime().Equal(v.Stamp.Time())
	if err == nil && size == v.Size && unchanged {
		v.Hash, v.Kept = hash, ""
	}
	return v
}

func (j *Journal) finishReading(r reading) {
	s := r.span
	if r.before.Kept == "" {
		j.discard(s.Before)
	}
	if r.after.Kept == "" {
		j.discard(s.After)
	}
	s.Before, s.After = r.before, r.after
	sameContent := s.Before.Entry == s.After.Entry && !s.Before.Unread()
	if sameContent && !s.holdsAnother() && !j.restamps(s) {
		s.state = dropped
	}
	j.notes.add(s)
}
