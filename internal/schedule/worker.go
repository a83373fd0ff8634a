// Package schedule decides when and where sessions run. One [Worker] does a server's chores, whether they come
// from SQLite ([Local]) or from a cluster's jobs ([Cluster]). It runs turns only through package owner, and writes no events.
package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// Queue has turns run in the background, by this process or by another.
type Queue interface {
	// Submit returns as soon as a prompt is durable.
	Submit(ctx context.Context, p owner.Prompt) error

	// Continue starts whatever a session has to do, or says why it cannot.
	Continue(id string) error

	// Dispatches reports whether the prompts and commands of the API's sessions wait in the queue for a worker.
	Dispatches() bool

	// Work hands out chores until ctx ends.
	Work(ctx context.Context, w store.Work) error

	// Wake does a session's chore. It gives the time at which the session needs to be woken again, if any.
	Wake(ctx context.Context, id string) (again time.Time, _ error)

	// Push adds a chore for a session that may have none.
	Push(id string) error
}

// Worker carries on the sessions that a server runs: those that were left unfinished, and those
// that any process gives something to do, or whose deadlines pass. It also announces their events.
type Worker struct {
	Queue Queue
	Owner *owner.Owner

	// Reap deletes the remote sandboxes of the sessions that have no owner.
	Reap func(context.Context)

	// Announce makes one try at announcing an event. It is told when the next would be, and is nil if there is no webhook.
	Announce func(ctx context.Context, e session.Event, again time.Time) error
}

const (
	busyPause  = 2 * time.Second
	shortPause = busyPause / 4
	sweepEvery = 10 * time.Minute

	// A dispatched turn that cannot be set up is failed after this many tries, since nobody else would hear of it.
	maxTries = 5
)

// backOff is the pause after a chore has failed. It doubles from half a second to half an hour.
func backOff(tries int) time.Duration { return min(shortPause<<min(tries, 12), 30*time.Minute) }

// Run works until ctx ends. Once the roster is draining, it starts no more turns.
func (w Worker) Run(ctx context.Context) error {
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	sweeping.Go(func() {
		for more := true; more; more = retry.Pause(ctx, sweepEvery) {
			w.Reap(ctx)
			if err := w.Owner.Placement.Sweep(ctx); err != nil && ctx.Err() == nil {
				w.Owner.Registry.Warn(fmt.Sprint("the workspaces of deleted sessions could not be removed: ", err))
			}
		}
	})
	return w.Queue.Work(ctx, store.Work{Turns: cmp.Or(w.Owner.Roster.MaxTurns, 1000), Announces: w.Announce != nil, Do: w.do, Tidy: w.tidy})
}

func (w Worker) do(ctx context.Context, chore store.Chore) (again time.Time) {
	if chore.Kind == store.Notify {
		return w.announce(ctx, chore)
	}
	root, err := store.Root(ctx, w.Owner.Registry.Store, chore.Session)
	if err == nil && w.runsByItself(root) {
		again, err = w.Queue.Wake(ctx, root.ID)
	}
	switch {
	case err == nil, owner.IsIdle(err), isAny(err, owner.ErrNoSecrets, session.ErrNotFound):
		return again
	case errors.Is(err, session.ErrBusy): // The chore is kept in case the owner dies before it gets to the queued input.
		return time.Now().Add(busyPause)
	case isAny(err, owner.ErrOverloaded, owner.ErrDraining, owner.ErrClosed, store.ErrUnavailable):
		return time.Now().Add(shortPause)
	}
	w.Owner.Registry.Warn(fmt.Sprintf("session %s cannot go on: %v", root.ID, err))
	if w.Queue.Dispatches() && chore.Tries >= maxTries && w.Owner.Fail(ctx, root.ID, err.Error()) == nil {
		return time.Time{}
	}
	if isDiskFailure(err) {
		return time.Now().Add(busyPause)
	}
	return time.Now().Add(backOff(chore.Tries))
}

// runsByItself reports whether a server may carry a session on unasked. A runner's session waits
// for its caller, who would otherwise send the request again and have it all done twice.
func (w Worker) runsByItself(s store.Summary) bool {
	return s.Served == store.ServedAPI && w.Owner.Registry.Folders.Serves(s.Dir)
}

// announce drops the events of sessions that have been deleted, or that the server does not serve.
func (w Worker) announce(ctx context.Context, chore store.Chore) (again time.Time) {
	if w.Announce == nil {
		return time.Time{}
	}
	pause := backOff(chore.Tries)
	again = time.Now().Add(pause + rand.N(pause)) // The jitter spreads a backlog out.
	registry := w.Owner.Registry
	s, err := store.Find(ctx, registry.Store, chore.Session)
	if errors.Is(err, session.ErrNotFound) || err == nil && !registry.Folders.Serves(s.Dir) {
		return time.Time{}
	}
	events, readErr := registry.Store.Read(ctx, chore.Session, chore.Seq-1)
	if len(events) == 0 && readErr != nil || err != nil {
		return again
	}
	if len(events) > 0 && w.Announce(ctx, events[0], again) != nil {
		return again
	}
	return time.Time{}
}

// tidy is the last resort of a turn that has neither an owner nor a chore.
func (w Worker) tidy(ctx context.Context) error {
	registry := w.Owner.Registry
	left, err := registry.Store.Sessions(ctx, store.Filter{Unfinished: true})
	if err != nil {
		return err
	}
	for _, s := range left {
		// A session that cannot be taken over must not hold back the others.
		takeErr := owner.UnlessDeclined(w.takeOver(ctx, s))
		err = cmp.Or(err, takeErr)
	}
	if w.Queue.Dispatches() {
		pruneErr := w.prune(ctx)
		err = cmp.Or(err, pruneErr)
	}
	if err != nil && ctx.Err() == nil {
		registry.Warn(fmt.Sprint("clean-up has failed: ", err))
	}
	return nil
}

// prune applies the retention setting in a cluster. On one machine, pruning follows each prompt's turn, and never a mere start.
func (w Worker) prune(ctx context.Context) error {
	cfg, _, err := w.Owner.Settings.Config(w.Owner.Registry.Folders.Archive.Home)
	for more := err == nil; more && w.Owner.Roster.Draining.Err() == nil; {
		more = w.Owner.Registry.Prune(ctx, cfg.Retention, "")
	}
	return err
}

func (w Worker) takeOver(ctx context.Context, s store.Summary) error {
	switch {
	case s.Task:
		return nil
	case s.Served == store.ServedOnce && w.isForsaken(ctx, s):
		return w.Owner.Registry.Delete(ctx, s.ID) // A run that is still going refuses this as busy.
	case w.runsByItself(s):
		return w.Queue.Push(s.ID)
	}
	return nil
}

// isForsaken reports whether the caller of a session that lasts for one run has gone.
func (w Worker) isForsaken(ctx context.Context, s store.Summary) bool {
	keep := time.Minute
	if s.Status == store.Parked {
		if log, err := w.Owner.Registry.Load(ctx, s.ID); err != nil || !log.State().Turn.Suspended {
			keep = 24 * time.Hour // The caller may come back with an answer.
		}
	}
	return s.Status == store.Running || time.Since(s.Updated) > keep
}

func isDiskFailure(err error) bool { return isAny(err, syscall.ENOSPC, syscall.EDQUOT, syscall.EIO) }

func isAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}
