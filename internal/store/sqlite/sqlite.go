// Package sqlite is the store for one machine: one database in WAL mode that
// any number of processes share, and a lock file for each owned session.
// It owns those files and their format, and may not decide what is appended.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/belay/belay/internal/store"
)

// Store implements [store.Store].
type Store struct {
	store.Hub
	store.Tables
	home string

	// One connection serves the process: a second would cost a millisecond of
	// start-up, and SQLite has one writer at a time in any case.
	mu         sync.Mutex
	db         *sql.DB
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	syncing    bool // Commits are being synced.

	writes writes
	poller poller
}

// Open opens the store in a home folder, creating or migrating it as needed.
func Open(home string) (*Store, error) {
	s := &Store{home: home, statements: map[string]*sql.Stmt{}}
	s.Tables = store.Tables{Dialect: dialect(), DB: s}
	if err := os.MkdirAll(filepath.Join(home, locksDir), 0o700); err != nil {
		return nil, fmt.Errorf("belay's home: %w", err)
	}
	if err := s.create(); err != nil {
		return nil, s.explain(err)
	}
	// Deleted text is overwritten, since it may be why a session was deleted.
	// The cache is small, in pages, since a log's pages are seldom read twice and the kernel has them too.
	pragmas := []string{fmt.Sprintf("busy_timeout(%d)", lockPatience.Milliseconds()), "synchronous(NORMAL)", "fullfsync(1)", "secure_delete(1)", "cache_size(128)"}
	dsn := url.URL{Scheme: "file", Path: s.path(), RawQuery: url.Values{"_pragma": pragmas}.Encode()}
	var err error
	if s.db, err = sql.Open("sqlite", dsn.String()); err != nil {
		return nil, s.explain(err)
	}
	if s.conn, err = s.db.Conn(context.Background()); err != nil {
		return nil, errors.Join(s.explain(err), s.db.Close())
	}
	if err := s.migrate(migrations()); err != nil {
		return nil, errors.Join(s.explain(err), s.Close())
	}
	return s, nil
}

// Path returns the database file of a home.
func Path(home string) string { return filepath.Join(home, "belay.db") }

func (s *Store) path() string { return Path(s.home) }

// Close closes the database. It does not release sessions.
func (s *Store) Close() error {
	s.poller.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	for _, stmt := range s.statements {
		err = errors.Join(err, stmt.Close())
	}
	clear(s.statements)
	return errors.Join(err, s.conn.Close(), s.db.Close())
}

// The four methods below need s.mu. They take no context: statements are
// short, and an interrupted statement would undo other sessions' writes too.

// prepare also turns the times among a statement's arguments into microseconds since 1970.
func (s *Store) prepare(query string, args []any) (*sql.Stmt, error) {
	for i, arg := range args {
		if at, ok := arg.(time.Time); ok {
			args[i] = at.UnixMicro()
		}
	}
	if stmt, ok := s.statements[query]; ok {
		return stmt, nil
	}
	stmt, err := s.conn.PrepareContext(context.Background(), query)
	if err == nil {
		s.statements[query] = stmt
	}
	return stmt, err
}

func (s *Store) exec(query string, args ...any) error {
	stmt, err := s.prepare(query, args)
	if err == nil {
		_, err = stmt.Exec(args...)
	}
	return err
}

// query scans each row into some values and then calls more, if it is not nil, until that returns false.
func (s *Store) query(query string, args, into []any, more func() bool) error {
	return s.withRows(query, args, func(rows *sql.Rows) error {
		for rows.Next() {
			if err := rows.Scan(into...); err != nil || more != nil && !more() {
				return err
			}
		}
		return nil
	})
}

func (s *Store) withRows(query string, args []any, read func(*sql.Rows) error) error {
	stmt, err := s.prepare(query, args)
	if err != nil {
		return err
	}
	rows, err := stmt.Query(args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	if err := read(rows); err != nil {
		return err
	}
	return rows.Err()
}

// Query implements [store.Database].
func (s *Store) Query(_ context.Context, query string, args []any, read func(store.Rows) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.explain(s.withRows(query, args, func(rows *sql.Rows) error { return read(rows) }))
}

// read is query for callers that do not hold s.mu.
func (s *Store) read(query string, args, into []any, more func() bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.explain(s.query(query, args, into, more))
}

var errDamaged = errors.New("is damaged, and was left as it is: restore it from a backup, or move it aside to start afresh")

// diskError lets callers tell a fault of the disk as they do for any other file.
type diskError struct {
	text  string
	errno syscall.Errno
}

func (e diskError) Error() string { return e.text }
func (e diskError) Unwrap() error { return e.errno }

// explain names the database and, where it can, what to do about an error.
func (s *Store) explain(err error) error {
	if err == nil || errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrMissing) {
		return err
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		switch e.Code() & 0xff {
		case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
			return fmt.Errorf("%s %w (%w)", s.path(), errDamaged, err)
		case codes.SQLITE_FULL:
			return fmt.Errorf("cannot write %s: %w", s.path(), diskError{"the disk is full", syscall.ENOSPC})
		case codes.SQLITE_IOERR:
			return fmt.Errorf("cannot use %s: %w: %w", s.path(), diskError{"the disk is full or failing", syscall.EIO}, err)
		case codes.SQLITE_CANTOPEN: // SQLite does not say why.
			return fmt.Errorf("cannot open %s or the files beside it: access is denied, too many files are open, or the disk is full: %w", s.path(), err)
		case codes.SQLITE_BUSY:
			return fmt.Errorf("%s has been locked by another program for 30 seconds", s.path())
		}
	}
	return fmt.Errorf("%s: %w", s.path(), err)
}
