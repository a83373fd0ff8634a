package sqlite

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/store"
)

// A batch is the bytes that one transaction of a deletion erases. The first is small, so that
// it fits on a nearly full disk. Later batches grow with the room that has been given back.
const (
	firstBatch   = 128 << 10
	largestBatch = 2 << 20
)

// Delete implements [store.Log]. One transaction makes the session gone and erases
// a first batch, so a disk that has no room for a batch leaves the session as it was.
func (s *Store) Delete(ctx context.Context, id string) error {
	if err := s.checkSizeLimit(); err != nil {
		return err
	}
	// After a checkpoint, the WAL can use the room that it already has again.
	if _, err := s.copyWAL(); err != nil {
		return err
	}
	var more bool
	err := s.commit(&write{
		sync: true,
		run: func(t *tx) error {
			t.unlist(id)
			more = t.eraseBatch(id, firstBatch)
			return nil
		},
		committed: func() { s.Publish(id, store.Notice{Seq: 0}) },
	})
	if err != nil {
		return err
	}
	if err := s.finishDelete(ctx, id, more); err != nil {
		return fmt.Errorf("session %s %w: %w", id, store.ErrNotErased, err)
	}
	return nil
}

func (s *Store) finishDelete(ctx context.Context, id string, more bool) error {
	if err := s.ForgetArguments(ctx, id, nil); err != nil {
		return err
	}
	finished, err := s.eraseRest(ctx, id, more)
	if finished {
		// A failure to erase what other deletions left is not this deletion's, and the next deletion tries again.
		_ = s.eraseLeftovers(ctx)
	}
	return err
}

// checkSizeLimit fails if this process may not write to the whole of the database file.
// A deletion would still be committed to the WAL, but its text could not be overwritten.
func (s *Store) checkSizeLimit() error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &limit); err != nil {
		return err
	}
	info, err := os.Stat(s.path())
	if err != nil {
		return err
	}
	if uint64(info.Size()) > limit.Cur {
		return fmt.Errorf("cannot write %s: %w", s.path(), diskError{"it is larger than the limit on the size of files (ulimit -f)", syscall.EFBIG})
	}
	return nil
}

// unlist makes a session gone for every reader, without touching its bulk. It leaves
// the session's shelf to be erased, and gives the ID a new shelf.
func (t *tx) unlist(id string) {
	t.execAll([]any{id, "/" + rand.Text()},
		"INSERT INTO remains VALUES ("+shelfOf("?1")+", ?1, ?1)",
		"REPLACE INTO shelves VALUES (?1, ?2)",
		"UPDATE sessions SET parent = coalesce((SELECT parent FROM sessions WHERE id = ?1), '') WHERE parent = ?1 AND parent != ''",
		"DELETE FROM sessions WHERE id = ?",
		"DELETE FROM approvals WHERE session = ?",
		"DELETE FROM chores WHERE session = ?",
		"DELETE FROM spending WHERE session = ?",
		"DELETE FROM marks WHERE session = ?")
}

// eraseRest erases batches while there are more, and empties the WAL, which holds the old pages,
// after each. It stops unfinished if a reader keeps the WAL, which would otherwise grow by all that is erased.
func (s *Store) eraseRest(ctx context.Context, eraser string, more bool) (finished bool, _ error) {
	for erased := firstBatch; ; {
		if emptied, err := s.emptyWAL(); err != nil || !emptied {
			return false, err
		}
		if !more {
			return true, nil
		}
		if err := context.Cause(ctx); err != nil {
			return false, err
		}
		size := min(max(firstBatch, erased/4), largestBatch)
		var held time.Duration
		err := s.update(func(t *tx) {
			began := time.Now()
			more = t.eraseBatch(eraser, size)
			held = time.Since(began)
		})
		if err != nil {
			return false, err
		}
		erased += size
		// Other processes poll for SQLite's lock, and would seldom find it free without a pause.
		time.Sleep(held)
	}
}

// eraseLeftovers finishes the deletions that were killed or had to stop. A deletion whose session has an owner is still at work.
func (s *Store) eraseLeftovers(ctx context.Context) error {
	erasers, err := store.Values[string](ctx, s, "SELECT DISTINCT eraser FROM remains WHERE eraser NOT NULL")
	if err != nil {
		return err
	}
	for _, eraser := range erasers {
		owned, err := s.Owned(ctx, eraser)
		if err == nil && !owned {
			_, err = s.eraseRest(ctx, eraser, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lockPatience is how long a statement waits for another process's lock.
const lockPatience = 30 * time.Second

// copyWAL copies into the database as much of the WAL as readers allow. It neither waits nor keeps
// other processes from writing. It returns how many pages have been copied, or -1 if another process is copying.
func (s *Store) copyWAL() (copied int, _ error) {
	err := s.read("PRAGMA wal_checkpoint(PASSIVE)", nil, []any{new(int), new(int), &copied}, nil)
	return copied, err
}

// emptyWAL copies the WAL into the database and cuts it to nothing. It outlasts the short
// transactions of other belays, and gives up on a reader that stays where it is, as a backup does.
func (s *Store) emptyWAL() (emptied bool, _ error) {
	const (
		pause     = 20 * time.Millisecond
		mostTries = 200
		mostStuck = 10
	)
	last, stuck := 0, 0
	for range mostTries {
		copied, err := s.copyWAL()
		if err != nil {
			return false, err
		}
		if emptied, err := s.cutWAL(); emptied || err != nil {
			return emptied, err
		}
		stuck++
		if moving := copied != last || copied < 0; moving {
			stuck = 0
		}
		if stuck == mostStuck {
			break
		}
		last = copied
		time.Sleep(pause)
	}
	return false, nil
}

// cutWAL tries once to empty the WAL. SQLite keeps all writers out while it waits for readers, so it may wait only for a moment.
func (s *Store) cutWAL() (emptied bool, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.setPatience(5 * time.Millisecond); err != nil {
		return false, s.explain(err)
	}
	var busy bool
	err := s.query("PRAGMA wal_checkpoint(TRUNCATE)", nil, []any{&busy, new(int), new(int)}, nil)
	if err := errors.Join(err, s.setPatience(lockPatience)); err != nil {
		return false, s.explain(err)
	}
	return !busy, nil
}

func (s *Store) setPatience(d time.Duration) error {
	// This pragma acts when it is compiled, so it cannot be prepared once.
	_, err := s.conn.ExecContext(context.Background(), fmt.Sprint("PRAGMA busy_timeout = ", d.Milliseconds()))
	return err
}

// A shelf is the name under which the bulk of a session is stored. At first it is
// the session's ID. Deleting a session gives its ID a new and empty shelf, which
// hides any number of rows with one write and lets the ID be used again at once.

// shelfOf is SQL for the shelf of a session. A read finds the shelf in the statement
// that uses it, so that another process cannot delete the session in between.
func shelfOf(id string) string {
	return "coalesce((SELECT shelf FROM shelves WHERE shelves.session = " + id + "), " + id + ")"
}

// shelf returns a session's shelf, which cannot change before the transaction ends.
func (t *tx) shelf(id string) string {
	return cmp.Or(value[string](t, "SELECT shelf FROM shelves WHERE session = ?", id), id)
}

// forgetShelf removes the record of a shelf that has been emptied. Its session's ID
// goes back to the shelf of its own name, if that is free and the ID has stored nothing since.
func (t *tx) forgetShelf(r remains) {
	t.execAll([]any{r.session, r.shelf}, "DELETE FROM remains WHERE shelf = ?2", `DELETE FROM shelves WHERE session = ?1
		AND NOT EXISTS (SELECT 1 FROM remains WHERE remains.shelf = ?1)
		AND NOT EXISTS (SELECT 1 FROM events WHERE session = shelves.shelf)
		AND NOT EXISTS (SELECT 1 FROM drafts WHERE session = shelves.shelf)
		AND NOT EXISTS (SELECT 1 FROM snapshots WHERE session = shelves.shelf)
		AND NOT EXISTS (SELECT 1 FROM roots WHERE session = shelves.shelf)
		AND NOT EXISTS (SELECT 1 FROM objects WHERE refs = 0 AND session = shelves.shelf)`)
}
