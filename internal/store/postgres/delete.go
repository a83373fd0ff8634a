package postgres

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/store"
)

// Delete implements [store.Log]. The session's head goes when it is released. The transaction that
// removes the log locks only the session's own rows until its end, and what may be shared is freed after it.
func (s *Store) Delete(ctx context.Context, id string) error {
	var others []string
	err := s.write(ctx, id, func(ctx context.Context, epoch int64) error {
		b := &batch{}
		s.advance(b, id, epoch, nil, new(int64(0)), &others)
		for _, table := range []string{"events", "drafts", "snapshots", "marks", "sealed", "approvals", "spending", "texts"} {
			b.Exec("DELETE FROM "+table+" WHERE session = $1", id)
		}
		b.Exec("WITH uses AS (DELETE FROM blob_uses WHERE session = $1 RETURNING hash) INSERT INTO leftovers (session, image) SELECT $1, hash FROM uses", id)
		b.Exec(`WITH tops AS (DELETE FROM roots WHERE session = $1 RETURNING hash)
			INSERT INTO leftovers (session, object) SELECT $1, hash FROM (SELECT hash FROM tops UNION SELECT hash FROM objects WHERE session = $1) o`, id)
		// The rows of its forks come last, because their appends wait from here until the commit.
		b.Exec("UPDATE sessions SET parent = coalesce((SELECT parent FROM sessions WHERE id = $1), '') WHERE parent = $1 AND parent != ''", id)
		b.Exec("DELETE FROM sessions WHERE id = $1", id)
		b.Exec("DELETE FROM heads WHERE session = $1 AND node IS NULL", id)
		return s.pool.SendBatch(ctx, &b.Batch).Close()
	})
	if err != nil {
		return err
	}
	s.forgetKept(id, nil)
	s.Publish(id, store.Notice{Seq: 0})
	s.feed.send(id, others)
	if err := s.free(ctx, id); err != nil {
		return fmt.Errorf("session %s %w: %w", id, store.ErrNotErased, err)
	}
	// A failure to free what other deletions left is not this deletion's, and the next deletion tries again.
	_ = s.freeAbandoned(ctx)
	return nil
}

// freeSome takes some of a session's leftovers off the list, and removes those that nothing uses. Their children
// join the list and are checked after this commit, so two deletions never each leave a shared object to the other.
const freeSome = `WITH taken AS (
		DELETE FROM leftovers WHERE ctid = ANY(ARRAY(SELECT ctid FROM leftovers WHERE session = $1 LIMIT 256 FOR UPDATE SKIP LOCKED)) RETURNING image, object
	), images AS (
		DELETE FROM blobs b WHERE hash = ANY(ARRAY(SELECT image::text FROM taken)) AND NOT EXISTS (SELECT FROM blob_uses WHERE hash = b.hash)
	), gone AS (
		DELETE FROM objects o WHERE hash = ANY(ARRAY(SELECT object FROM taken))
		AND NOT EXISTS (SELECT FROM children WHERE child = o.hash) AND NOT EXISTS (SELECT FROM roots WHERE hash = o.hash) RETURNING hash
	), orphans AS (
		INSERT INTO leftovers (session, object) SELECT DISTINCT $1, child FROM children JOIN gone ON parent = hash
	) SELECT count(*) FROM taken`

// free removes the images and objects that only a deleted session needed. Its transactions
// are short, because a session that stores the same content waits for the one that removes it.
func (s *Store) free(ctx context.Context, id string) error {
	for {
		var taken int
		err := s.try(ctx, func(ctx context.Context) error {
			return againIfFreed(s.pool.QueryRow(ctx, freeSome, plain([]any{id})...).Scan(&taken))
		})
		if err != nil || taken == 0 {
			return err
		}
	}
}

// freeAbandoned finishes the deletions whose nodes died. A deletion whose session has an owner is still at work.
func (s *Store) freeAbandoned(ctx context.Context) error {
	ids, err := store.Values[string](ctx, s, `SELECT DISTINCT session FROM leftovers l
		WHERE NOT EXISTS (SELECT FROM heads WHERE session = l.session AND node IS NOT NULL)`)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := s.free(ctx, id); err != nil {
			return err
		}
	}
	return nil
}
