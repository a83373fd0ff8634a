package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// spend indexes an event's usage. A NULL cost makes each sum that it enters NULL, as [model.Usage.Plus] does.
func spend(q *pgx.Batch, e session.Event) {
	spent, ok := store.SpendingOf(e)
	if !ok {
		return
	}
	u := spent.Usage
	queue(q, `INSERT INTO spending AS p SELECT id, $2, coalesce(nullif($3, ''), model), $4, $5, $6, $7, $8, $9 FROM sessions WHERE id = $1
		ON CONFLICT (session, time, model) DO UPDATE SET input = p.input + $4, output = p.output + $5, cache_read = p.cache_read + $6,
			cache_write = p.cache_write + $7, cost = p.cost + $8, estimated = p.estimated OR $9`,
		e.Session, spent.Time, spent.Model, u.Input, u.Output, u.CacheRead, u.CacheWrite, u.Cost, u.Estimated)
	queue(q, `UPDATE sessions SET tokens = tokens + $2, cost = cost + $3 WHERE id = ANY(ARRAY(
		WITH RECURSIVE payers (id) AS (SELECT $1::name_t UNION SELECT (SELECT parent FROM sessions WHERE id = payers.id AND task) FROM payers WHERE id IS NOT NULL)
		SELECT id::text FROM payers))`, e.Session, u.Input+u.Output+u.CacheRead+u.CacheWrite, u.Cost)
}

// Spending implements [store.Index].
func (s *Store) Spending(ctx context.Context, since time.Time) ([]store.Spending, error) {
	return list(ctx, s, func(row pgx.CollectableRow) (s store.Spending, _ error) {
		u := &s.Usage
		err := row.Scan(&s.Time, &s.Model, &s.Dir, &u.Input, &u.Output, &u.CacheRead, &u.CacheWrite, &u.Cost, &u.Estimated)
		s.Time = s.Time.UTC()
		return s, err
	}, `SELECT date_trunc('second', time) AS period, p.model, dir, sum(input)::bigint, sum(output)::bigint,
			sum(cache_read)::bigint, sum(cache_write)::bigint, sum(p.cost), bool_or(estimated)
		FROM spending p JOIN sessions ON id = session WHERE time >= $1
		GROUP BY period, p.model, p.cost IS NULL, dir ORDER BY period, p.model, p.cost IS NULL, dir`, since.Truncate(store.Period))
}
