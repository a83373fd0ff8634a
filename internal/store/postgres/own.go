package postgres

import (
	"context"
	"errors"
	"sync"

	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// claims are the sessions that this node owns, is claiming or is releasing.
type claims struct {
	mu     sync.Mutex
	epochs map[string]int64 // A session's epoch is 0 while it is being claimed or released.
	life   context.Context  // This context ends when all the claims are lost.
	lose   context.CancelCauseFunc
}

func (c *claims) revive() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.epochs = map[string]int64{}
	c.life, c.lose = context.WithCancelCause(context.Background())
}

func (c *claims) loseAll() (n int, news bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	news = c.life.Err() == nil
	c.lose(store.ErrFenced)
	return len(c.epochs), news
}

// of returns the epoch that this node's writes to a session must carry.
func (c *claims) of(id string) (epoch int64, lost error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.epochs[id], context.Cause(c.life)
}

func (c *claims) buried() bool {
	_, lost := c.of("")
	return lost != nil
}

func (c *claims) empty() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.epochs) == 0
}

// reserve keeps the other goroutines of this node from claiming a session.
func (c *claims) reserve(id string) (life context.Context, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := context.Cause(c.life); err != nil {
		return nil, err
	}
	if _, taken := c.epochs[id]; taken {
		return nil, session.ErrBusy
	}
	c.epochs[id] = 0
	return c.life, nil
}

func (c *claims) set(id string, epoch int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.epochs[id] = epoch
}

func (c *claims) remove(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.epochs, id)
}

// claim allows for a head that names this node already, from a try whose answer was lost. The first WHERE spares a busy session's row a lock.
const claim = `INSERT INTO heads (session, node, epoch)
	SELECT $1::text, $2, nextval('epochs') WHERE NOT EXISTS (SELECT FROM heads WHERE session = $1::text AND node != $2)
	ON CONFLICT (session) DO UPDATE SET node = $2, epoch = excluded.epoch WHERE coalesce(heads.node, $2) = $2 RETURNING epoch`

// Own implements [store.Owners]. From here to the release, all that this node appends to the session is fenced.
func (s *Store) Own(ctx context.Context, id string) (release func(), _ error) {
	life, err := s.claims.reserve(id)
	if err != nil {
		return nil, err
	}
	epoch, err := store.Value[int64](ctx, s, claim, id, s.id)
	switch {
	case code(err) == foreignKeyViolation:
		s.loseClaims()
		fallthrough
	case err == nil && life.Err() != nil:
		err = store.ErrFenced
	case err == nil && epoch == 0:
		s.claims.remove(id)
		return nil, session.ErrBusy
	}
	if err != nil {
		s.release(life, id, 0) // The claim may have been granted.
		return nil, err
	}
	s.claims.set(id, epoch)
	return sync.OnceFunc(func() { s.release(life, id, epoch) }), nil
}

// Life ends when the claims that this node holds now are lost.
func (s *Store) Life() context.Context {
	s.claims.mu.Lock()
	defer s.claims.mu.Unlock()
	return s.claims.life
}

// Check returns once this node is known to be alive. After a pause, such as a SIGSTOP, that takes a heartbeat.
func (s *Store) Check(ctx context.Context) error {
	for {
		_, silent := s.link.state()
		if _, lost := s.claims.of(""); lost != nil || silent < buryAfter {
			return lost
		}
		if s.open.Err() != nil {
			return store.ErrUnavailable
		}
		if !retry.Pause(ctx, beatEvery/20) {
			return context.Cause(ctx)
		}
	}
}

// release goes on in the background if it must, since nobody else frees the claims of a node that is alive.
func (s *Store) release(life context.Context, id string, epoch int64) {
	s.claims.set(id, 0)
	done := func() bool {
		return life.Err() != nil || s.try(store.Hurry(life, true), func(ctx context.Context) error {
			b := &batch{}
			b.Exec("DELETE FROM heads WHERE session = $1 AND node = $2 AND $3 IN (0::bigint, epoch) AND seq = 0", id, s.id, epoch)
			b.Exec("UPDATE heads SET node = NULL, epoch = 0 WHERE session = $1 AND node = $2 AND $3 IN (0::bigint, epoch)", id, s.id, epoch)
			return s.pool.SendBatch(ctx, &b.Batch).Close()
		}) == nil
	}
	forget := func() {
		s.claims.remove(id)
		s.feed.poke() // A subscriber here now depends on other nodes.
	}
	if done() {
		forget()
		return
	}
	go func() {
		for retry.Pause(s.open, beatEvery/5) && !done() {
		}
		forget()
	}()
}

// Owned implements [store.Owners]. A node that has died counts until another node frees its claims.
func (s *Store) Owned(ctx context.Context, id string) (bool, error) {
	return store.Value[bool](ctx, s, "SELECT node IS NOT NULL FROM heads WHERE session = $1", id)
}

// write is [Store.try] for an operation that begins with [Store.advance].
func (s *Store) write(ctx context.Context, id string, op func(ctx context.Context, epoch int64) error) error {
	var epoch int64
	err := s.try(ctx, func(ctx context.Context) (err error) {
		for {
			if epoch, err = s.claims.of(id); err != nil {
				return err
			}
			err = op(ctx, epoch)
			// A command, such as an answer, carries the epoch of an owner on its node, who may release the session meanwhile. That loses nothing.
			if now, _ := s.claims.of(id); code(err) != fenced || now == epoch {
				return err
			}
		}
	})
	switch {
	case code(err) == fenced:
		s.loseClaims()
		return store.ErrFenced
	case code(err) == conflict:
		return store.ErrConflict
	case epoch != 0 && errors.Is(err, store.ErrUnavailable) && !store.Hurried(ctx):
		s.loseClaims() // Otherwise the owner would end its turn for a failure that is not the turn's.
		return store.ErrFenced
	case epoch != 0 && err == nil:
		return s.Check(ctx) // The owner is about to act on the write.
	}
	return err
}

// advance adds the fence to a batch, and the move of the log's end if there is one. It sets others to the nodes to notify.
func (s *Store) advance(b *batch, id string, epoch int64, after, last *int64, others *[]string) {
	b.scan(others, "SELECT advance($1, $2, $3, $4, $5)", id, after, last, s.id, epoch)
}

// fencedExec runs a statement for a session's owner.
func (s *Store) fencedExec(ctx context.Context, id, sql string, args ...any) error {
	return s.write(ctx, id, func(ctx context.Context, epoch int64) error {
		b := &batch{}
		s.advance(b, id, epoch, nil, nil, new([]string))
		b.Exec(sql, args...)
		return s.pool.SendBatch(ctx, &b.Batch).Close()
	})
}
