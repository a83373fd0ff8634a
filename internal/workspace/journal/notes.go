package journal

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/saved"
)

// notes is the file that holds the spans since the last cut. A span is appended whenever it
// changes, and its last entry counts. The file's time says when its owner was last alive.
type notes struct {
	dir    string
	since  int64
	serial int
	name   string // Names sort by age. It is empty until it is needed.

	file     *os.File
	size     int64
	changed  []*span
	obsolete []checkpoint.Version // Only entries that are about to be replaced name these kept files.
	buffer   []byte
}

func (n *notes) id() string {
	if n.name == "" {
		n.name = fmt.Sprintf("%012d-%06d-%.8s", n.since, n.serial, rand.Text())
	}
	return n.name
}

func (n *notes) add(spans ...*span) {
	for _, s := range spans {
		if !s.noted {
			s.noted, n.changed = true, append(n.changed, s)
		}
	}
}

// write appends the spans that have changed. After a failure the next try starts at the same place.
func (n *notes) write() (err error) {
	if len(n.changed) == 0 {
		return nil
	}
	if n.file == nil {
		if n.file, err = saved.Create(n.dir + "/" + n.id()); err != nil {
			return err
		}
	}
	n.buffer = n.buffer[:0]
	for _, s := range n.changed {
		n.buffer = appendEntry(n.buffer, s)
	}
	if _, err := n.file.WriteAt(n.buffer, n.size); err != nil {
		return err
	}
	for _, s := range n.changed {
		s.noted = false
	}
	n.size, n.changed = n.size+int64(len(n.buffer)), n.changed[:0]
	return nil
}

func (n *notes) markAlive() {
	if now := time.Now(); n.file != nil {
		_ = os.Chtimes(n.file.Name(), now, now) // After a failure, more is in doubt after a crash.
	}
}

func (n *notes) close() {
	if n.file != nil {
		_ = n.file.Close()
	}
	n.file = nil
}

func (n *notes) remove() {
	if n.file != nil {
		_ = os.Remove(n.file.Name()) // A recovery passes over notes that the log has.
	}
	n.close()
}

// isFull reports whether a failure is for lack of room, after which a record of what is in memory may yet fit.
func isFull(err error) bool {
	return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) || errors.Is(err, unix.EFBIG)
}

// header begins an entry, and the span's place and its record follow it.
type header struct {
	Checksum, Length uint32 // They cover all that follows these two fields.
	Index, AtLength  uint32
	Touched          int64
	State            state
	Promised         bool // The record's After is a promise, and a second record has what is there until the promise is kept.
	Writing          bool
}

const (
	headerSize = 27
	summed     = 8 // The checksum begins to count at this offset.
)

func appendEntry(b []byte, s *span) []byte {
	start, record := len(b), s.Record
	if s.promise != nil {
		record.After = *s.promise
	}
	b = append(b, make([]byte, summed)...)
	b = binary.BigEndian.AppendUint32(b, uint32(s.index))
	b = binary.BigEndian.AppendUint32(b, uint32(len(s.at)))
	b = binary.BigEndian.AppendUint64(b, uint64(s.touched.UnixNano()))
	b = append(b, byte(s.state), flag(s.promise != nil), flag(s.writing))
	b = checkpoint.AppendRecord(append(b, s.at...), record)
	if s.promise != nil {
		b = checkpoint.AppendRecord(b, checkpoint.Record{Before: s.seen.Version})
	}
	binary.BigEndian.PutUint32(b[start:], crc32.ChecksumIEEE(b[start+summed:]))
	binary.BigEndian.PutUint32(b[start+4:], uint32(len(b)-start-summed))
	return b
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// cutEntry decodes the first entry. It gives nil at the end of the notes, or where a write was torn.
func cutEntry(data []byte) (_ *span, rest []byte) {
	var h header
	if _, err := binary.Decode(data, binary.BigEndian, &h); err != nil {
		return nil, nil
	}
	end, at := summed+int64(h.Length), headerSize+int64(h.AtLength)
	if end > int64(len(data)) || at > end || crc32.ChecksumIEEE(data[summed:end]) != h.Checksum {
		return nil, nil
	}
	record, second, err := checkpoint.CutRecord(string(data[at:end]))
	if err != nil {
		return nil, nil
	}
	s := &span{Record: record, index: int(h.Index), state: h.State, at: string(data[headerSize:at]), touched: time.Unix(0, h.Touched), writing: h.Writing}
	s.first.Version, s.seen.Version = record.Before, record.Before
	s.first.Kept, s.seen.Kept = "", ""
	if h.Promised {
		until, _, _ := checkpoint.CutRecord(second) // The checksum has shown that the record is whole.
		s.promise, s.seen.Version = &record.After, until.Before
	}
	return s, data[end:]
}

// load takes up the notes of an owner who died, and gives when that owner was last alive.
func (j *Journal) load(name string) (lastAlive time.Time, err error) {
	j.notes = notes{dir: j.notes.dir, name: name}
	_, _ = fmt.Sscanf(name, "%d", &j.notes.since) // A file with another kind of name has no entries either.
	path := j.notes.dir + "/" + name
	data, err := os.ReadFile(path)
	if err != nil {
		return lastAlive, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return lastAlive, err
	}
	for s, rest := cutEntry(data); s != nil && s.index <= len(j.spans); s, rest = cutEntry(rest) {
		j.notes.size = int64(len(data) - len(rest))
		if s.index == len(j.spans) {
			j.spans = append(j.spans, s)
		}
		j.spans[s.index] = s
	}
	for _, s := range j.spans {
		if s.state == opened && s.From != "" {
			j.moves = append(j.moves, s)
		} else if s.state == opened {
			j.open[s.at] = s
		}
	}
	j.notes.file, err = os.OpenFile(path, os.O_WRONLY, 0)
	return info.ModTime(), err
}
