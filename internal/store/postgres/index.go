package postgres

import (
	"context"
	"regexp"

	"github.com/belay/belay/internal/store"
)

var dialect = store.Dialect{
	Shelf:         func(id string) string { return id },
	Hint:          func(string) string { return "" },
	Checksum:      "NULL::bigint",
	SpendingTable: "spending_by_price",
	SessionPlace:  "$6", // A trigger moves the place on.
	ApprovalPlace: "greatest($4, (SELECT max(time) FROM approvals WHERE resolved IS NULL) + interval '1 microsecond')",
	Unowned:       "NOT EXISTS (SELECT FROM heads WHERE session = id AND node IS NOT NULL)",
	InDir:         "right(dir, 24) = right($2, 24) AND dir = $2",
	HasWords: `NOT EXISTS (SELECT FROM unnest($4::text[]) word WHERE concat_ws(' ', s.id, title, dir, model) !~ word
		AND NOT EXISTS (SELECT FROM texts WHERE session = s.id AND text ~ word))`,
	Patterns: func(words []string) any {
		var patterns []string
		for _, word := range words {
			patterns = append(patterns, store.AnyCase(plainText(word), regexp.QuoteMeta))
		}
		return patterns
	},
}

// AddToTotals implements [store.Transaction].
func (b *batch) AddToTotals(id string, tokens int64, cost *float64) {
	b.Exec(`UPDATE sessions SET tokens = tokens + $2, cost = cost + $3 WHERE id = ANY(ARRAY(
		WITH RECURSIVE payers (id) AS (SELECT $1::name_t UNION SELECT (SELECT parent FROM sessions WHERE id = payers.id AND task) FROM payers WHERE id IS NOT NULL)
		SELECT id::text FROM payers))`, id, tokens, cost)
}

// Sharers lists up to two sessions whose workspace has the same last 24 characters as a path.
func (s *Store) Sharers(ctx context.Context, dir string) ([]string, error) {
	return store.Values[string](ctx, s, "SELECT id FROM sessions WHERE right(dir, 24) = right($1, 24) AND NOT task LIMIT 2", dir)
}

// Unused picks the paths that have no sharers.
func (s *Store) Unused(ctx context.Context, dirs []string) ([]string, error) {
	return store.Values[string](ctx, s, "SELECT d FROM unnest($1::text[]) d WHERE NOT EXISTS (SELECT FROM sessions WHERE right(dir, 24) = right(d, 24))", dirs)
}
