package sqlite

import (
	"context"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

func (s *Store) addChores(e session.Event) error {
	for _, c := range store.ChoresOf(e) {
		due := c.Due.UnixMicro()
		if !c.Due.After(e.Time) {
			due = 0 // A chore that is due at once must stay due if the clock steps back.
		}
		err := s.exec("INSERT INTO chores SELECT NULL, ?, id, ?, 0, ? FROM sessions WHERE id = ? AND served NOT IN ('', 'once')", c.Kind, c.Seq, due, c.Session)
		if err != nil {
			return err
		}
	}
	return nil
}

// Chores implements [store.Chores].
func (s *Store) Chores(_ context.Context, kind string, now time.Time, limit int) ([]store.Chore, error) {
	return collect(s, func(c *store.Chore) []any { return []any{&c.ID, &c.Kind, &c.Session, &c.Seq, &c.Tries, micros{&c.Due}} },
		"SELECT id, kind, session, seq, tries, due FROM chores WHERE kind = ? AND due <= ? ORDER BY due, id LIMIT ?", kind, now.UnixMicro(), limit)
}

// Postpone implements [store.Chores].
func (s *Store) Postpone(_ context.Context, id int64, until time.Time) error {
	return s.commit(&write{run: func() error {
		if until.IsZero() {
			return s.exec("DELETE FROM chores WHERE id = ?", id)
		}
		return s.exec("UPDATE chores SET due = ?, tries = tries + 1 WHERE id = ?", until.UnixMicro(), id)
	}})
}

// Advance implements [store.Marks].
func (s *Store) Advance(_ context.Context, id, name string, seq int64) (was int64, err error) {
	err = s.commit(&write{run: func() error {
		if err := s.query("SELECT seq FROM marks WHERE session = ? AND name = ?", []any{id, name}, []any{&was}, nil); err != nil {
			return err
		}
		return s.exec("REPLACE INTO marks VALUES (?, ?, ?)", id, name, max(seq, was))
	}})
	return was, err
}
