package owner

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/turn"
)

// Roster keeps track of this process's claims, so that they can be limited, found and waited for.
type Roster struct {
	Life     context.Context // Life ends, with [ErrClosed], when the runtime closes.
	Draining context.Context // Draining ends when [Roster.Drain] is called.
	MaxTurns int             // This many turns may run at once; 0 is no limit.

	end        context.CancelCauseFunc
	beginDrain func()
	work       context.Context // Turns stop when this ends.
	stopWork   context.CancelCauseFunc

	mu     sync.Mutex // No claim enters once someone has begun to wait for them all.
	claims sync.WaitGroup
	turns  atomic.Int64
	driven sync.Map // The keys are sessions' IDs.
}

type driven struct {
	log  *turn.OwnedLog
	stop context.CancelCauseFunc
}

// NewRoster makes an empty roster.
func NewRoster(maxTurns int) *Roster {
	r := &Roster{MaxTurns: maxTurns}
	r.Life, r.end = context.WithCancelCause(context.Background())
	r.work, r.stopWork = context.WithCancelCause(r.Life)
	r.Draining, r.beginDrain = context.WithCancel(context.Background())
	return r
}

func (r *Roster) enter() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.Life.Err() != nil:
		return context.Cause(r.Life)
	case r.Draining.Err() != nil:
		return ErrDraining
	}
	r.claims.Add(1)
	return nil
}

func (r *Roster) leave() { r.claims.Done() }

// Extend keeps [Roster.Drain] and [Roster.Close] waiting until done is called. The caller must have a claim.
func (r *Roster) Extend() (done func()) {
	r.claims.Add(1)
	return r.leave
}

func (r *Roster) addTurn() error {
	if n := r.turns.Add(1); r.MaxTurns > 0 && n > int64(r.MaxTurns) {
		return fmt.Errorf("%w: the limit is %d", ErrOverloaded, r.MaxTurns)
	}
	return nil
}

// Running counts the sessions whose turns are running.
func (r *Roster) Running() int { return int(r.turns.Load()) }

// Driven gives the log of a session whose turns this process is driving, or nil.
func (r *Roster) Driven(id string) *turn.OwnedLog {
	found, _ := r.driven.Load(id)
	d, _ := found.(driven)
	return d.log
}

// Suspend parks, for the next process, the turns of those sessions that are chosen. It gives their IDs.
func (r *Roster) Suspend(chosen func(id string) bool) (ids []string) {
	for id, d := range r.driven.Range {
		if chosen(id.(string)) {
			d.(driven).stop(turn.ErrSuspended)
			ids = append(ids, id.(string))
		}
	}
	return ids
}

// Drain starts no more turns or calls, and parks every turn for the next process once its running calls
// have finished. When ctx ends, it stops those calls. It returns when every session has been released.
func (r *Roster) Drain(ctx context.Context) {
	r.mu.Lock()
	r.beginDrain()
	r.mu.Unlock()
	defer context.AfterFunc(ctx, func() { r.stopWork(turn.ErrSuspended) })()
	r.claims.Wait()
}

// Close interrupts every turn, and returns when every session has been released.
func (r *Roster) Close() {
	r.mu.Lock()
	r.end(ErrClosed)
	r.mu.Unlock()
	r.claims.Wait()
}
