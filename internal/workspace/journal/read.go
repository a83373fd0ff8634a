package journal

import (
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"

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

// stamped holds the stamps of the files that the agent wrote, and that the session's records know only by a stamp.
// If the agent writes the same bytes there again, as a second install does, that needs a record too.
// Without that record, an undo would find another time on the file, and take it for a person's edit.
type stamped struct {
	file    string
	unsaved []byte
	all     map[uint64]bool // all is nil until it is first needed.
}

// digest may be the same for two stamps, which costs only a record that was not needed.
func digest(s checkpoint.Stamp) uint64 { return s.Inode<<32 ^ uint64(s.Size)<<16 ^ uint64(s.Modified) }

func (k *stamped) add(s checkpoint.Stamp) {
	k.unsaved = binary.LittleEndian.AppendUint64(k.unsaved, digest(s))
	if k.all != nil {
		k.all[digest(s)] = true
	}
}

func (k *stamped) has(s checkpoint.Stamp) bool {
	if k.all == nil {
		k.all = map[uint64]bool{}
		saved, _ := os.ReadFile(k.file) // There may be none yet.
		for _, list := range [][]byte{saved, k.unsaved} {
			for item := range slices.Chunk(list[:len(list)&^7], 8) {
				k.all[binary.LittleEndian.Uint64(item)] = true
			}
		}
	}
	return k.all[digest(s)]
}

// save appends the new stamps to the file. After a failure, which it ignores, an undo may leave alone a file that it could have taken back.
func (k *stamped) save() {
	if len(k.unsaved) == 0 {
		return
	}
	_ = os.MkdirAll(filepath.Dir(k.file), 0o700)
	f, err := os.OpenFile(k.file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return
	}
	defer f.Close()
	_, _ = f.Write(k.unsaved)
	k.unsaved = nil
}

// restamps reports whether a span gives a new stamp to a file that an earlier record knows only by its old stamp.
func (j *Journal) restamps(s *span) bool {
	before, after := s.Before, s.After
	bothFiles := before.Kind == checkpoint.File && after.Kind == checkpoint.File
	return bothFiles && before.Stamp != after.Stamp && j.stamped.has(before.Stamp)
}
