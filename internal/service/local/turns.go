package local

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/schedule"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// turns implements [service.Turns].
type turns struct {
	owner    *owner.Owner
	queue    schedule.Queue
	commands commands
}

func (t turns) Run(ctx context.Context, p service.Prompt, see func(session.Update)) (service.Result, error) {
	p.Session = cmp.Or(p.Session, store.NewID())
	// A prompt is kept even if the interruption comes while it is being recorded.
	cl, err := t.owner.Begin(context.WithoutCancel(ctx), p)
	if err != nil {
		return service.Result{Session: p.Session}, err
	}
	return t.driveWatched(ctx, cl, see)
}

func (t turns) Resume(ctx context.Context, id string, see func(session.Update)) (service.Result, error) {
	return t.ResumeWith(ctx, id, nil, see)
}

// ResumeWith is [turns.Resume] with what is private to this run.
func (t turns) ResumeWith(ctx context.Context, id string, private *service.Private, see func(session.Update)) (service.Result, error) {
	root, err := store.Root(context.WithoutCancel(ctx), t.owner.Registry.Store, id)
	r := service.Result{Session: root.ID}
	if err != nil {
		return r, err
	}
	cl, err := t.owner.Resume(context.WithoutCancel(ctx), root.ID, private, true)
	r.Idle = errors.Is(err, owner.ErrIdle)
	if r.Idle {
		r.Rest, r.Parked, err = cl.Rest(ctx)
	}
	if r.Idle || err != nil {
		return r, err
	}
	return t.driveWatched(ctx, cl, see)
}

// driveWatched drives a claim and gives its updates to see. A slow see never slows the turn.
func (t turns) driveWatched(ctx context.Context, cl *owner.Claim, see func(session.Update)) (service.Result, error) {
	w := newWatcher(t.owner.Registry.Store, cl.ID, cl.From)
	defer w.stop()
	w.pace = time.NewTimer(gather)
	w.push(store.Notice{Seq: cl.Seq()})

	defer t.owner.Roster.Extend()() // The store must stay open until the last events have been read.
	r := service.Result{Session: cl.ID}
	var driveErr, watchErr error
	rested := make(chan struct{})
	go func() {
		defer close(rested)
		r.Rest, driveErr = cl.Drive(ctx)
	}()
	for update, err := range w.updates(context.WithoutCancel(ctx), rested) {
		if err != nil {
			watchErr = err
			break
		}
		see(update)
	}
	<-rested
	r.Parked = r.Approvals != nil
	return r, cmp.Or(driveErr, watchErr)
}

// Submit never queues a prompt that has an output schema, which queued input cannot carry.
func (t turns) Submit(ctx context.Context, p service.Prompt, delivery session.Delivery) (id string, err error) {
	p.Session = cmp.Or(p.Session, store.NewID())
	err = t.queue.Submit(ctx, p)
	if open := errors.Is(err, session.ErrBusy) || errors.Is(err, session.ErrParked); open && delivery != "" && p.Settings.OutputSchema == "" {
		if _, err = t.commands.Send(ctx, p.Session, session.InputQueued{Text: p.Text, Images: p.Images, Delivery: delivery, Origin: t.owner.Origin(p)}); err == nil {
			t.CarryOn(p.Session) // The owner may have released the session just before the input came.
		}
	}
	return p.Session, err
}

func (t turns) Continue(id string) (running bool, _ error) {
	err := t.queue.Continue(id)
	if owner.IsIdle(err) {
		return false, nil
	}
	return err == nil, err
}

// CarryOn is [turns.Continue] for a caller that does not wait to hear. If the session cannot go on, its watchers get the error.
func (t turns) CarryOn(id string) {
	if err := owner.UnlessDeclined(t.queue.Continue(id)); err != nil {
		t.owner.Registry.Store.Publish(id, store.Notice{Err: err})
	}
}
