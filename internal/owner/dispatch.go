package owner

import (
	"cmp"
	"context"
	"maps"

	"github.com/belay/belay/internal/guard/dotenv"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/settings/resolve"
	"github.com/belay/belay/session"
)

// Dispatch is [Owner.Begin] for a cluster: it queues the prompt for whichever node takes its chore, and gives the seq of that.
func (o *Owner) Dispatch(ctx context.Context, p Prompt) (seq int64, _ error) {
	if err := p.check(); err != nil {
		return 0, err
	}
	err := o.briefly(ctx, p.Session, p.Private, func(cl *Claim) error {
		err := cl.dispatch(ctx, p)
		seq = cl.Seq()
		return err
	})
	return seq, err
}

func (cl *Claim) dispatch(ctx context.Context, p Prompt) error {
	if err := cl.mayBegin(ctx, p); err != nil {
		return err
	}
	switch s := cl.log.State(); {
	case len(s.Queue) > 0 && !s.Turn.Open:
		return ErrDispatched
	case s.Workspace.Undoing != nil: // No node could begin the turn.
		return session.ErrHalfUndone
	}
	next, err := cl.vet(ctx, p.Settings)
	if err != nil {
		return err
	}
	if err := cl.log.Abandon(ctx); err != nil {
		return err
	}
	cl.log.Hold(kit.Masked(cl.private.Secrets))
	cl.log.Follow(dotenv.NewFinder(next.Dir, nil))
	if err := cl.log.Do(ctx, next); err != nil {
		return err
	}
	return cl.log.Do(ctx, session.InputQueued{Text: p.Text, Images: p.Images, Delivery: session.NextTurn, Asked: resolve.ForTurn(p.Settings), Origin: cl.owner.Origin(p)})
}

// vet gives the settings of a turn that another node may run, once they have been tried here, and keeps the secrets that came with it.
func (cl *Claim) vet(ctx context.Context, asked settings.Layer) (session.Configured, error) {
	o, vault := cl.owner, cl.owner.Registry.Vault
	s := cl.log.State()
	was, dir := s.Settings.Dir, cmp.Or(asked.Dir, s.Settings.Dir)
	if dir == was {
		asked.Dir = o.Placement.StandIn(dir)
		s.Settings.Dir = asked.Dir
	}
	cfg, next, err := o.Settings.Choose(s, asked)
	if err != nil {
		return next, err
	}
	kept, err := vault.Secrets(ctx, cl.ID)
	if err != nil {
		return next, err
	}
	brought := !maps.Equal(kept, cl.private.Secrets)
	if lacks := cl.private.Lacks(next.Settings); lacks != nil {
		// A node that had the secrets will say so if it has lost them.
		if elsewhere, err := vault.mayBeElsewhere(ctx, cl.ID); brought || !elsewhere {
			return next, cmp.Or(err, lacks)
		}
	}
	if _, err := o.Make(Order{cl.ID, cfg, next.Settings, cl.private.padded(next.Settings)}); err != nil {
		return next, err
	}
	if brought {
		if err := vault.Keep(ctx, cl.ID, cl.private.Secrets); err != nil {
			return next, err
		}
	}
	if dir != was {
		return next, o.Placement.Prefer(ctx, cl.ID) // The new folder may be on this machine only.
	}
	if asked.Dir != dir { // The settings were tried in a stand-in.
		next.Dir = dir
	}
	return next, nil
}
