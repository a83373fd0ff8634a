package owner

import (
	"cmp"
	"context"
	"maps"

	"github.com/belay/belay/internal/guard/dotenv"
	"github.com/belay/belay/internal/settings/kit"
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
	settings, err := cl.vet(ctx, p.Settings)
	if err != nil {
		return err
	}
	if err := cl.log.Abandon(ctx); err != nil {
		return err
	}
	cl.log.Hold(kit.Masked(cl.private.Secrets))
	cl.log.Follow(dotenv.NewFinder(settings.Dir, nil))
	if err := cl.log.Do(ctx, session.Configured{Settings: settings}); err != nil {
		return err
	}
	return cl.log.Do(ctx, session.InputQueued{Text: p.Text, Images: p.Images, Delivery: session.NextTurn, Origin: cl.owner.Origin(p)})
}

// vet gives the settings of a turn that another node may run, once they have been tried here, and keeps the secrets that came with it.
func (cl *Claim) vet(ctx context.Context, asked session.Settings) (session.Settings, error) {
	o, vault := cl.owner, cl.owner.Registry.Vault
	sofar := cl.log.State().Settings
	was, dir := sofar.Dir, cmp.Or(asked.Dir, sofar.Dir)
	if dir == was {
		asked.Dir = o.Placement.StandIn(dir)
		sofar.Dir = asked.Dir
	}
	cfg, settings, err := o.Settings.Choose(sofar, asked)
	if err != nil {
		return settings, err
	}
	kept, err := vault.Secrets(ctx, cl.ID)
	if err != nil {
		return settings, err
	}
	brought := !maps.Equal(kept, cl.private.Secrets)
	if lacks := cl.private.Lacks(settings); lacks != nil {
		// A node that had the secrets will say so if it has lost them.
		if elsewhere, err := vault.mayBeElsewhere(ctx, cl.ID); brought || !elsewhere {
			return settings, cmp.Or(err, lacks)
		}
	}
	if _, err := o.Make(Order{cl.ID, cfg, settings, cl.private.padded(settings)}); err != nil {
		return settings, err
	}
	if brought {
		if err := vault.Keep(ctx, cl.ID, cl.private.Secrets); err != nil {
			return settings, err
		}
	}
	if dir != was {
		return settings, o.Placement.Prefer(ctx, cl.ID) // The new folder may be on this machine only.
	}
	if asked.Dir != dir { // The settings were tried in a stand-in.
		settings.Dir = dir
	}
	return settings, nil
}
