package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// Append implements [store.Log]. Events are always synced: a crash of the database
// would lose unsynced events that readers on other machines have already seen.
func (s *Store) Append(ctx context.Context, b store.Batch) error {
	var others []string
	tries := 0
	err := s.write(ctx, b.Session, func(ctx context.Context, epoch int64) error {
		tries++
		return s.append(ctx, b, epoch, &others)
	})
	if tries > 1 && errors.Is(err, store.ErrConflict) {
		err = s.unlessStored(ctx, b.Records[0])
	}
	if err != nil {
		return err
	}
	for _, r := range b.Records {
		s.Publish(b.Session, store.Notice{Update: r.Event})
	}
	s.feed.send(b.Session, others)
	return nil
}

// unlessStored returns a conflict, unless the record was stored by an earlier try whose answer was lost.
func (s *Store) unlessStored(ctx context.Context, r store.Record) error {
	const same = "SELECT time = $3 AND type = $4 AND data = $5 FROM events WHERE session = $1 AND seq = $2"
	ours, err := store.Value[bool](ctx, s, same, r.Event.Session, r.Event.Seq, r.Event.Time, r.Event.Body.Type(), r.Data)
	if err == nil && !ours {
		return store.ErrConflict
	}
	return err
}

// append takes one round trip, unless the batch needs a job or starts a fork.
func (s *Store) append(ctx context.Context, b store.Batch, epoch int64, others *[]string) error {
	q := &batch{}
	var chores []store.Chore
	var forked session.Forked
	if len(b.Records) == 0 {
		s.advance(q, b.Session, epoch, nil, nil, others)
		q.Exec("SELECT set_config('synchronous_commit', 'off', true)")
	} else {
		first, last := b.Records[0].Event, b.Records[len(b.Records)-1].Event
		after := first.Seq - 1
		forked, _ = first.Body.(session.Forked)
		if forked.From != "" {
			after = 0
		}
		s.advance(q, b.Session, epoch, &after, &last.Seq, others)
		if forked.From != "" {
			fork(q, first, forked.From)
		}
	}
	for _, r := range b.Records {
		insert(q, r, epoch)
		s.IndexEvent(q, b.Session, r.Event)
		chores = append(chores, store.ChoresOf(r.Event)...)
	}
	saveBeside(q, b)
	chores = s.wanted(chores)
	if len(chores) == 0 && forked.From == "" {
		return againIfFreed(s.pool.SendBatch(ctx, &q.Batch).Close())
	}
	return againIfFreed(pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if err := tx.SendBatch(ctx, &q.Batch).Close(); err != nil {
			return err
		}
		return s.enqueue(ctx, tx, chores)
	}))
}

// againIfFreed asks for another try of a statement that lost a race between a use of some content and its deletion.
func againIfFreed(err error) error {
	if code(err) == foreignKeyViolation {
		return errAgain
	}
	return err
}

func insert(q *batch, r store.Record, epoch int64) {
	e := r.Event
	q.Exec("INSERT INTO events VALUES ($1, $2, $3, $4, $5, $6, $7)", e.Session, e.Seq, e.Time, epoch, store.Version, e.Body.Type(), r.Data)
	store.KeepImages(q, e.Session, e)
}

// saveBeside writes what a batch has other than events.
func saveBeside(q *batch, b store.Batch) {
	if b.Snapshot != nil {
		q.Exec("INSERT INTO snapshots VALUES ($1, $2) ON CONFLICT (session) DO UPDATE SET data = $2", b.Session, b.Snapshot)
	}
	for _, key := range b.Drop {
		q.Exec("DELETE FROM drafts WHERE session = $1 AND key = $2", b.Session, []byte(key))
	}
	for _, d := range b.Save {
		q.Exec("INSERT INTO drafts VALUES ($1, $2, $3, $4) ON CONFLICT (session, key, part) DO UPDATE SET text = $4", b.Session, []byte(d.Key), d.Part, []byte(d.Text))
	}
}

// fork copies the events that a new session shares with another. Images and checkpoints are shared.
func fork(q *batch, e session.Event, from string) {
	q.Queue("SELECT FROM heads WHERE session = $1 AND seq >= $2 FOR SHARE", plainText(from), e.Seq-1).QueryRow(func(row pgx.Row) error {
		if err := row.Scan(); !errors.Is(err, pgx.ErrNoRows) {
			return err
		}
		return store.NotFound(from)
	})
	q.Exec("INSERT INTO events SELECT $1, seq, time, epoch, version, type, data FROM events WHERE session = $2 AND seq < $3", e.Session, from, e.Seq)
	q.Exec("INSERT INTO sessions SELECT $1, 'new', title, dir, model, id, false, served, $3, $3 FROM sessions WHERE id = $2", e.Session, from, e.Time)
	q.Exec("INSERT INTO blob_uses SELECT $1, hash FROM blob_uses WHERE session = $2", e.Session, from)
	q.Exec("INSERT INTO roots SELECT $1, hash FROM roots WHERE session = $2 ON CONFLICT DO NOTHING", e.Session, from)
	q.Exec("UPDATE heads SET home = (SELECT home FROM heads WHERE session = $2) WHERE session = $1", e.Session, from)
}

// Read implements [store.Log]. A page ends at a megabyte, or a thousand events.
func (s *Store) Read(ctx context.Context, id string, after int64) ([]session.Event, error) {
	return s.Page(ctx, id, after, `FROM (SELECT *, sum(octet_length(data)) OVER (ORDER BY seq) - octet_length(data) AS before
		FROM events WHERE session = $1 AND seq > $2 ORDER BY seq LIMIT 1000) e WHERE before < 1 << 20 ORDER BY seq`)
}

// Damaged implements [store.Database].
func (*Store) Damaged(id string, seq int64, what string) error {
	return fmt.Errorf("the database is damaged: event %d of session %s %s", seq, id, what)
}

// Snapshot implements [store.Log].
func (s *Store) Snapshot(ctx context.Context, id string) ([]byte, error) {
	return store.Value[[]byte](ctx, s, "SELECT data FROM snapshots WHERE session = $1", id)
}

// Advance implements [store.Marks]. If its answer is lost, the next try finds the mark moved,
// so the reader skips some events and never reads any twice.
func (s *Store) Advance(ctx context.Context, id, name string, seq int64) (was int64, err error) {
	if _, lost := s.claims.of(id); lost != nil {
		return 0, lost
	}
	return store.Value[int64](ctx, s, `INSERT INTO marks VALUES ($1, $2, $3, 0)
		ON CONFLICT (session, name) DO UPDATE SET was = marks.seq, seq = greatest(marks.seq, $3) RETURNING was`, id, name, seq)
}
