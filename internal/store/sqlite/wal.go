package sqlite

import (
	"context"
	"errors"
	"fmt"
	"time"
)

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
