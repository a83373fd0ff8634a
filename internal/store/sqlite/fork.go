package sqlite

import (
	"fmt"

	"github.com/belay/belay/session"
)

// fork makes a new session begin with the events of another, before an event of its own.
func (s *Store) fork(shelf string, e session.Event, from string) error {
	lender, err := s.shelf(from)
	if err != nil {
		return err
	}
	last, err := s.lastSeq(lender)
	if err != nil {
		return err
	}
	if last < e.Seq-1 {
		return fmt.Errorf("session %s: %w", from, session.ErrNotFound)
	}
	return s.execAll([]any{shelf, lender, e.Seq - 1, e.Session, from, e.Time.UnixMicro()},
		`INSERT INTO sessions (id, status, title, dir, model, created, updated, parent, served, place)
			SELECT ?4, 'new', title, dir, model, ?6, ?6, ?5, served, `+nextPlace("?6")+" FROM sessions WHERE id = ?5",
		"INSERT INTO forks VALUES (?1, ?2, ?3)",
		"INSERT INTO blob_uses SELECT ?1, hash FROM blob_uses WHERE session = ?2",
		"INSERT INTO roots SELECT ?1, id FROM roots WHERE session = ?2",
		"UPDATE objects SET refs = refs + 1 WHERE id IN (SELECT id FROM roots WHERE session = ?1)")
}

// borrowed reads a page of the events that a fork shares. It returns none for a session that is not a fork.
func (s *Store) borrowed(id string, after int64) ([]session.Event, error) {
	// This is one statement, so that a lender cannot be erased between finding it and reading it.
	return s.events("?1", `FROM (WITH RECURSIVE chain (session, seq) AS (
			SELECT lender, seq FROM forks WHERE session = `+shelfOf("?1")+` AND seq > ?2
			UNION ALL SELECT f.lender, min(f.seq, c.seq) FROM chain c JOIN forks f USING (session) WHERE f.seq > ?2
		) SELECT session, seq FROM chain c
		  WHERE EXISTS (SELECT 1 FROM events WHERE session = c.session AND seq = ?2 + 1) LIMIT 1) c
		CROSS JOIN events e ON e.session = c.session AND e.seq > ?2 AND e.seq <= c.seq ORDER BY e.seq`, pageBytes, id, after)
}
