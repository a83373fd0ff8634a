package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// Append implements [store.Log].
func (s *Store) Append(_ context.Context, b store.Batch) error {
	return s.commit(&write{
		sync: b.Sync,
		run:  func() error { return s.append(b) },
		committed: func() {
			for _, r := range b.Records {
				s.Publish(b.Session, store.Notice{Update: r.Event})
			}
		},
	})
}

func (s *Store) append(b store.Batch) error {
	shelf, err := s.shelf(b.Session)
	if err != nil {
		return err
	}
	if len(b.Records) > 0 {
		last, err := s.lastSeq(shelf)
		if err != nil {
			return err
		}
		first := b.Records[0].Event
		if forked, ok := first.Body.(session.Forked); ok && last == 0 {
			if err := s.fork(shelf, first, forked.From); err != nil {
				return err
			}
		} else if first.Seq != last+1 {
			return store.ErrConflict
		}
	}
	for _, r := range b.Records {
		if err := s.insert(shelf, r); err != nil {
			return err
		}
	}
	if b.Snapshot != nil {
		if err := s.exec("REPLACE INTO snapshots VALUES (?, ?, ?)", shelf, int64(crc32.ChecksumIEEE(b.Snapshot)), b.Snapshot); err != nil {
			return err
		}
	}
	for _, key := range b.Drop {
		if err := s.exec("DELETE FROM drafts WHERE session = ? AND key = ?", shelf, key); err != nil {
			return err
		}
	}
	for _, d := range b.Save {
		if err := s.exec("REPLACE INTO drafts VALUES (?, ?, ?, CAST(? AS BLOB))", shelf, d.Key, d.Part, d.Text); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) lastSeq(shelf string) (last int64, _ error) {
	err := s.query("SELECT coalesce(max(seq), 0) FROM events WHERE session = ?", []any{shelf}, []any{&last}, nil)
	return last, err
}

func (s *Store) insert(shelf string, r store.Record) error {
	e := r.Event
	err := s.exec("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)",
		shelf, e.Seq, e.Time.UnixMicro(), e.Body.Type(), store.Version, int64(crc32.ChecksumIEEE(r.Data)), string(r.Data))
	if err != nil {
		return err
	}
	for _, image := range store.Images(e.Body) {
		err := s.execAll([]any{image.Hash, shelf, image.Data}, "INSERT OR IGNORE INTO blobs VALUES (?1, ?3)", "INSERT OR IGNORE INTO blob_uses VALUES (?2, ?1)")
		if err != nil {
			return err
		}
	}
	if err := s.index(e); err != nil {
		return err
	}
	if err := s.spend(e); err != nil {
		return err
	}
	if err := s.addText(shelf, e); err != nil {
		return err
	}
	return s.addChores(e)
}

// pageBytes bounds the memory of a read, and how long it holds the connection.
const pageBytes = 1 << 20

// Read implements [store.Log].
func (s *Store) Read(_ context.Context, id string, after int64) ([]session.Event, error) {
	events, err := s.events("?1", "FROM events e WHERE session = "+shelfOf("?1")+" AND seq > ?2 ORDER BY seq", pageBytes, id, after)
	if err == nil && len(events) > 0 && events[0].Seq != after+1 {
		if shared, sharedErr := s.borrowed(id, after); len(shared) > 0 || sharedErr != nil {
			events, err = shared, sharedErr
		}
	}
	for i, e := range events {
		if want := after + int64(i) + 1; e.Seq != want {
			return events[:i], s.damaged(id, want, "is missing")
		}
	}
	return events, err
}

// events reads rows of the table "events e" until they pass a size. The SQL in id gives their session,
// since a row names only its shelf. If a row cannot be read, events returns the rows before it with the error.
func (s *Store) events(id, from string, size int, args ...any) ([]session.Event, error) {
	var r store.Row
	var crc uint32
	var rows []store.Row
	var damage error
	err := s.read("SELECT "+id+", e.seq, e.time, e.type, e.version, e.crc, e.data "+from, args,
		[]any{&r.Session, &r.Seq, micros{&r.Time}, &r.Type, &r.Version, &crc, &r.Data},
		func() bool {
			if crc32.ChecksumIEEE(r.Data) != crc {
				damage = s.damaged(r.Session, r.Seq, "fails its checksum")
				return false
			}
			rows = append(rows, r)
			size -= len(r.Data)
			return size > 0
		})
	events, unreadable := store.DecodeRows(rows, s.blob, s.damaged)
	return events, cmp.Or(unreadable, damage, err)
}

func (s *Store) blob(hash string) (data []byte, _ error) {
	err := s.read("SELECT data FROM blobs WHERE hash = ?", []any{hash}, []any{&data}, nil)
	return data, err
}

func (s *Store) damaged(id string, seq int64, what string) error {
	return fmt.Errorf("%s %w (event %d of session %s %s)", s.path(), errDamaged, seq, id, what)
}

// Drafts implements [store.Log].
func (s *Store) Drafts(_ context.Context, id string) (map[string]string, error) {
	var key string
	var text []byte
	joined := map[string][]byte{}
	err := s.read("SELECT key, text FROM drafts WHERE session = "+shelfOf("?1")+" ORDER BY key, part", []any{id}, []any{&key, &text}, func() bool {
		joined[key] = append(joined[key], text...)
		return true
	})
	drafts := make(map[string]string, len(joined))
	for key, text := range joined {
		drafts[key] = string(text)
	}
	return drafts, err
}

// Snapshot implements [store.Log].
func (s *Store) Snapshot(_ context.Context, id string) (data []byte, err error) {
	var crc uint32
	err = s.read("SELECT crc, data FROM snapshots WHERE session = "+shelfOf("?1"), []any{id}, []any{&crc, &data}, nil)
	if crc != crc32.ChecksumIEEE(data) {
		data = nil
	}
	return data, err
}
