package journal

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/workspace/checkpoint"
)

// stamped holds the stamps of the files that the agent wrote, and that the session's records know only by a stamp.
// If the agent writes the same bytes there again, as a second install does, that needs a record too.
// Without that record, an undo would find another time on the file, and take it for a person's edit.
type stamped struct {
	file    string
	unsaved []byte
	all     map[uint64]bool // It is nil until it is first needed.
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
