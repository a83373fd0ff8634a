package schedule

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// Jobs is a cluster's shared queue of chores.
type Jobs interface {
	Work(ctx context.Context, w store.Work) error
	Wake(ctx context.Context, id string) error
	Elsewhere(ctx context.Context, id string) (bool, error)
}

// Cluster is the [Queue] of a cluster's node. Any node may take the turns of
// the API's sessions, and a chore lasts as long as its turn, so that it outlives the node.
type Cluster struct {
	Owner *owner.Owner
	Jobs  Jobs
	Here  Queue // Every other session runs on the node that is asked.
}

// Submit implements [Queue]. It waits a little for the turn to start, which takes longer only if the cluster is full.
func (q Cluster) Submit(ctx context.Context, p owner.Prompt) error {
	if p.Settings.Served != store.ServedAPI {
		return q.Here.Submit(ctx, p)
	}
	seq, err := q.Owner.Dispatch(ctx, p)
	if err == nil {
		q.awaitStart(ctx, p.Session, seq)
	}
	return err
}

func (q Cluster) awaitStart(ctx context.Context, id string, after int64) {
	ctx, stop := context.WithTimeout(ctx, 2*time.Second)
	defer stop()
	db, changed := q.Owner.Registry.Store, make(chan struct{}, 1)
	defer db.Subscribe(id, func(store.Notice) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})()
	for {
		for e, err := range store.Events(ctx, db, id, after) {
			if _, started := e.Body.(session.TurnStarted); started || err != nil {
				return
			}
			after = e.Seq
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// Continue implements [Queue].
func (q Cluster) Continue(id string) error {
	ctx, registry := store.Hurry(q.Owner.Roster.Life, true), q.Owner.Registry
	log, err := registry.Load(ctx, id)
	if err != nil {
		return err
	}
	s := log.State().Settings
	if s.Served != store.ServedAPI || s.Parent != "" {
		return q.Here.Continue(id)
	}
	if _, runnable, err := log.Standing(ctx); !runnable {
		return cmp.Or(err, owner.ErrIdle)
	}
	if registry.Vault.Sealed != nil { // No other node has secrets that this one lacks.
		secrets, err := registry.Vault.Secrets(ctx, id)
		if err = cmp.Or(err, owner.Private{Secrets: secrets}.Lacks(s)); err != nil {
			return err
		}
	}
	return q.Jobs.Wake(ctx, id)
}

// Push implements [Queue].
func (q Cluster) Push(id string) error { return q.Continue(id) }

// Dispatches implements [Queue].
func (Cluster) Dispatches() bool { return true }

// Work implements [Queue]. A node that drains leaves all chores to the others, and returns when its turns have been released.
func (q Cluster) Work(ctx context.Context, w store.Work) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(q.Owner.Roster.Draining, stop)()
	return q.Jobs.Work(ctx, w)
}

// Wake implements [Queue]. It returns when the session rests, or has been handed to another node.
func (q Cluster) Wake(ctx context.Context, id string) (again time.Time, _ error) {
	elsewhere, err := q.Jobs.Elsewhere(ctx, id)
	if err != nil {
		return again, err
	}
	if elsewhere {
		return again, q.Jobs.Wake(ctx, id)
	}
	cl, err := q.Owner.Resume(q.Owner.Roster.Life, id, nil, false)
	switch {
	case errors.Is(err, owner.ErrDraining):
		return again, q.Jobs.Wake(ctx, id)
	case errors.Is(err, owner.ErrIdle):
		rest, _, err := cl.Rest(ctx)
		return imminent(rest.Approvals), err
	case err != nil:
		return again, err
	}
	if _, err := cl.Drive(q.Owner.Roster.Life); err != nil {
		return again, err
	}
	// A follow-up that came while the turn was parked has used up its chore, and a drain may have left it queued.
	return again, q.Continue(id)
}

// imminent gives the first deadline of a parked turn, if that is near. A deadline's chore is due by the
// database's clock, and the deadline by this node's, so the only chore that there is for it may come early.
func imminent(pending []session.ApprovalRequested) (first time.Time) {
	const skew = time.Minute
	for _, a := range pending {
		isNear := !a.Deadline.IsZero() && time.Until(a.Deadline) < skew
		if isNear && (first.IsZero() || a.Deadline.Before(first)) {
			first = a.Deadline
		}
	}
	if soonest := time.Now().Add(shortPause); !first.IsZero() && first.Before(soonest) {
		return soonest
	}
	return first
}
