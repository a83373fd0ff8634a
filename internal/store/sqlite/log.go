package sqlite

import (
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
		run:  func(t *tx) error { return t.append(b) },
		committed: func() {
			for _, r := range b.Records {
				s.Publish(b.Session, store.Notice{Update: r.Event})
			}
		},
	})
}

func (t *tx) append(b store.Batch) error {
	shelf := t.shelf(b.Session)
	if len(b.Records) > 0 {
		first, last := b.Records[0].Event, t.lastSeq(shelf)
		if forked, ok := first.Body.(session.Forked); ok && last == 0 {
			if err := t.fork(shelf, first, forked.From); err != nil {
				return err
			}
		} else if first.Seq != last+1 {
			return store.ErrConflict
		}
	}
	for _, r := range b.Records {
		e := r.Event
		t.Exec("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)",
			shelf, e.Seq, e.Time.UnixMicro(), e.Body.Type(), store.Version, int64(crc32.ChecksumIEEE(r.Data)), string(r.Data))
		store.KeepImages(t, shelf, e)
		t.store.IndexEvent(t, shelf, e)
		t.addChores(e)
	}
	if b.Snapshot != nil {
		t.Exec("REPLACE INTO snapshots VALUES (?, ?, ?)", shelf, int64(crc32.ChecksumIEEE(b.Snapshot)), b.Snapshot)
	}
	for _, key := range b.Drop {
		t.Exec("DELETE FROM drafts WHERE session = ? AND key = ?", shelf, key)
	}
	for _, d := range b.Save {
		t.Exec("REPLACE INTO drafts VALUES (?, ?, ?, CAST(? AS BLOB))", shelf, d.Key, d.Part, d.Text)
	}
	return nil
}

func (t *tx) lastSeq(shelf string) int64 {
	return value[int64](t, "SELECT coalesce(max(seq), 0) FROM events WHERE session = ?", shelf)
}

// fork makes a new session begin with the events of another, before an event of its own.
func (t *tx) fork(shelf string, e session.Event, from string) error {
	lender := t.shelf(from)
	if t.lastSeq(lender) < e.Seq-1 {
		return store.NotFound(from)
	}
	t.execAll([]any{shelf, lender, e.Seq - 1, e.Session, from, e.Time},
		`INSERT INTO sessions (id, status, title, dir, model, created, updated, parent, served, place)
			SELECT $4, 'new', title, dir, model, $6, $6, $5, served, `+sessionPlace+" FROM sessions WHERE id = $5",
		"INSERT INTO forks VALUES (?1, ?2, ?3)",
		"INSERT INTO blob_uses SELECT ?1, hash FROM blob_uses WHERE session = ?2",
		"INSERT INTO roots SELECT ?1, id FROM roots WHERE session = ?2",
		"UPDATE objects SET refs = refs + 1 WHERE id IN (SELECT id FROM roots WHERE session = ?1)")
	return nil
}

// Read implements [store.Log].
func (s *Store) Read(ctx context.Context, id string, after int64) ([]session.Event, error) {
	own := "FROM events e WHERE session = " + shelfOf("$1") + " AND seq > $2 ORDER BY seq"
	// One statement finds the events that a fork shares, so that a lender cannot be erased between finding it and reading it.
	borrowed := `FROM (WITH RECURSIVE chain (session, seq) AS (
			SELECT lender, seq FROM forks WHERE session = ` + shelfOf("$1") + ` AND seq > $2
			UNION ALL SELECT f.lender, min(f.seq, c.seq) FROM chain c JOIN forks f USING (session) WHERE f.seq > $2
		) SELECT session, seq FROM chain c
		  WHERE EXISTS (SELECT 1 FROM events WHERE session = c.session AND seq = $2 + 1) LIMIT 1) c
		CROSS JOIN events e ON e.session = c.session AND e.seq > $2 AND e.seq <= c.seq ORDER BY e.seq`
	return s.Page(ctx, id, after, own, borrowed)
}

// Damaged implements [store.Database].
func (s *Store) Damaged(id string, seq int64, what string) error {
	return fmt.Errorf("%s %w (event %d of session %s %s)", s.path(), errDamaged, seq, id, what)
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
