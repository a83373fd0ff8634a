package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// Adoptee is a session that is to be copied from another store.
type Adoptee struct {
	store.Summary
	Log    store.Log
	Marks  map[string]int64
	Chores []store.Chore

	// More follows the log's last event. Its events get the time of the session's last update, and do not change that time.
	More []session.Body
}

// Adopt copies a session's log, whole or not at all, and has its turns run on this home.
// The caller owns it on both sides, and has put its objects and arguments.
func (s *Store) Adopt(ctx context.Context, a Adoptee) error {
	// The events before a fork's own have been indexed for its parent.
	var own, last int64
	for e, err := range store.Events(ctx, a.Log, a.ID, 0) {
		if err != nil {
			return err
		}
		switch e.Body.(type) {
		case session.Forked:
			own = e.Seq
		case session.Imported:
			own = 0 // The session that it was forked from stayed behind.
		}
		last = e.Seq
	}
	var more []session.Event
	for _, body := range a.More {
		last++
		more = append(more, session.Event{Session: a.ID, Seq: last, Time: a.Updated, Body: body})
	}
	rest := store.Batch{Session: a.ID}
	drafts, err := a.Log.Drafts(ctx, a.ID)
	if err != nil {
		return err
	}
	for key, text := range drafts {
		rest.Save = append(rest.Save, store.Draft{Key: key, Text: text})
	}
	if rest.Snapshot, err = a.Log.Snapshot(ctx, a.ID); err != nil {
		return err
	}
	return s.write(ctx, a.ID, func(ctx context.Context, epoch int64) error {
		return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
			q := &batch{}
			s.advance(q, a.ID, epoch, new(int64(0)), &last, new([]string))
			q.Exec("UPDATE heads SET home = $2 WHERE session = $1", a.ID, s.opts.Home)
			// The row has no parent yet, because the parent's totals already include this session's.
			q.Exec("INSERT INTO sessions VALUES ($1, '', $2, $3, $4, '', false, '', $5, $5)", a.ID, a.Title, a.Dir, a.Model, a.Created)
			for e, err := range store.Events(ctx, a.Log, a.ID, 0) {
				if err == nil {
					err = s.adoptEvent(q, e, e.Seq >= own)
				}
				if err == nil && q.Len() >= 256 {
					err = tx.SendBatch(ctx, &q.Batch).Close()
					q = &batch{}
				}
				if err != nil {
					return err
				}
			}
			for _, e := range more {
				if err := s.adoptEvent(q, e, false); err != nil {
					return err
				}
			}
			saveBeside(q, rest)
			for name, seq := range a.Marks {
				q.Exec("INSERT INTO marks VALUES ($1, $2, $3, 0)", a.ID, name, seq)
			}
			q.Exec("UPDATE sessions SET (status, dir, model, parent, task, served, updated, tokens, cost) = ($2, $3, $4, $5, $6, $7, $8, $9, $10) WHERE id = $1",
				a.ID, a.Status, a.Dir, a.Model, a.Parent, a.Task, a.Served, a.Updated, a.Tokens, a.Cost)
			// Sessions are adopted in any order, so they and their approvals must not take their places from that order.
			q.Exec("UPDATE sessions SET place = $2 WHERE id = $1", a.ID, a.Place)
			q.Exec("UPDATE approvals a SET time = e.time FROM events e WHERE a.session = $1 AND e.session = $1 AND e.seq = a.requested", a.ID)
			if err := tx.SendBatch(ctx, &q.Batch).Close(); err != nil {
				return err
			}
			return s.enqueue(ctx, tx, a.Chores)
		})
	})
}

func (s *Store) adoptEvent(q *batch, e session.Event, indexed bool) error {
	r, err := store.Encode(e)
	if err != nil {
		return fmt.Errorf("event %d: %w", e.Seq, err)
	}
	insert(q, r, 0)
	if indexed {
		s.IndexEvent(q, e.Session, e)
	}
	return nil
}
