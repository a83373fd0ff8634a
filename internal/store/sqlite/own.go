package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

const locksDir = "locks"

// fileName hashes an ID, which may be ".." or differ from another only in case.
func fileName(id string) string { return store.Hash([]byte(id))[:32] }

func (s *Store) lockPath(id string) string { return filepath.Join(s.home, locksDir, fileName(id)) }

// Own takes an exclusive flock, which the kernel frees when the process dies.
func (s *Store) Own(ctx context.Context, id string) (release func(), err error) {
	path := s.lockPath(id)
	for ctx.Err() == nil {
		f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
		if err != nil {
			return nil, fmt.Errorf("lock session: %w", err)
		}
		err = flock(f, unix.LOCK_EX|unix.LOCK_NB)
		if err == nil && isAt(f, path) {
			return func() {
				_ = os.Remove(path) // An idle session should leave no file, but a file that stays does no harm.
				unlock(f)
			}, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			// If the lock can be shared, its holder is only a call to Owned.
			err = flock(f, unix.LOCK_SH|unix.LOCK_NB)
		}
		unlock(f)
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, session.ErrBusy
		} else if err != nil {
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
		time.Sleep(100 * time.Microsecond)
	}
	return nil, context.Cause(ctx)
}

// Owned implements [store.Owners] by taking a shared lock for a moment.
func (s *Store) Owned(_ context.Context, id string) (bool, error) {
	f, err := os.Open(s.lockPath(id))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer unlock(f)
	if err := flock(f, unix.LOCK_SH|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
		return false, err
	}
	return true, nil
}

// isAt reports whether f is still the file at path, and was not removed by the
// last owner between our opening and locking it.
func isAt(f *os.File, path string) bool {
	held, err1 := f.Stat()
	current, err2 := os.Stat(path)
	return err1 == nil && err2 == nil && os.SameFile(held, current)
}

func flock(f *os.File, how int) error {
	for {
		if err := unix.Flock(int(f.Fd()), how); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// unlock does not rely on Close: a child between fork and exec shares the lock.
func unlock(f *os.File) {
	_ = flock(f, unix.LOCK_UN)
	f.Close()
}
