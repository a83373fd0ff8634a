package schedule

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/store"
)

// Local is the [Queue] of one machine. A turn starts at once in the process that is asked, and a chore is done once its turn has started.
type Local struct {
	Owner  *owner.Owner
	Chores store.Chores

	// unstored holds, by session, the chores that are only in memory: those of turns which a crash or a full disk has stopped.
	unstored sync.Map
}

// Submit implements [Queue].
func (q *Local) Submit(ctx context.Context, p owner.Prompt) error {
	return q.start(q.Owner.Begin(ctx, p))
}

// Continue implements [Queue].
func (q *Local) Continue(id string) error {
	return q.start(q.Owner.Resume(q.Owner.Roster.Life, id, nil, false))
}

// start drives a claim in the background. If that fails, the session's watchers get the error.
func (q *Local) start(cl *owner.Claim, err error) error {
	if err != nil {
		return err
	}
	go func() {
		_, err := cl.Drive(q.Owner.Roster.Life)
		if err == nil {
			return
		}
		q.Owner.Registry.Warn(fmt.Sprintf("session %s has stopped: %v", cl.ID, err))
		if isDiskFailure(err) {
			q.unstored.Store(cl.ID, store.Chore{Kind: store.Wake, Session: cl.ID, Due: time.Now().Add(busyPause)})
		}
		q.Owner.Registry.Store.Publish(cl.ID, store.Notice{Err: err})
	}()
	return nil
}

// Dispatches implements [Queue].
func (*Local) Dispatches() bool { return false }

// Wake implements [Queue].
func (q *Local) Wake(_ context.Context, id string) (time.Time, error) {
	return time.Time{}, q.Continue(id)
}

// Push implements [Queue]. A chore that has been put off is due again, and keeps its count of tries.
func (q *Local) Push(id string) error {
	if q.Owner.Roster.Driven(id) == nil {
		found, _ := q.unstored.Load(id)
		earlier, _ := found.(store.Chore)
		q.unstored.Store(id, store.Chore{Kind: store.Wake, Session: id, Tries: earlier.Tries})
	}
	return nil
}

// Work implements [Queue].
func (q *Local) Work(ctx context.Context, w store.Work) error {
	var loops sync.WaitGroup
	ctx, fail := context.WithCancel(ctx)
	defer fail()
	// An answer from another process is seen within 100 ms.
	loops.Go(func() { q.poll(ctx, 80*time.Millisecond, w, q.wakeDue) })
	loops.Go(func() { q.poll(ctx, 200*time.Millisecond, w, q.announceDue) })
	err := w.Tidy(ctx)
	if err != nil {
		fail()
	}
	for retry.Pause(ctx, sweepEvery) {
		_ = w.Tidy(ctx) // The polls report a store that cannot be read.
	}
	loops.Wait()
	return err
}

// poll repeats a pass over the chores until ctx ends, with no pause while the pass reports that more are due.
func (q *Local) poll(ctx context.Context, every time.Duration, w store.Work, pass func(context.Context, store.Work) (more bool, _ error)) {
	for pause := time.Duration(0); retry.Pause(ctx, pause); {
		switch more, err := pass(ctx, w); {
		case err != nil && ctx.Err() == nil:
			q.Owner.Registry.Warn(fmt.Sprint("the chores that are due cannot be listed or put off: ", err))
			pause = busyPause
		case more:
			pause = 0
		default:
			pause = every
		}
	}
}

func (q *Local) wakeDue(ctx context.Context, w store.Work) (more bool, _ error) {
	roster := q.Owner.Roster
	if roster.Draining.Err() != nil { // The chores are left for the next process.
		return false, nil
	}
	for id, value := range q.unstored.Range {
		chore := value.(store.Chore)
		if time.Until(chore.Due) > 0 || roster.Running() >= w.Turns {
			continue
		}
		q.unstored.Delete(id)
		chore.Due = w.Do(ctx, chore)
		chore.Tries++
		if !chore.Due.IsZero() {
			q.unstored.Store(id, chore)
		}
	}
	chores, err := q.Chores.Chores(ctx, store.Wake, time.Now(), 256)
	for _, chore := range chores {
		if err := q.do(ctx, w, chore); err != nil {
			return false, err
		}
	}
	return false, err
}

func (q *Local) announceDue(ctx context.Context, w store.Work) (more bool, _ error) {
	const atOnce = 32
	by := time.Now()
	if !w.Announces { // Another server on this home may have a webhook.
		by = by.Add(-24 * time.Hour)
	}
	chores, err := q.Chores.Chores(ctx, store.Notify, by, atOnce)
	errs := make([]error, len(chores))
	var sending sync.WaitGroup
	for i, chore := range chores {
		sending.Go(func() { errs[i] = q.do(ctx, w, chore) })
	}
	sending.Wait()
	return len(chores) == atOnce, errors.Join(append(errs, err)...)
}

// do removes a chore that gets done, and puts off one that does not. A chore that the end of ctx cuts short stays due.
func (q *Local) do(ctx context.Context, w store.Work, chore store.Chore) error {
	again := w.Do(ctx, chore)
	if !again.IsZero() && ctx.Err() != nil {
		return ctx.Err()
	}
	return q.Chores.Postpone(context.WithoutCancel(ctx), chore.ID, again)
}
