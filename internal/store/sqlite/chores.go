package sqlite

import (
	"context"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

func (t *tx) addChores(e session.Event) {
	for _, c := range store.ChoresOf(e) {
		due := c.Due.UnixMicro()
		if !c.Due.After(e.Time) {
			due = 0 // A chore that is due at once must stay due if the clock steps back.
		}
		t.Exec("INSERT INTO chores SELECT NULL, ?, id, ?, 0, ? FROM sessions WHERE id = ? AND served NOT IN ('', 'once')", c.Kind, c.Seq, due, c.Session)
	}
}

// Chores implements [store.Chores].
func (s *Store) Chores(ctx context.Context, kind string, now time.Time, limit int) ([]store.Chore, error) {
	return store.List(ctx, s, func(c *store.Chore) []any {
		return []any{&c.ID, &c.Kind, &c.Session, &c.Seq, &c.Tries, (*store.UTC)(&c.Due)}
	},
		"SELECT id, kind, session, seq, tries, due FROM chores WHERE kind = ? AND due <= ? ORDER BY due, id LIMIT ?", kind, now, limit)
}

// Postpone implements [store.Chores].
func (s *Store) Postpone(_ context.Context, id int64, until time.Time) error {
	if until.IsZero() {
		return s.update(func(t *tx) { t.Exec("DELETE FROM chores WHERE id = ?", id) })
	}
	return s.update(func(t *tx) { t.Exec("UPDATE chores SET due = ?, tries = tries + 1 WHERE id = ?", until, id) })
}

// Advance implements [store.Marks].
func (s *Store) Advance(_ context.Context, id, name string, seq int64) (was int64, err error) {
	err = s.update(func(t *tx) {
		was = value[int64](t, "SELECT seq FROM marks WHERE session = ? AND name = ?", id, name)
		t.Exec("REPLACE INTO marks VALUES (?, ?, ?)", id, name, max(seq, was))
	})
	return was, err
}
