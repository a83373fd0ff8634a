package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace/journal"
	"github.com/belay/belay/session"
)

// claim is a session that this client owns, with a turn taken up.
type claim struct {
	id        string
	owner     *turn.Owner
	parts     turn.Parts
	private   Private
	counted   bool // among the client's turns
	retention time.Duration
	from      int64 // the seq before the events of taking it up
	found     found
}

// found is how a session stood when it was claimed.
type found struct {
	seq  int64
	open bool // its last turn
}

func foundIn(s state.State) found { return found{s.Seq, s.Turn.Open} }

// errNothingToDo is how a step of [Client.claim] declines.
var errNothingToDo = errors.New("nothing to do")

// claim owns a session and calls takeUp. If that succeeds, the caller must
// pass the claim to [Client.drive]; if not, the claim is only good for its state.
func (c *Client) claim(ctx context.Context, id string, private *Private, takeUp func(*claim) error) (*claim, error) {
	c.mu.Lock()
	err := context.Cause(c.life)
	if err == nil && c.draining.Err() != nil {
		err = ErrDraining
	} else if err == nil {
		c.owners.Add(1)
	}
	c.mu.Unlock()
	if err != nil {
		return nil, err
	}

	cl := &claim{id: id}
	if cl.owner, err = turn.Own(ctx, c.store, c.redactor, id); err == nil {
		c.reap(ctx, id, cl.owner.Log)
		cl.from, cl.found = cl.owner.State().Seq, foundIn(cl.owner.State())
		if private != nil {
			cl.private = *private
		} else {
			cl.private, err = c.Supplied(ctx, id)
		}
		if err == nil {
			err = cl.owner.Do(ctx, state.Expire{})
		}
		if err == nil {
			err = takeUp(cl)
		}
		if err != nil {
			if cl.counted {
				c.turns.Add(-1)
			}
			if cl.found.open && !cl.owner.State().Turn.Open { // it was abandoned
				c.trace(context.WithoutCancel(ctx), cl)
			}
			// With no turn running, nobody takes us for an owner who will carry on.
			_, _ = cl.owner.Release(ctx)
		}
	}
	if err != nil {
		c.owners.Done()
	}
	return cl, err
}

// begin claims a session and starts a turn in it. Nothing is recorded unless
// the prompt and the settings are good.
func (c *Client) begin(ctx context.Context, p Prompt) (*claim, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	return c.claim(ctx, p.Session, p.Private, func(cl *claim) (err error) {
		if err := cl.mayBegin(ctx, p); err != nil {
			return err
		} else if err := c.follow(ctx, cl.owner, p.Settings.Dir); err != nil {
			return err
		} else if c.node != nil && p.Settings.Dir == cl.owner.State().Settings.Dir {
			if err := c.bring(ctx, cl.id, cl.owner, false); err != nil {
				return err
			}
			p.Settings.Dir = cl.owner.State().Settings.Dir
		}
		current := cl.owner.State()
		undo, err := c.makeOwn(p.Settings.Dir)
		defer func() {
			if err != nil {
				undo()
			}
		}()
		if err != nil {
			return err
		} else if err = c.count(cl); err != nil {
			return err
		}
		cfg, settings, err := c.choose(current.Settings, p.Settings)
		if err != nil {
			return err
		} else if err := cl.private.lacks(settings); err != nil {
			return err
		}
		parts, err := c.wire(cl.id, cfg, settings, cl.private)
		if err != nil {
			return err
		}
		if err := cl.owner.Abandon(ctx); err != nil {
			return err
		}
		if current.Turn.Open {
			c.opts.Warn(fmt.Sprintf("turn %d was left unfinished, and has been ended as interrupted", current.Turn.Number))
		}
		cl.parts, cl.from, cl.retention = parts, cl.owner.State().Seq, cfg.Retention
		if current.Seq > 0 && settings.Dir != current.Settings.Dir { // what a crash left was about another folder
			if err := journal.Abandon(c.saved().Session(cl.id).Journals()); err != nil {
				return err
			}
		}
		if err := cl.owner.Do(ctx, session.Configured{Settings: settings}); err != nil {
			return err
		} else if err := c.bring(ctx, cl.id, cl.owner, false); err != nil {
			return err
		}
		return cl.owner.Begin(ctx, parts, state.Begin{Prompt: p.Text, Images: p.Images, Origin: c.origin(p)})
	})
}

// check also fits the images to what a model takes.
func (p *Prompt) check() (err error) {
	p.Images, err = fitImages(p.Images)
	return cmp.Or(checkID(p.Session), state.CheckPrompt(p.Text), Check(p.Settings), err)
}

func (cl *claim) mayBegin(ctx context.Context, p Prompt) error {
	switch current := cl.owner.State(); {
	case current.Repeats(p.Origin.Key):
		return session.ErrRepeated
	case current.Turn.Open && current.Settings.Served != "" && p.Settings.Served == ServedAPI && !current.Turn.Parked:
		return session.ErrBusy // the server is about to carry it on
	case current.Turn.Parked && !current.Turn.Cancelled:
		pending, _, err := cl.owner.Standing(ctx)
		return cmp.Or[error](err, &ParkedError{Session: cl.id, Approvals: pending})
	case current.Settings.Parent != "":
		return subagentError(cl.id, current)
	}
	return nil
}

// resume claims a session and takes up what it has to do, with its own settings.
// With ask, an unanswered approval is something to do if there is a responder.
func (c *Client) resume(ctx context.Context, id string, private *Private, ask bool) (*claim, error) {
	return c.claim(ctx, id, private, func(cl *claim) error {
		current := cl.owner.State()
		_, runnable, err := cl.owner.Standing(ctx)
		switch ask = ask && current.Turn.Parked && (c.opts.Responder != nil || cl.private.Responder != nil); {
		case err != nil:
			return err
		case current.Seq == 0:
			return notFound(id)
		case current.Settings.Parent != "":
			return subagentError(id, current)
		case !runnable && !ask:
			return errNothingToDo
		}
		if err := c.failIfUnsealed(ctx, cl); err != nil {
			return err
		} else if names := cl.private.missing(current.Settings); len(names) > 0 && !current.Turn.Cancelled {
			return cmp.Or(cl.owner.Want(ctx, names), fmt.Errorf("%.0w%w: %s", errNothingToDo, ErrNoSecrets, strings.Join(names, ", ")))
		} else if len(names) > 0 {
			return cmp.Or(cl.owner.Abandon(ctx), errNothingToDo)
		} else if err := c.count(cl); err != nil {
			return err
		} else if err := c.follow(ctx, cl.owner, ""); err != nil {
			return err
		} else if err := c.bring(ctx, id, cl.owner, false); err != nil {
			return err
		}
		current = cl.owner.State()
		cfg, _, err := c.config(current.Settings.Dir)
		if err == nil && c.opts.Host != nil && current.Settings.Served != "" { // it may have been restarted with a stricter policy
			current.Settings, err = cfg.Bound(c.opts.Host.Settings, current.Settings, c.canConfine)
		}
		if err == nil {
			_, _, err = config.Confine(current.Settings, c.canConfine)
		}
		if err == nil {
			cl.parts, err = c.wire(cl.id, cfg, current.Settings, cl.private)
		}
		if err != nil {
			return err
		}
		return cl.owner.Resume(ctx, cl.parts)
	})
}

// ErrNoSecrets means that a session's kit names secrets which this process has not been given.
var ErrNoSecrets = errors.New("the session needs these secrets to be sent again")

func (c *Client) count(cl *claim) error {
	cl.counted = true
	if n := c.turns.Add(1); c.opts.MaxTurns > 0 && n > int64(c.opts.MaxTurns) {
		return fmt.Errorf("%w: the limit is %d", ErrOverloaded, c.opts.MaxTurns)
	}
	return nil
}

// drive runs a claim until the session rests, and lets it go. The turn is
// interrupted if ctx ends or the client closes.
func (c *Client) drive(ctx context.Context, cl *claim) (rest turn.Rest, _ error) {
	defer c.owners.Done()
	ctx, stop := context.WithCancelCause(store.Hurry(ctx, false))
	defer stop(nil)
	defer context.AfterFunc(c.work, func() { stop(context.Cause(c.work)) })()
	defer c.prune(ctx, cl.retention, cl.id)
	for {
		cl.parts.Drain, cl.parts.Stale = c.draining, func() bool { _, differs := c.renewed(ctx, cl); return differs }
		c.owned.Store(cl.id, cl.owner)
		c.stops.Store(cl.id, stop)
		unhook := c.node.ifLost(stop)
		err := cl.owner.Run(ctx, cl.parts, &rest)
		if goesOn := len(rest.Approvals) > 0 || c.draining.Err() != nil; goesOn {
			cl.parts.Shelve()
		} else if c.opts.Linger && err == nil {
			<-ctx.Done()
		}
		// Processes end before the session is free, so two owners' never overlap.
		err = errors.Join(err, cl.parts.Close())
		unhook()
		if !errors.Is(err, store.ErrFenced) {
			c.trace(context.WithoutCancel(ctx), cl)
		}
		c.owned.Delete(cl.id)
		c.stops.Delete(cl.id)
		c.turns.Add(-1)
		again, lookErr := cl.owner.Release(ctx)
		if err = cmp.Or(err, lookErr); err != nil || !again || ctx.Err() != nil {
			return rest, err
		}
		private, _ := c.renewed(ctx, cl)
		if cl, err = c.resume(context.WithoutCancel(ctx), cl.id, &private, false); err != nil {
			return rest, unlessSettled(err)
		}
		c.owners.Done() // the first claim's count covers this one
	}
}

// subagentError refuses to run a subagent by itself, outside its parent's policy, budget and undo.
func subagentError(id string, s state.State) error {
	return fmt.Errorf("%w session: %s is a subagent of %s; use that one, or fork this one", session.ErrInvalid, id, s.Settings.Parent)
}

// root gives the person's session that a session works for, or that session itself.
func (c *Client) root(ctx context.Context, id string) (string, error) {
	for {
		found, err := c.store.Sessions(ctx, store.Filter{ID: id})
		if err != nil || len(found) == 0 || !found[0].Task {
			return id, err
		}
		id = found[0].Parent
	}
}

// unlessSettled drops the errors which mean that a session needs nothing of us.
func unlessSettled(err error) error {
	if errors.Is(err, session.ErrBusy) || errors.Is(err, errNothingToDo) || errors.Is(err, errClosed) ||
		errors.Is(err, ErrDraining) || errors.Is(err, ErrOverloaded) || errors.Is(err, session.ErrNoTurn) {
		return nil
	}
	return err
}

// ParkedError refuses a prompt because the session's turn waits for a person.
type ParkedError struct {
	Session   string
	Approvals []session.ApprovalRequested // none if they have all been answered
}

func (e *ParkedError) Error() string {
	if len(e.Approvals) == 0 {
		return fmt.Sprintf("session %s has a parked turn to resume or cancel first", e.Session)
	}
	return fmt.Sprintf("session %s is parked on approval %s", e.Session, e.Approvals[0].Approval)
}

// Unwrap returns [session.ErrParked].
func (e *ParkedError) Unwrap() error { return session.ErrParked }
