package postgres

import (
	"context"
	"fmt"
	"regexp"

	"github.com/jackc/pgx/v5"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// index brings the tables that follow from events up to date with an event.
func index(q *pgx.Batch, e session.Event) {
	switch b := e.Body.(type) {
	case session.ApprovalRequested:
		queue(q, `INSERT INTO approvals VALUES ($1, $2,
			greatest($3, (SELECT max(time) FROM approvals WHERE resolved IS NULL) + interval '1 microsecond'), $4)`, b.Approval, e.Session, e.Time, e.Seq)
	case session.ApprovalResolved:
		queue(q, "UPDATE approvals SET resolved = $1 WHERE id = $2", e.Seq, b.Approval)
	}
	if sum, ok := store.Summarize(e); ok {
		queue(q, `INSERT INTO sessions AS s VALUES ($1, $7, $3, $4::text, $5, $8::text, $8::text != '', $9, $6, $6) ON CONFLICT (id) DO UPDATE SET
			status = coalesce(nullif($2, ''), s.status), title = coalesce(nullif(s.title, ''), $3), dir = coalesce(nullif($4::text, ''), s.dir),
			model = coalesce(nullif($5, ''), s.model), served = CASE $5 WHEN '' THEN s.served ELSE $9 END, updated = $6`,
			sum.ID, sum.Status, sum.Title, sum.Dir, sum.Model, sum.Updated, store.New, sum.Parent, sum.Served)
	}
	if text := store.Searchable(e); text != "" {
		queue(q, "INSERT INTO texts VALUES ($1, $2)", e.Session, text)
	}
	spend(q, e)
}

// hasWords is true of a session that matches each of the patterns in $4.
const hasWords = `NOT EXISTS (SELECT FROM unnest($4::text[]) word WHERE concat_ws(' ', s.id, title, dir, model) !~ word
	AND NOT EXISTS (SELECT FROM texts WHERE session = s.id AND text ~ word))`

// Sessions implements [store.Index].
func (s *Store) Sessions(ctx context.Context, f store.Filter) ([]store.Summary, error) {
	order := "place"
	where, args := "true", []any{f.Limit}
	switch {
	case f.ID != "":
		where, args = "id = $2", append(args, f.ID)
	case f.Unfinished:
		where = "(status = 'running' OR served = 'once') AND served != '' AND NOT EXISTS (SELECT FROM heads WHERE session = id AND node IS NOT NULL)"
	case f.TasksOf != "":
		where, args = "parent = $2 AND parent != '' AND task", append(args, f.TasksOf)
	case f.Dir != "":
		where, args = "right(dir, 24) = right($2, 24) AND dir = $2 AND NOT task", append(args, f.Dir)
	case !f.Before.IsZero():
		order = "updated"
		where, args = "updated < $2 AND NOT task AND status NOT IN ('running', 'parked')", append(args, f.Before)
	case len(f.Words) > 0:
		var patterns []string
		for _, word := range f.Words {
			patterns = append(patterns, store.AnyCase(plain([]any{word})[0].(string), regexp.QuoteMeta))
		}
		where, args = "($3 = '' OR (place, id) < ($2, $3)) AND "+hasWords, append(args, f.After.Place, f.After.ID, patterns)
	case f.After.ID != "":
		where, args = "(place, id) < ($2, $3)", append(args, f.After.Place, f.After.ID)
	}
	return list(ctx, s, func(row pgx.CollectableRow) (s store.Summary, _ error) {
		err := row.Scan(&s.ID, &s.Status, &s.Title, &s.Dir, &s.Model, &s.Parent, &s.Task, &s.Served, &s.Created, &s.Updated, &s.Place, &s.Tokens, &s.Cost)
		s.Created, s.Updated, s.Place = s.Created.UTC(), s.Updated.UTC(), s.Place.UTC()
		return s, err
	}, "SELECT id, status, title, dir, model, parent, task, served, created, updated, place, tokens, cost FROM sessions s WHERE "+where+
		" ORDER BY "+order+" DESC, id DESC LIMIT nullif($1, 0)", args...)
}

// Sharers lists up to two sessions whose workspace has the same last 24 characters as a path.
func (s *Store) Sharers(ctx context.Context, dir string) ([]string, error) {
	return list(ctx, s, pgx.RowTo[string], "SELECT id FROM sessions WHERE right(dir, 24) = right($1, 24) AND NOT task LIMIT 2", dir)
}

// Unused picks the paths that have no sharers.
func (s *Store) Unused(ctx context.Context, dirs []string) ([]string, error) {
	return list(ctx, s, pgx.RowTo[string], "SELECT d FROM unnest($1::text[]) d WHERE NOT EXISTS (SELECT FROM sessions WHERE right(dir, 24) = right(d, 24))", dirs)
}

// Pending implements [store.Index].
func (s *Store) Pending(ctx context.Context, f store.PendingFilter) ([]session.Event, error) {
	where := "$1 = ''"
	if f.Session != "" {
		where = "a.session = $1"
	}
	// An approval's place is never before its event's time, which stands in for it once its session is deleted.
	const after = "coalesce((SELECT time FROM approvals WHERE session = $3 AND requested = $4), $2)"
	return s.events(ctx, `FROM approvals a JOIN events e ON e.session = a.session AND e.seq = a.requested
		WHERE a.resolved IS NULL AND `+where+` AND (a.time, a.session, a.requested) > (`+after+`, $3, $4) ORDER BY a.time, a.session, a.requested LIMIT nullif($5, 0)`,
		f.Session, f.After.Time, f.After.Session, f.After.Seq, f.Limit)
}

// Approval implements [store.Index].
func (s *Store) Approval(ctx context.Context, id string) ([]session.Event, error) {
	events, err := s.events(ctx, "FROM approvals a JOIN events e ON e.session = a.session AND e.seq IN (a.requested, a.resolved) WHERE a.id = $1 ORDER BY e.seq", id)
	if err == nil && len(events) == 0 {
		err = fmt.Errorf("approval %s: %w", id, session.ErrNotFound)
	}
	return events, err
}
