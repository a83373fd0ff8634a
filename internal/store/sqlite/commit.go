package sqlite

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/belay/belay/internal/store"
)

// write is one caller's share of a transaction.
type write struct {
	sync      bool
	run       func() error // If run fails with store.ErrConflict, it has written nothing.
	committed func()       // If committed is set, it is called in the order of the commits.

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

func (s *Store) commitGroup(group []*write) {
	synced := slices.ContainsFunc(group, func(w *write) bool { return w.sync })
	began := false
	err := s.transact(synced, func() error {
		began = true
		for _, w := range group {
			w.err = w.run()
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

// transaction is the state of the connection's transaction. SQLite rolls one
// back by itself after some errors, such as a full disk, and would then commit
// each later statement alone. So once a statement has failed, no other may run
// in that transaction, not even its COMMIT, whatever the caller did with the error.
type transaction struct {
	open    bool
	failure error
}

// note keeps the first error of an open transaction.
func (t *transaction) note(err error) {
	if t.open && t.failure == nil {
		t.failure = err
	}
}

// transact runs a transaction. In WAL mode, a synced transaction makes all earlier ones durable too.
func (s *Store) transact(synced bool, run func() error) error {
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
	s.tx = transaction{open: true}
	err := run()
	if err == nil {
		err = s.exec("COMMIT")
	}
	s.tx = transaction{}
	if err != nil {
		_ = s.exec("ROLLBACK") // This fails if SQLite has already rolled back.
	}
	return err
}
