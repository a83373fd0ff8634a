package sqlite

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/store"
)

// The database's user_version counts the files that have been applied, in the
// order of their names. A file never changes once it has been released.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

// schema stands in for the first [schemaVersion] migrations in an empty database.
//
//go:embed schema.sql
var schema string

const schemaVersion = 10

func migrations() []string { return store.Migrations(migrationFiles) }

// create makes the home private, and the database file before SQLite can make it public.
func (s *Store) create() error {
	if _, err := os.Stat(s.path()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A shared folder such as /tmp, or a folder that is not ours, stays as it is.
	if info, err := os.Stat(s.home); err == nil && info.Mode()&fs.ModeSticky == 0 {
		_ = os.Chmod(s.home, 0o700)
	}
	return s.setUp(func() error {
		// Closing an existing database would drop this process's locks on it.
		f, err := os.OpenFile(s.path(), os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return nil
		} else if err != nil {
			return err
		}
		return f.Close()
	})
}

func (s *Store) migrate(scripts []string) error {
	var version int
	ready := func() (bool, error) {
		var journal string // A copy made by VACUUM INTO is not in WAL mode.
		err := errors.Join(s.query("PRAGMA user_version", nil, []any{&version}, nil), s.query("PRAGMA journal_mode", nil, []any{&journal}, nil))
		if err == nil && version > len(scripts) {
			err = fmt.Errorf("format %d was %w", version, store.ErrNewer)
		}
		return version == len(scripts) && journal == "wal", err
	}
	if ok, err := ready(); ok || err != nil {
		return err
	}
	return s.setUp(func() error {
		if ok, err := ready(); ok || err != nil {
			return err
		}
		// The first pragma lets a deletion give its space back, and works only on an empty database.
		if _, err := s.conn.ExecContext(context.Background(), "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL"); err != nil {
			return err
		}
		steps := scripts[version:]
		if version == 0 {
			steps = append([]string{schema}, scripts[schemaVersion:]...)
		}
		return s.transact(false, func(*tx) error {
			for _, script := range steps {
				if _, err := s.conn.ExecContext(context.Background(), script); err != nil {
					return err
				}
			}
			return s.exec(fmt.Sprint("PRAGMA user_version = ", len(scripts)))
		})
	})
}

// setUp lets one process at a time change the database's format. SQLite's own
// locks are not enough, because SQLite does not wait for them when it switches to WAL.
func (s *Store) setUp(change func() error) error {
	dir, err := os.Open(filepath.Join(s.home, locksDir))
	if err != nil {
		return err
	}
	defer unlock(dir)
	if err := flock(dir, unix.LOCK_EX); err != nil {
		return err
	}
	return change()
}
