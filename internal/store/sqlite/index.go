package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// nextPlace is SQL for the [store.Summary.Place] of a session that is updated at a time.
func nextPlace(updated string) string {
	return "max(" + updated + ", (SELECT coalesce(max(place), 0) + 1 FROM sessions))"
}

// index brings the tables that follow from events up to date with an event.
func (s *Store) index(e session.Event) error {
	switch b := e.Body.(type) {
	case session.ApprovalRequested:
		return s.exec(`INSERT INTO approvals VALUES (?, ?, ?, NULL,
			max(?, (SELECT coalesce(max(time), 0) + 1 FROM approvals WHERE resolved IS NULL)))`, b.Approval, e.Session, e.Seq, e.Time.UnixMicro())
	case session.ApprovalResolved:
		return s.exec("UPDATE approvals SET resolved = ? WHERE id = ?", e.Seq, b.Approval)
	}
	sum, ok := store.Summarize(e)
	if !ok {
		return nil
	}
	return s.exec(`INSERT INTO sessions (id, status, title, dir, model, created, updated, parent, task, served, place)
		VALUES (?1, ?7, ?3, ?4, ?5, ?6, ?6, ?8, ?8 != '', ?9, `+nextPlace("?6")+`) ON CONFLICT DO UPDATE SET
		status = iif(?2 = '', status, ?2), title = iif(title = '', ?3, title),
		dir = iif(?4 = '', dir, ?4), model = iif(?5 = '', model, ?5), served = iif(?5 = '', served, ?9), updated = ?6, place = excluded.place`,
		sum.ID, sum.Status, sum.Title, sum.Dir, sum.Model, sum.Updated.UnixMicro(), store.New, sum.Parent, sum.Served)
}

// Sessions implements [store.Index].
func (s *Store) Sessions(_ context.Context, f store.Filter) ([]store.Summary, error) {
	order := "place"
	where, args := "", []any{cmp.Or(f.Limit, -1)}
	switch {
	case f.ID != "":
		where, args = "WHERE id = ?2", append(args, f.ID)
	case f.Unfinished:
		where = "INDEXED BY sessions_unfinished WHERE (status = 'running' OR served = 'once') AND served != ''"
	case f.TasksOf != "":
		where, args = "WHERE parent = ?2 AND parent != '' AND task", append(args, f.TasksOf)
	case f.Dir != "":
		where, args = "WHERE dir = ?2 AND NOT task", append(args, f.Dir)
	case !f.Before.IsZero():
		order = "updated"
		where, args = "WHERE updated < ?2 AND NOT task AND status NOT IN ('running', 'parked')", append(args, f.Before.UnixMicro())
	case len(f.Words) > 0:
		where = "WHERE (?3 = '' OR (place, id) < (?2, ?3)) AND " + hasWords()
		args = append(args, f.After.Place.UnixMicro(), f.After.ID, patterns(f.Words))
	case f.After.ID != "":
		where, args = "WHERE (place, id) < (?2, ?3)", append(args, f.After.Place.UnixMicro(), f.After.ID)
	}
	return collect(s, func(sum *store.Summary) []any {
		return []any{&sum.ID, &sum.Status, &sum.Title, &sum.Dir, &sum.Model, &sum.Parent, &sum.Task, &sum.Served,
			micros{&sum.Created}, micros{&sum.Updated}, micros{&sum.Place}, &sum.Tokens, &sum.Cost}
	}, "SELECT id, status, title, dir, model, parent, task, served, created, updated, place, tokens, cost FROM sessions "+where+
		" ORDER BY "+order+" DESC, id DESC LIMIT ?1", args...)
}

// Pending implements [store.Index].
func (s *Store) Pending(_ context.Context, f store.PendingFilter) ([]session.Event, error) {
	index, where := "approvals_by_time", "?1 = ''"
	if f.Session != "" {
		index, where = "approvals_pending", "a.session = ?1"
	}
	// An approval's place is never before its event's time, which stands in for it once its session is deleted.
	const after = "coalesce((SELECT time FROM approvals WHERE session = ?3 AND requested = ?4), ?2)"
	return s.events("a.session", `FROM approvals a INDEXED BY `+index+` CROSS JOIN events e ON e.session = `+shelfOf("a.session")+` AND e.seq = a.requested
		WHERE a.resolved IS NULL AND `+where+` AND (a.time, a.session, a.requested) > (`+after+`, ?3, ?4) ORDER BY a.time, a.session, a.requested LIMIT ?5`,
		math.MaxInt, f.Session, f.After.Time.UnixMicro(), f.After.Session, f.After.Seq, cmp.Or(f.Limit, -1))
}

// Approval implements [store.Index].
func (s *Store) Approval(_ context.Context, id string) ([]session.Event, error) {
	events, err := s.events("a.session", `FROM approvals a CROSS JOIN events e ON e.session = `+shelfOf("a.session")+` AND e.seq IN (a.requested, a.resolved)
		WHERE a.id = ? ORDER BY e.seq`, math.MaxInt, id)
	if err == nil && len(events) == 0 {
		err = fmt.Errorf("approval %s: %w", id, session.ErrNotFound)
	}
	return events, err
}
