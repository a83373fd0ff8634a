package turn

import (
	"context"
	"errors"
	"sync"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// ErrSuspended is a cause for a context's end that parks a turn for the next process, in place of interrupting it.
var ErrSuspended = errors.New("belay is shutting down")

// drain stops a turn's engine once [Parts.Drain] has ended and no call is running.
type drain struct {
	mu      sync.Mutex
	running int
	begun   bool
	stop    func() // the current run of the engine
}

// watch must be called for each run of the engine.
func (d *drain) watch(signal context.Context, stop func()) (unwatch func() bool) {
	if signal == nil {
		return func() bool { return true }
	}
	d.change(func() { d.stop, d.begun = stop, signal.Err() != nil })
	return context.AfterFunc(signal, func() { d.change(func() { d.begun = true }) })
}

func (d *drain) change(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if f(); d.begun && d.running == 0 {
		d.stop()
	}
}

// enter reports whether a call may start. If so, leave must follow.
func (d *drain) enter() (ok bool) {
	d.change(func() {
		if ok = !d.begun; ok {
			d.running++
		}
	})
	return ok
}

func (d *drain) leave() { d.change(func() { d.running-- }) }

func (t *turn) draining() bool { return t.Drain != nil && t.Drain.Err() != nil }

// suspend leaves subagents as they are, since each has suspended itself.
func (t *turn) suspend() error {
	return t.drafts.settle(func(p state.Partial) state.Command { return state.Suspend{Partial: p} })
}

// Want parks a turn that has crashed, and that cannot go on without some secrets.
func (o *Owner) Want(ctx context.Context, secrets []string) error {
	if t := o.State().Turn; !t.Open || t.Parked {
		return nil
	}
	return o.recover(ctx, func(p state.Partial) state.Command { return state.Suspend{Partial: p, Secrets: secrets} })
}

// Join calls f while nothing can be recorded or shown, with the log's end and all that has been streamed since.
func (o *Owner) Join(f func(seq int64, sofar []session.Delta)) bool {
	d := o.live.Load()
	if d == nil {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	f(o.State().Seq, d.sofar())
	return true
}
