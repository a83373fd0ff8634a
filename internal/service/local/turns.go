package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/assemble"
	"github.com/belay/belay/internal/guard/dotenv"
	"github.com/belay/belay/internal/guard/policy/grants"
	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/schedule"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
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

// commands implements [service.Commands].
type commands struct {
	owner *owner.Owner
	queue schedule.Queue
	home  *assemble.Home
}

func (c commands) Send(ctx context.Context, id string, input session.InputQueued) (_ service.Receipt, err error) {
	if input.Images, err = owner.FitImages(input.Images); err != nil {
		return service.Receipt{Session: id}, err
	}
	return c.withLog(ctx, id, func(log *turn.Log) error {
		log.Follow(dotenv.NewFinder(log.State().Settings.Dir, nil))
		return log.Do(ctx, input)
	})
}

func (c commands) Answer(ctx context.Context, a session.Answer) (service.Receipt, error) {
	events, err := c.home.Store.Approval(ctx, a.Approval)
	if err != nil {
		return service.Receipt{}, err
	}
	r, err := c.withLog(ctx, events[0].Session, func(log *turn.Log) error {
		current := log.State() // The answer's grant may have to be kept for the project.
		return c.home.Project(current.Settings).Answer(current, a, func(cmd state.Command) error { return log.Do(ctx, cmd) })
	})
	if errors.Is(err, session.ErrAnswered) {
		if events, _ = c.home.Store.Approval(ctx, a.Approval); len(events) == 2 {
			first, _ := events[1].Body.(session.ApprovalResolved)
			err = fmt.Errorf("%w: %s, by %s", err, first.Decision, first.By)
			if first.Decision == session.Timeout {
				err = fmt.Errorf("%w; its deadline has passed", err)
			}
		}
	}
	return r, err
}

func (c commands) Reply(ctx context.Context, id, text, by string) (service.Receipt, error) {
	events, err := c.home.Store.Approval(ctx, id)
	if err != nil {
		return service.Receipt{}, err
	}
	if request, _ := events[0].Body.(session.ApprovalRequested); request.Kind == "" {
		return service.Receipt{}, fmt.Errorf("%w answer: %s is no question; approve or deny it", session.ErrInvalid, id)
	}
	return c.Answer(ctx, session.Answer{Approval: id, Decision: session.Allow, Reason: text, By: by})
}

func (c commands) Compact(ctx context.Context, id, by string) error {
	return c.record(ctx, id, session.CompactionRequested{By: by})
}

func (c commands) record(ctx context.Context, id string, cmd state.Command) error {
	_, err := c.withLog(ctx, id, func(log *turn.Log) error { return log.Do(ctx, cmd) })
	return err
}

func (c commands) withLog(ctx context.Context, id string, do func(*turn.Log) error) (service.Receipt, error) {
	log, err := c.owner.Registry.Load(ctx, id)
	if err == nil {
		err = log.Do(ctx, state.Expire{})
	}
	if err == nil {
		err = do(log)
	}
	if err != nil {
		return service.Receipt{Session: id}, err
	}
	return c.receipt(ctx, id, log)
}

// receipt is about the session that must carry on, which for a subagent is the person's.
func (c commands) receipt(ctx context.Context, id string, log *turn.Log) (service.Receipt, error) {
	r := service.Receipt{Session: id, Grants: log.State().Grants, Subagent: log.State().Settings.Parent != ""}
	if r.Subagent {
		root, err := store.Root(ctx, c.home.Store, id)
		if err == nil {
			log, err = c.owner.Registry.Load(ctx, root.ID)
		}
		if err != nil {
			return r, err
		}
		r.Session = root.ID
	}
	owned, err := c.home.Store.Owned(ctx, r.Session)
	if err != nil {
		return r, err
	}
	pending, runnable, err := log.Standing(ctx)
	s := log.State()
	isRunning := owned && s.Turn.Open && !s.Turn.Parked // Its owner reads the log again after releasing it.
	hasChore := runnable && c.queue.Dispatches() && s.Settings.Served == store.ServedAPI
	r.Live, r.Runnable, r.Pending, r.Queued = isRunning || hasChore, runnable, len(pending), len(s.Queue)
	return r, err
}

func (c commands) Cancel(ctx context.Context, id, by string) (service.Receipt, error) {
	log, err := c.owner.Registry.Load(ctx, id)
	if err != nil {
		return service.Receipt{}, err
	}
	if err := log.Do(ctx, session.CancelRequested{By: by}); err != nil {
		return service.Receipt{}, fmt.Errorf("session %s: %w", id, err)
	}
	// The log is polled, because the owner may die instead of ending the turn.
	for number := log.State().Turn.Number; ; {
		if s := log.State(); !s.Turn.Open || s.Turn.Number != number {
			return c.receipt(ctx, id, log)
		}
		if err = c.owner.AbandonCancelled(ctx, id); errors.Is(err, session.ErrBusy) {
			select {
			case <-time.After(20 * time.Millisecond):
				err = nil
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
		}
		if err != nil {
			return service.Receipt{}, err
		}
		if err := log.Refresh(ctx); err != nil {
			return service.Receipt{}, err
		}
	}
}

// Revoke implements [service.Commands]. A server takes back only a session's grant, and never a project's.
func (c commands) Revoke(ctx context.Context, approval, by string) error {
	if c.home.Host == nil {
		if found, err := grants.In(c.home.Paths.Home).Revoke(approval); found || err != nil {
			return err
		}
	}
	events, err := c.home.Store.Approval(ctx, approval)
	if err == nil {
		err = c.record(ctx, events[0].Session, session.GrantRevoked{Approval: approval, By: by})
	}
	return err
}

func (c commands) Delete(ctx context.Context, id string) error {
	return c.owner.Registry.Delete(ctx, id)
}

// Remove deletes a session whatever it is doing, by cancelling that first.
func (c commands) Remove(ctx context.Context, id, by string) error {
	for {
		err := c.Delete(ctx, id)
		if !errors.Is(err, session.ErrBusy) {
			return err
		}
		if err := c.record(ctx, id, session.InputDropped{By: by}); err != nil {
			return err
		}
		if _, err := c.Cancel(ctx, id, by); err != nil && !errors.Is(err, session.ErrNoTurn) || ctx.Err() != nil {
			return errors.Join(err, context.Cause(ctx))
		}
	}
}
