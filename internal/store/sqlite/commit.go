package sqlite

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/belay/belay/internal/store"
)

// write is one caller's share of a transaction.
type write struct {
	sync      bool
	run       func(*tx) error // If run fails with store.ErrConflict, it has written nothing.
	committed func()          // If committed is set, it is called in the order of the commits.

	done bool // Store.mu guards done and err.
	err  error
}

// writes is the queue of writes that wait for the connection.
type writes struct {
	mu    sync.Mutex
	queue []*write
}

// commit is group commit without a goroutine: whoever gets the connection
// commits every write that has queued, so a lone writer pays nothing for it.
func (s *Store) commit(w *write) error {
	s.writes.mu.Lock()
	s.writes.queue = append(s.writes.queue, w)
	s.writes.mu.Unlock()

	s.mu.Lock()
	defer s.mu.Unlock()
	if !w.done {
		s.writes.mu.Lock()
		group := s.writes.queue
		s.writes.queue = nil
		s.writes.mu.Unlock()
		s.commitGroup(group)
	}
	return s.explain(w.err)
}

// update commits statements that fail only if the database does.
func (s *Store) update(run func(*tx)) error {
	return s.commit(&write{run: func(t *tx) error {
		run(t)
		return nil
	}})
}

func (s *Store) commitGroup(group []*write) {
	synced := slices.ContainsFunc(group, func(w *write) bool { return w.sync })
	began := false
	err := s.transact(synced, func(t *tx) error {
		began = true
		for _, w := range group {
			w.err = w.run(t)
			if w.err != nil && !errors.Is(w.err, store.ErrConflict) {
				return w.err
			}
		}
		return nil
	})
	for _, w := range group {
		w.done = true
		switch {
		case err != nil && began && len(group) > 1:
			s.commitGroup([]*write{w}) // One session's failure must not fail the others.
		case err != nil:
			w.err = err
		case w.err == nil && w.committed != nil:
			w.committed()
		}
	}
}

// tx is an open transaction, and implements [store.Transaction]. It keeps its first error, and after that runs no statement,
// not even its COMMIT. SQLite rolls a transaction back by itself after some errors, such as a full disk,
// and would then commit each later statement alone.
type tx struct {
	store *Store
	err   error
}

// Exec implements [store.Transaction].
func (t *tx) Exec(query string, args ...any) {
	if t.err == nil {
		t.err = t.store.exec(query, args...)
	}
}

// execAll runs statements that take their numbered parameters from the same arguments.
func (t *tx) execAll(args []any, queries ...string) {
	for _, query := range queries {
		t.Exec(query, args...)
	}
}

func (t *tx) query(query string, args, into []any, more func() bool) {
	if t.err == nil {
		t.err = t.store.query(query, args, into, more)
	}
}

// value gives the one value that a query finds, or the zero value.
func value[T any](t *tx, query string, args ...any) (v T) {
	t.query(query, args, []any{&v}, nil)
	return v
}

// transact runs a transaction. In WAL mode, a synced transaction makes all earlier ones durable too.
func (s *Store) transact(synced bool, run func(*tx) error) error {
	if synced != s.syncing {
		pragma := "PRAGMA synchronous = NORMAL"
		if synced {
			pragma = "PRAGMA synchronous = FULL"
		}
		// This pragma acts when it is compiled, so it cannot be prepared once.
		if _, err := s.conn.ExecContext(context.Background(), pragma); err != nil {
			return err
		}
		s.syncing = synced
	}
	if err := s.exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	t := &tx{store: s}
	err := run(t)
	if err == nil {
		t.Exec("COMMIT")
	}
	err = cmp.Or(t.err, err)
	if err != nil {
		_ = s.exec("ROLLBACK") // This fails if SQLite has already rolled back.
	}
	return err
}
