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
	ours, err := one[bool](ctx, s, same, r.Event.Session, r.Event.Seq, r.Event.Time, r.Event.Body.Type(), r.Data)
	if err == nil && !ours {
		return store.ErrConflict
	}
	return err
}

// append takes one round trip, unless the batch needs a job or starts a fork.
func (s *Store) append(ctx context.Context, b store.Batch, epoch int64, others *[]string) error {
	q := &pgx.Batch{}
	var chores []store.Chore
	var forked session.Forked
	if len(b.Records) == 0 {
		s.advance(q, b.Session, epoch, nil, nil, others)
		queue(q, "SELECT set_config('synchronous_commit', 'off', true)")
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
		index(q, r.Event)
		chores = append(chores, store.ChoresOf(r.Event)...)
	}
	saveBeside(q, b)
	chores = s.wanted(chores)
	if len(chores) == 0 && forked.From == "" {
		return againIfFreed(s.pool.SendBatch(ctx, q).Close())
	}
	return againIfFreed(pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if err := tx.SendBatch(ctx, q).Close(); err != nil {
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

func insert(q *pgx.Batch, r store.Record, epoch int64) {
	e := r.Event
	queue(q, "INSERT INTO events VALUES ($1, $2, $3, $4, $5, $6, $7)", e.Session, e.Seq, e.Time, epoch, store.Version, e.Body.Type(), r.Data)
	for _, image := range store.Images(e.Body) {
		queue(q, "INSERT INTO blobs VALUES ($1, $2) ON CONFLICT DO NOTHING", image.Hash, image.Data)
		queue(q, "INSERT INTO blob_uses VALUES ($1, $2) ON CONFLICT DO NOTHING", e.Session, image.Hash)
	}
}

// saveBeside writes what a batch has other than events.
func saveBeside(q *pgx.Batch, b store.Batch) {
	if b.Snapshot != nil {
		queue(q, "INSERT INTO snapshots VALUES ($1, $2) ON CONFLICT (session) DO UPDATE SET data = $2", b.Session, b.Snapshot)
	}
	for _, key := range b.Drop {
		queue(q, "DELETE FROM drafts WHERE session = $1 AND key = $2", b.Session, []byte(key))
	}
	for _, d := range b.Save {
		queue(q, "INSERT INTO drafts VALUES ($1, $2, $3, $4) ON CONFLICT (session, key, part) DO UPDATE SET text = $4", b.Session, []byte(d.Key), d.Part, []byte(d.Text))
	}
}

// fork copies the events that a new session shares with another. Images and checkpoints are shared.
func fork(q *pgx.Batch, e session.Event, from string) {
	queue(q, "SELECT FROM heads WHERE session = $1 AND seq >= $2 FOR SHARE", from, e.Seq-1).QueryRow(func(row pgx.Row) error {
		if err := row.Scan(); !errors.Is(err, pgx.ErrNoRows) {
			return err
		}
		return fmt.Errorf("session %s: %w", from, session.ErrNotFound)
	})
	queue(q, "INSERT INTO events SELECT $1, seq, time, epoch, version, type, data FROM events WHERE session = $2 AND seq < $3", e.Session, from, e.Seq)
	queue(q, "INSERT INTO sessions SELECT $1, 'new', title, dir, model, id, false, served, $3, $3 FROM sessions WHERE id = $2", e.Session, from, e.Time)
	queue(q, "INSERT INTO blob_uses SELECT $1, hash FROM blob_uses WHERE session = $2", e.Session, from)
	queue(q, "INSERT INTO roots SELECT $1, hash FROM roots WHERE session = $2 ON CONFLICT DO NOTHING", e.Session, from)
	queue(q, "UPDATE heads SET home = (SELECT home FROM heads WHERE session = $2) WHERE session = $1", e.Session, from)
}

// Read implements [store.Log]. A page ends at a megabyte, or a thousand events.
func (s *Store) Read(ctx context.Context, id string, after int64) ([]session.Event, error) {
	events, err := s.events(ctx, `FROM (SELECT *, sum(octet_length(data)) OVER (ORDER BY seq) - octet_length(data) AS before
		FROM events WHERE session = $1 AND seq > $2 ORDER BY seq LIMIT 1000) e WHERE before < 1 << 20 ORDER BY seq`, id, after)
	for i, e := range events {
		if want := after + int64(i) + 1; e.Seq != want {
			return events[:i], damaged(id, want, "is missing")
		}
	}
	return events, err
}

// events reads rows of the table "events e". If a row cannot be read, events returns the rows before it with the error.
func (s *Store) events(ctx context.Context, from string, args ...any) ([]session.Event, error) {
	rows, err := list(ctx, s, pgx.RowToStructByPos[store.Row], "SELECT e.session, e.seq, e.time, e.version, e.type, e.data "+from, args...)
	if err != nil {
		return nil, err
	}
	return store.DecodeRows(rows, func(hash string) ([]byte, error) {
		return one[[]byte](ctx, s, "SELECT data FROM blobs WHERE hash = $1", hash)
	}, damaged)
}

func damaged(id string, seq int64, what string) error {
	return fmt.Errorf("the database is damaged: event %d of session %s %s", seq, id, what)
}

// Drafts implements [store.Log].
func (s *Store) Drafts(ctx context.Context, id string) (map[string]string, error) {
	rows, err := list(ctx, s, pgx.RowToStructByPos[struct{ Key, Text []byte }],
		"SELECT key, string_agg(text, '' ORDER BY part) FROM drafts WHERE session = $1 GROUP BY key", id)
	drafts := make(map[string]string, len(rows))
	for _, r := range rows {
		drafts[string(r.Key)] = string(r.Text)
	}
	return drafts, err
}

// Snapshot implements [store.Log].
func (s *Store) Snapshot(ctx context.Context, id string) ([]byte, error) {
	return one[[]byte](ctx, s, "SELECT data FROM snapshots WHERE session = $1", id)
}

// Advance implements [store.Marks]. If its answer is lost, the next try finds the mark moved,
// so the reader skips some events and never reads any twice.
func (s *Store) Advance(ctx context.Context, id, name string, seq int64) (was int64, err error) {
	if _, lost := s.claims.of(id); lost != nil {
		return 0, lost
	}
	return one[int64](ctx, s, `INSERT INTO marks VALUES ($1, $2, $3, 0)
		ON CONFLICT (session, name) DO UPDATE SET was = marks.seq, seq = greatest(marks.seq, $3) RETURNING was`, id, name, seq)
}
