package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/guard/dotenv"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/session"
)

// Receipt acknowledges a command, which is on disk by then.
type Receipt struct {
	Session  string
	Live     bool // it has an owner or a job, and will carry on; if not, someone must resume it
	Subagent bool // the command went to one of its subagents
	Runnable bool // an owner would have something to do
	Pending  int  // approvals that still wait
	Grants   []session.Grant
	Queued   int // inputs that have yet to reach the model
}

// Send records steering or a follow-up.
func (c *Client) Send(ctx context.Context, id string, input session.InputQueued) (_ Receipt, err error) {
	if input.Images, err = fitImages(input.Images); err != nil {
		return Receipt{Session: id}, err
	}
	return c.withLog(ctx, id, func(log *turn.Log) error {
		log.Follow(dotenv.NewFinder(log.State().Settings.Dir, nil))
		return log.Do(ctx, input)
	})
}

// Answer records a decision. A second one fails with [session.ErrAnswered].
func (c *Client) Answer(ctx context.Context, a session.Answer) (Receipt, error) {
	events, err := c.store.Approval(ctx, a.Approval)
	if err != nil {
		return Receipt{}, err
	}
	r, err := c.answer(ctx, events[0].Session, a)
	if errors.Is(err, session.ErrAnswered) {
		if events, _ = c.store.Approval(ctx, a.Approval); len(events) == 2 {
			first, _ := events[1].Body.(session.ApprovalResolved)
			if err = fmt.Errorf("%w: %s, by %s", err, first.Decision, first.By); first.Decision == session.Timeout {
				err = fmt.Errorf("%w; its deadline has passed", err)
			}
		}
	}
	return r, err
}

// Reply answers a request that wants text. It never allows a call, whatever the text says.
func (c *Client) Reply(ctx context.Context, id, text, by string) (Receipt, error) {
	events, err := c.store.Approval(ctx, id)
	if err != nil {
		return Receipt{}, err
	} else if request, _ := events[0].Body.(session.ApprovalRequested); request.Kind == "" {
		return Receipt{}, fmt.Errorf("%w answer: %s is no question; approve or deny it", session.ErrInvalid, id)
	}
	return c.Answer(ctx, session.Answer{Approval: id, Decision: session.Allow, Reason: text, By: by})
}

// Compact has a session's context compacted before its model is next asked.
func (c *Client) Compact(ctx context.Context, id, by string) error {
	_, err := c.command(ctx, id, session.CompactionRequested{By: by})
	return err
}

func (c *Client) command(ctx context.Context, id string, cmd state.Command) (Receipt, error) {
	return c.withLog(ctx, id, func(log *turn.Log) error { return log.Do(ctx, cmd) })
}

// answer is [Client.command] for an answer, whose grant may have to be kept for the project.
func (c *Client) answer(ctx context.Context, id string, a session.Answer) (Receipt, error) {
	return c.withLog(ctx, id, func(log *turn.Log) error {
		current := log.State()
		return c.project(current.Settings).Answer(current, a, func(cmd state.Command) error { return log.Do(ctx, cmd) })
	})
}

func (c *Client) withLog(ctx context.Context, id string, do func(*turn.Log) error) (Receipt, error) {
	log, err := c.load(ctx, id)
	if err == nil {
		err = log.Do(ctx, state.Expire{})
	}
	if err == nil {
		err = do(log)
	}
	if err != nil {
		return Receipt{Session: id}, err
	}
	return c.receipt(ctx, id, log)
}

// receipt is about the session that must carry on, which for a subagent is the person's.
func (c *Client) receipt(ctx context.Context, id string, log *turn.Log) (r Receipt, err error) {
	if r = (Receipt{Session: id, Grants: log.State().Grants}); log.State().Settings.Parent != "" {
		r.Subagent = true
		if r.Session, err = c.root(ctx, id); err == nil {
			log, err = c.load(ctx, r.Session)
		}
		if err != nil {
			return r, err
		}
	}
	// The owner of a running turn looks at the log again after it lets go.
	owned, err := c.store.Owned(ctx, r.Session)
	if err != nil {
		return r, err
	}
	pending, runnable, err := log.Standing(ctx)
	s := log.State()
	r.Live, r.Runnable, r.Pending, r.Queued = owned && s.Turn.Open && !s.Turn.Parked, runnable, len(pending), len(s.Queue)
	r.Live = r.Live || runnable && c.node != nil && s.Settings.Served == ServedAPI // the command came with a job
	return r, err
}

// Cancel ends a session's open turn, whoever runs it, and returns once it has
// ended. If ctx ends first, the request still stands. Between turns it drops
// the queue.
func (c *Client) Cancel(ctx context.Context, id, by string) (Receipt, error) {
	log, err := c.load(ctx, id)
	if err != nil {
		return Receipt{}, err
	}
	if err := log.Do(ctx, session.CancelRequested{By: by}); err != nil {
		return Receipt{}, fmt.Errorf("session %s: %w", id, err)
	}
	// Polling, because the owner may die instead of ending the turn.
	for number := log.State().Turn.Number; ; {
		if s := log.State(); !s.Turn.Open || s.Turn.Number != number {
			return c.receipt(ctx, id, log)
		}
		if err = c.abandonCancelled(ctx, id); errors.Is(err, session.ErrBusy) {
			select {
			case <-time.After(20 * time.Millisecond):
				err = nil
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
		}
		if err != nil {
			return Receipt{}, err
		}
		if err := log.Refresh(ctx); err != nil {
			return Receipt{}, err
		}
	}
}

func (c *Client) abandonCancelled(ctx context.Context, id string) error {
	// An owner that lingers after the turn would be waited for in vain. None does in a cluster.
	if c.node == nil {
		if owned, _ := c.store.Owned(ctx, id); owned { // If that cannot be told, owning it fails below.
			return session.ErrBusy
		}
	}
	owner, err := turn.Own(ctx, c.store, c.redactor, id)
	if err != nil {
		return err
	}
	if s := owner.State(); s.Seq == 0 {
		err = notFound(id)
	} else if s.Turn.Cancelled {
		c.reap(ctx, id, owner.Log)
		err = owner.Abandon(ctx)
		private, _ := c.Supplied(ctx, id) // without it, a trace that needs it is not sent
		c.trace(context.WithoutCancel(ctx), &claim{id: id, owner: owner, private: private, found: foundIn(s)})
	}
	_, lookErr := owner.Release(ctx) // the receipt tells of input that is left to run
	return cmp.Or(err, lookErr)
}
