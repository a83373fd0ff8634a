package sqlite

import (
	"context"
	"fmt"
	"hash/crc32"
	"time"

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
		if err := s.exec("INSERT OR IGNORE INTO blobs VALUES (?, ?)", image.Hash, image.Data); err != nil {
			return err
		}
		if err := s.exec("INSERT OR IGNORE INTO blob_uses VALUES (?, ?)", shelf, image.Hash); err != nil {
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

type row struct {
	session, typ string
	seq, time    int64
	version      int
	crc          uint32
	data         []byte
}

// events reads rows of the table "events e" until they pass a size. The SQL in id gives their session,
// since a row names only its shelf. If a row cannot be read, events returns the rows before it with the error.
func (s *Store) events(id, from string, size int, args ...any) ([]session.Event, error) {
	var r row
	var rows []row
	err := s.read("SELECT "+id+", e.seq, e.time, e.type, e.version, e.crc, e.data "+from, args,
		[]any{&r.session, &r.seq, &r.time, &r.typ, &r.version, &r.crc, &r.data},
		func() bool {
			rows = append(rows, r)
			size -= len(r.data)
			return size > 0
		})
	events := make([]session.Event, 0, len(rows))
	for _, r := range rows {
		e, err := s.decode(r)
		if err != nil {
			return events, err
		}
		events = append(events, e)
	}
	return events, err
}

func (s *Store) decode(r row) (session.Event, error) {
	e := session.Event{Session: r.session, Seq: r.seq, Time: time.UnixMicro(r.time).UTC()}
	if crc32.ChecksumIEEE(r.data) != r.crc {
		return e, s.damaged(r.session, r.seq, "fails its checksum")
	}
	var err error
	if e.Body, err = store.Decode(r.typ, r.version, r.data); err != nil {
		return e, fmt.Errorf("event %d of session %s: %w", r.seq, r.session, err)
	}
	for _, image := range store.Images(e.Body) {
		if err := s.read("SELECT data FROM blobs WHERE hash = ?", []any{image.Hash}, []any{&image.Data}, nil); err != nil {
			return e, err
		}
		if store.Hash(image.Data) != image.Hash {
			return e, s.damaged(r.session, r.seq, "has lost an image")
		}
	}
	return e, nil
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
