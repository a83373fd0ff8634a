package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"hash/crc32"
	"math"
	"time"

	"github.com/belay/belay/session"
)

// Sessions implements [Index].
func (t *Tables) Sessions(ctx context.Context, f Filter) ([]Summary, error) {
	order := "place"
	where, args := "", []any{cmp.Or(f.Limit, math.MaxInt)}
	switch {
	case f.ID != "":
		where, args = "WHERE id = $2", append(args, f.ID)
	case f.Unfinished:
		where = t.Hint("sessions_unfinished") + " WHERE (status = 'running' OR served = 'once') AND served != '' AND " + t.Unowned
	case f.TasksOf != "":
		where, args = "WHERE parent = $2 AND parent != '' AND task", append(args, f.TasksOf)
	case f.Dir != "":
		where, args = "WHERE NOT task AND "+t.InDir, append(args, f.Dir)
	case !f.Before.IsZero():
		order = "updated"
		where, args = "WHERE updated < $2 AND NOT task AND status NOT IN ('running', 'parked')", append(args, f.Before)
	case len(f.Words) > 0:
		where = "WHERE ($3 = '' OR (place, id) < ($2, $3)) AND " + t.HasWords
		args = append(args, f.After.Place, f.After.ID, t.Patterns(f.Words))
	case f.After.ID != "":
		where, args = "WHERE (place, id) < ($2, $3)", append(args, f.After.Place, f.After.ID)
	}
	return List(ctx, t.DB, func(s *Summary) []any {
		return []any{&s.ID, &s.Status, &s.Title, &s.Dir, &s.Model, &s.Parent, &s.Task, &s.Served,
			(*UTC)(&s.Created), (*UTC)(&s.Updated), (*UTC)(&s.Place), &s.Tokens, &s.Cost}
	}, "SELECT id, status, title, dir, model, parent, task, served, created, updated, place, tokens, cost FROM sessions s "+where+
		" ORDER BY "+order+" DESC, id DESC LIMIT $1", args...)
}

// Spending implements [Index].
func (t *Tables) Spending(ctx context.Context, since time.Time) ([]Spending, error) {
	return List(ctx, t.DB, func(s *Spending) []any {
		u := &s.Usage
		return []any{(*UTC)(&s.Time), &s.Model, &s.Dir, &u.Input, &u.Output, &u.CacheRead, &u.CacheWrite, &u.Cost, &u.Estimated}
	}, `SELECT time, p.model, dir, sum(input), sum(output), sum(cache_read), sum(cache_write), sum(p.cost), count(*) FILTER (WHERE estimated) > 0
		FROM spending p CROSS JOIN sessions WHERE id = session AND time >= $1
		GROUP BY time, p.model, p.cost IS NULL, dir ORDER BY time, p.model, p.cost IS NULL, dir`, since.Truncate(Period))
}

// Pending implements [Index].
func (t *Tables) Pending(ctx context.Context, f PendingFilter) ([]session.Event, error) {
	index, where := "approvals_by_time", "$1 = ''"
	if f.Session != "" {
		index, where = "approvals_pending", "a.session = $1"
	}
	// An approval's place is never before its event's time, which stands in for it once its session is deleted.
	const after = "coalesce((SELECT time FROM approvals WHERE session = $3 AND requested = $4), $2)"
	return t.events(ctx, "a.session", "FROM approvals a "+t.Hint(index)+" CROSS JOIN events e WHERE e.session = "+t.Shelf("a.session")+`
		AND e.seq = a.requested AND a.resolved IS NULL AND `+where+` AND (a.time, a.session, a.requested) > (`+after+`, $3, $4)
		ORDER BY a.time, a.session, a.requested LIMIT $5`,
		math.MaxInt, f.Session, f.After.Time, f.After.Session, f.After.Seq, cmp.Or(f.Limit, math.MaxInt))
}

// Approval implements [Index].
func (t *Tables) Approval(ctx context.Context, id string) ([]session.Event, error) {
	events, err := t.events(ctx, "a.session", "FROM approvals a CROSS JOIN events e WHERE e.session = "+t.Shelf("a.session")+
		" AND e.seq IN (a.requested, a.resolved) AND a.id = $1 ORDER BY e.seq", math.MaxInt, id)
	if err == nil && len(events) == 0 {
		err = fmt.Errorf("approval %s: %w", id, session.ErrNotFound)
	}
	return events, err
}

// pageBytes bounds the memory of a read, and how long it holds a connection.
const pageBytes = 1 << 20

// Page is [Log.Read] from the first of some sources that has the next event. A source is SQL
// that gives as "events e", in order, events of the session $1 after the seq $2.
func (t *Tables) Page(ctx context.Context, id string, after int64, sources ...string) (page []session.Event, err error) {
	for i, from := range sources {
		if found, failure := t.events(ctx, "CAST($1 AS text)", from, pageBytes, id, after); i == 0 || len(found) > 0 || failure != nil {
			page, err = found, failure
		}
		if err != nil || len(page) == 0 || page[0].Seq == after+1 {
			break
		}
	}
	for i, e := range page {
		if want := after + int64(i) + 1; e.Seq != want {
			return page[:i], t.DB.Damaged(id, want, "is missing")
		}
	}
	return page, err
}

// row is an event as a store holds it.
type row struct {
	session.Event
	typ      string
	version  int
	checksum sql.NullInt64
	data     []byte
}

// events reads rows of the table "events e" until they pass a size. The SQL in id gives their session,
// since a row names only its shelf. If a row cannot be read, events returns the rows before it with the error.
func (t *Tables) events(ctx context.Context, id, from string, size int, args ...any) ([]session.Event, error) {
	var found []row
	err := t.DB.Query(ctx, "SELECT "+id+", e.seq, e.time, e.type, e.version, "+t.Checksum+", e.data "+from, args, func(rows Rows) error {
		var r row
		into := []any{&r.Session, &r.Seq, (*UTC)(&r.Time), &r.typ, &r.version, &r.checksum, &r.data}
		found = nil
		for room := size; room > 0 && rows.Next(); room -= len(r.data) {
			if err := rows.Scan(into...); err != nil {
				return err
			}
			found = append(found, r)
		}
		return nil
	})
	events := make([]session.Event, 0, len(found))
	for _, r := range found {
		e, err := t.decode(ctx, r)
		if err != nil {
			return events, err
		}
		events = append(events, e)
	}
	return events, err
}

// decode checks a row, and gives its event with the data of its images.
func (t *Tables) decode(ctx context.Context, r row) (e session.Event, err error) {
	if r.checksum.Valid && r.checksum.Int64 != int64(crc32.ChecksumIEEE(r.data)) {
		return e, t.DB.Damaged(r.Session, r.Seq, "fails its checksum")
	}
	if r.Body, err = Decode(r.typ, r.version, r.data); err != nil {
		return e, fmt.Errorf("event %d of session %s: %w", r.Seq, r.Session, err)
	}
	for _, image := range Images(r.Body) {
		if image.Data, err = Value[[]byte](ctx, t.DB, "SELECT data FROM blobs WHERE hash = $1", image.Hash); err != nil {
			return e, err
		}
		if Hash(image.Data) != image.Hash {
			return e, t.DB.Damaged(r.Session, r.Seq, "has lost an image")
		}
	}
	return r.Event, nil
}

// Drafts implements [Log].
func (t *Tables) Drafts(ctx context.Context, id string) (map[string]string, error) {
	type part struct{ key, text []byte }
	parts, err := List(ctx, t.DB, func(p *part) []any { return []any{&p.key, &p.text} },
		"SELECT key, text FROM drafts WHERE session = "+t.Shelf("$1")+" ORDER BY key, part", id)
	joined := map[string][]byte{}
	for _, p := range parts {
		joined[string(p.key)] = append(joined[string(p.key)], p.text...)
	}
	drafts := make(map[string]string, len(joined))
	for key, text := range joined {
		drafts[key] = string(text)
	}
	return drafts, err
}
