package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/belay/belay/internal/guard/dotenv"
	"github.com/belay/belay/session"
)

// ErrDispatched refuses to begin a turn while another waits for a node.
var ErrDispatched = fmt.Errorf("a turn is waiting for a node%.0w", session.ErrBusy)

// startWithin is how long a prompt's answer waits for its turn to start. Past that the cluster is full.
const startWithin = 2 * time.Second

// dispatch is [Client.begin] for a cluster. The prompt is queued, with a job, and whichever node takes that begins the turn.
func (c *Client) dispatch(ctx context.Context, p Prompt) error {
	if err := p.check(); err != nil {
		return err
	}
	cl, err := c.claim(ctx, p.Session, p.Private, func(cl *claim) error {
		if err := cl.mayBegin(ctx, p); err != nil {
			return err
		} else if s := cl.owner.State(); len(s.Queue) > 0 && !s.Turn.Open {
			return ErrDispatched
		} else if s.Workspace.Undoing != nil { // no node could begin it
			return session.ErrHalfUndone
		}
		settings, err := c.vet(ctx, cl, p.Settings)
		if err == nil {
			err = cl.owner.Abandon(ctx)
		}
		if err == nil {
			cl.owner.Hold(cl.private.values())
			cl.owner.Follow(dotenv.NewFinder(settings.Dir, nil))
			err = cl.owner.Do(ctx, session.Configured{Settings: settings})
		}
		if err == nil {
			err = cl.owner.Do(ctx, session.InputQueued{Text: p.Text, Images: p.Images, Delivery: session.NextTurn, Origin: c.origin(p)})
		}
		cl.from = cl.owner.State().Seq
		return cmp.Or(err, errNothingToDo)
	})
	if !errors.Is(err, errNothingToDo) {
		return err
	}
	ctx, stop := context.WithTimeout(ctx, startWithin)
	defer stop()
	for u := range c.Watch(ctx, p.Session, cl.from) {
		e, _ := u.(session.Event)
		if _, started := e.Body.(session.TurnStarted); started {
			break
		}
	}
	return nil
}

// vet gives the settings of a turn that another node may run, once they have been tried here, and sees to its secrets.
func (c *Client) vet(ctx context.Context, cl *claim, flags session.Settings) (session.Settings, error) {
	sofar := cl.owner.State().Settings
	dir := cmp.Or(flags.Dir, sofar.Dir)
	if dir == sofar.Dir {
		flags.Dir = c.standIn(dir)
		sofar.Dir = flags.Dir
	}
	cfg, settings, err := c.choose(sofar, flags)
	if err != nil {
		return settings, err
	}
	held, err := c.Supplied(ctx, cl.id)
	if err != nil {
		return settings, err
	}
	brought := !maps.Equal(held.Secrets, cl.private.Secrets)
	if lacks := cl.private.lacks(settings); lacks != nil {
		// With no key they are in the memory of one node, which will say if it has them no more.
		if elsewhere, err := c.node.Elsewhere(ctx, cl.id); brought || c.sealed() || !elsewhere {
			return settings, cmp.Or(err, lacks)
		}
	}
	if _, err = c.wire(cl.id, cfg, settings, cl.private.padded(settings)); err == nil && brought {
		err = c.Supply(ctx, cl.id, cl.private)
	}
	if flags.Dir != dir {
		settings.Dir = dir
	} else if err == nil && dir != cl.owner.State().Settings.Dir {
		err = c.node.Prefer(ctx, cl.id) // the folder may be on this machine only
	}
	return settings, err
}
