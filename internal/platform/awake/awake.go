// Package awake has timeouts that leave out the time for which this process was stopped, as by Ctrl-Z or a debugger.
//
// When such a process goes on, an ordinary timer fires before the result that came in time has been read. A command
// may also have been held up through no fault of its own, since its writes and its output wait for belay.
package awake

import (
	"context"
	"sync"
	"time"
)

const (
	// A timeout is counted off in this many slices, or more. A stop uses up only the slice in which it began.
	leastSlices  = 10
	longestSlice = time.Second

	// A slice that ends later than this is taken to have had a stop in it.
	lateAfter = 50 * time.Millisecond

	// afterStop is the least time that is left after a stop, in which to read what has arrived.
	afterStop = 250 * time.Millisecond
)

// Timer is like the [time.Timer] of [time.AfterFunc].
type Timer struct {
	f func()

	mu       sync.Mutex
	timer    *time.Timer
	active   bool
	slice    time.Duration
	left     time.Duration // This much time follows the present slice.
	sliceEnd time.Time
	extended bool // The end is put off only once, so that a machine on which all timers are late still reaches it.
}

// AfterFunc calls f in its own goroutine once this process has been awake for d.
func AfterFunc(d time.Duration, f func()) *Timer {
	t := &Timer{f: f}
	t.Reset(d)
	return t
}

// WithTimeoutCause gives a context that is cancelled with a cause once this process has been awake for d.
func WithTimeoutCause(parent context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	t := AfterFunc(d, func() { cancel(cause) })
	return ctx, func() {
		t.Stop()
		cancel(nil)
	}
}

// Reset starts the count again, even if the timer has fired or been stopped.
func (t *Timer) Reset(d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.active, t.extended = true, false
	t.left, t.slice = d, min(d/leastSlices+1, longestSlice)
	t.beginSlice()
}

// Stop reports whether it kept the timer from firing.
func (t *Timer) Stop() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	wasActive := t.active
	t.active = false
	t.timer.Stop()
	return wasActive
}

func (t *Timer) beginSlice() {
	slice := min(t.slice, t.left)
	t.left -= slice
	t.sliceEnd = time.Now().Add(slice)
	if t.timer == nil {
		t.timer = time.AfterFunc(slice, t.wake)
	} else {
		t.timer.Reset(slice)
	}
}

func (t *Timer) wake() {
	if t.endSlice(time.Now()) {
		t.f()
	}
}

// endSlice reports whether the time is up.
func (t *Timer) endSlice(now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	lateness := now.Sub(t.sliceEnd)
	if wasReset := lateness < 0; wasReset || !t.active {
		return false
	}
	if lateness > lateAfter && t.left < afterStop && !t.extended {
		t.left, t.slice, t.extended = afterStop, afterStop, true
	}
	if t.left > 0 {
		t.beginSlice()
		return false
	}
	t.active = false
	return true
}
