package postgres

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/store"
)

// link is what the heartbeat knows of the connection to the database.
type link struct {
	mu    sync.Mutex
	up    context.Context // This context ends when a heartbeat fails, which stops any statement that hangs.
	cut   func()
	heard time.Time // The last successful heartbeat was sent at this time.
}

func (l *link) state() (up context.Context, silent time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.up, time.Since(l.heard)
}

// confirm marks the link as up, and reports whether the link was down.
func (l *link) confirm(sent time.Time) (back bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	back = l.up == nil || l.up.Err() != nil
	if back {
		l.up, l.cut = context.WithCancel(context.Background())
	}
	l.heard = sent
	return back
}

// drop marks the link as down, and reports whether it was up.
func (l *link) drop() (was bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	was = l.up.Err() == nil
	l.cut()
	return was
}

// down reports whether the last heartbeat failed.
func (l *link) down() bool {
	up, _ := l.state()
	return up != nil && up.Err() != nil
}

// StopWaiting tells a node that must exit now not to wait for a restart of the database.
func (s *Store) StopWaiting() { s.leaving.Store(true) }

// patience is how long the database may be away before this node gives up its claims.
func (s *Store) patience() time.Duration {
	if s.leaving.Load() {
		return buryAfter
	}
	return giveUpAfter
}

// Ready fails while the database is away, or this node is not one of the cluster.
func (s *Store) Ready() error {
	if s.link.down() || s.claims.buried() {
		return store.ErrUnavailable
	}
	return nil
}

// try runs op until the database gives an answer, which is how a turn pauses. So op must be safe to repeat.
// The end of ctx stops the waiting and not op: a write that was cut short may or may not have happened.
func (s *Store) try(ctx context.Context, op func(context.Context) error) error {
	const quickTries = 4 // These tries get past a deadlock, or connections that a restart has broken.
	for tries := 1; ; tries++ {
		up, silent := s.link.state()
		err := up.Err()
		if err == nil {
			err = op(up)
		}
		if !transient(err) {
			return err
		}
		hurried := store.Hurried(ctx) && (tries >= quickTries || up.Err() != nil)
		awayTooLong := silent > s.patience() && tries >= quickTries
		if hurried || awayTooLong || s.open.Err() != nil {
			return store.ErrUnavailable // The heartbeat logs the cause.
		}
		if !retry.Pause(ctx, min(5*time.Millisecond<<min(tries, 8), 250*time.Millisecond)) {
			return context.Cause(ctx)
		}
	}
}

// errAgain has [Store.try] wait, and run its operation again.
var errAgain = errors.New("try again")

// These codes of errors are from Postgres's list and from the function advance.
const (
	foreignKeyViolation = "23503"
	fenced              = "BL001"
	conflict            = "BL002"
)

func code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// transient reports whether an error says nothing about the statement, which may succeed if it is repeated.
func transient(err error) bool {
	if c := code(err); c != "" {
		// The codes mean a broken connection, a deadlock, a shutdown, too many connections, and a primary that has become a standby.
		return strings.HasPrefix(c, "08") || strings.HasPrefix(c, "40") || strings.HasPrefix(c, "57P") || c == "53300" || c == "25006"
	}
	_, network := errors.AsType[net.Error](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	return network || connecting || pgconn.SafeToRetry(err) || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, errAgain) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.Canceled)
}

// sockets are a node's open connections. A connection whose other end has vanished, as in a failover, reports
// nothing for a quarter of an hour, and not all of River's statements have a deadline.
type sockets struct {
	open sync.Map
}

type socket struct {
	net.Conn
	among *sockets
}

func (s *socket) Close() error {
	s.among.open.Delete(s)
	return s.Conn.Close()
}

func (all *sockets) track(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		s := &socket{conn, all}
		all.open.Store(s, true)
		return s, nil
	}
}

// hangUp closes every connection, which fails whatever waits on one.
func (all *sockets) hangUp() {
	for s := range all.open.Range {
		_ = s.(*socket).Close() // Its user may have closed it first.
	}
}
