package turn

import (
	"context"
	"errors"
	"sync"
)

// ErrSuspended, as the cause of a context's end, parks a turn for the next process instead of interrupting it.
var ErrSuspended = errors.New("belay is shutting down")

// drain stops a turn's engine once [Parts.Drain] has ended and no call is running.
type drain struct {
	mu      sync.Mutex
	running int
	begun   bool
	stop    func()
}

// watch must be called for each run of the engine, with the function that stops that run.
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
	f()
	if d.begun && d.running == 0 {
		d.stop()
	}
}

// enter reports whether a call may start, as one that is already under way always may. If so, leave must follow.
func (d *drain) enter(isUnderWay bool) (ok bool) {
	d.change(func() {
		ok = isUnderWay || !d.begun
		if ok {
			d.running++
		}
	})
	return ok
}

func (d *drain) leave() { d.change(func() { d.running-- }) }

func (p Parts) draining() bool { return p.Drain != nil && p.Drain.Err() != nil }
