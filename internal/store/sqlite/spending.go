package sqlite

import (
	"context"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// spend indexes an event's usage. A NULL cost makes each sum that it enters NULL, as [model.Usage.Plus] does.
func (s *Store) spend(e session.Event) error {
	spent, ok := store.SpendingOf(e)
	if !ok {
		return nil
	}
	u := spent.Usage
	err := s.exec(`INSERT INTO spending SELECT id, ?2, iif(?3 = '', model, ?3), ?4, ?5, ?6, ?7, ?8, ?9 FROM sessions WHERE id = ?1
		ON CONFLICT DO UPDATE SET input = input + ?4, output = output + ?5, cache_read = cache_read + ?6,
			cache_write = cache_write + ?7, cost = cost + ?8, estimated = estimated OR ?9`,
		e.Session, spent.Time.UnixMicro(), spent.Model, u.Input, u.Output, u.CacheRead, u.CacheWrite, u.Cost, u.Estimated)
	if err != nil {
		return err
	}
	// A recursive query would build temporary tables at every step.
	tokens := u.Input + u.Output + u.CacheRead + u.CacheWrite
	for id := e.Session; id != ""; {
		if err := s.exec("UPDATE sessions SET tokens = tokens + ?, cost = cost + ? WHERE id = ?", tokens, u.Cost, id); err != nil {
			return err
		}
		var parent string
		if err := s.query("SELECT parent FROM sessions WHERE id = ? AND task", []any{id}, []any{&parent}, nil); err != nil {
			return err
		}
		id = parent
	}
	return nil
}

// Spending implements [store.Index].
func (s *Store) Spending(_ context.Context, since time.Time) ([]store.Spending, error) {
	return collect(s, func(row *store.Spending) []any {
		u := &row.Usage
		return []any{micros{&row.Time}, &row.Model, &row.Dir, &u.Input, &u.Output, &u.CacheRead, &u.CacheWrite, &u.Cost, &u.Estimated}
	}, `SELECT time - time % 1000 AS period, p.model, dir, sum(input), sum(output), sum(cache_read), sum(cache_write), sum(p.cost), max(estimated)
		FROM spending p CROSS JOIN sessions ON id = session WHERE time >= ?
		GROUP BY period, p.model, p.cost IS NULL, dir ORDER BY period, p.model, p.cost IS NULL, dir`, since.Truncate(store.Period).UnixMicro())
}
