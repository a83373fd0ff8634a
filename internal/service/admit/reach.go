package admit

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// Check refuses a session that does not exist, or that the CLI made outside the server's roots.
func (c *Service) Check(ctx context.Context, id string) error {
	found, err := c.Session(ctx, id)
	if err == nil && !c.Serves(found.Dir) {
		err = fmt.Errorf("%w: session %s works outside the server's roots", service.ErrForbidden, id)
	}
	return err
}

// mayContinue refuses to feed or carry on a turn that the CLI began under a looser
// policy than the server's.
func (c *Service) mayContinue(ctx context.Context, id string) error {
	current, err := c.State(ctx, id)
	has := current.Settings
	if err != nil || has.Served != "" {
		return err
	}
	admitted, err := c.Admit(ctx, id, service.ServedAPI, settings.Layer{}, nil)
	if err != nil {
		return err
	}
	gets, err := c.Preview(ctx, id, admitted)
	if err == nil && !within(has, gets) {
		err = fmt.Errorf("%w: the turn of session %s began under a looser policy than the server's; cancel it, or use the CLI", service.ErrForbidden, id)
	}
	return err
}

// within compares a session's policy with what admitting it gives, which has its ask and deny rules and the server's.
func within(has, gets session.Settings) bool {
	return has.Approve == gets.Approve && has.Sandbox == gets.Sandbox &&
		len(has.Allow) == 0 && len(has.Ask) >= len(gets.Ask) && len(has.Deny) >= len(gets.Deny)
}

// mayFork refuses a fork that would take up earlier settings which no server has admitted:
// those of a workspace outside the roots, or those that came in an import.
func (c *Service) mayFork(ctx context.Context, id string, turn *int) error {
	now, err := c.State(ctx, id)
	if err != nil || turn == nil && !now.Turn.Open && now.Workspace.Undoing == nil {
		return err
	}
	last := *cmp.Or(turn, new(now.Turn.Number))
	if turn == nil && now.Turn.Open {
		last--
	}
	var then state.State
	for e, err := range c.Log(ctx, id) {
		if shared := then.Seq == 0 || then.Turn.Number < last || then.Turn.Open; err == nil && shared {
			err = then.Apply(e)
		} else if _, imported := e.Body.(session.Imported); imported {
			err = fmt.Errorf("%w: turn %d of session %s is from before its import", service.ErrForbidden, last, id)
		}
		if err != nil {
			return err
		}
	}
	if !c.Serves(then.Settings.Dir) {
		return fmt.Errorf("%w: turn %d of session %s was outside the server's roots", service.ErrForbidden, last, id)
	}
	return nil
}

// Fork also gives the fork the session's secrets.
func (c *Service) Fork(ctx context.Context, from string, f service.Fork) (id string, lacking []string, err error) {
	if f.Dir != "" {
		if f.Dir, err = c.Reach(f.Dir); err != nil {
			return "", nil, err
		}
	}
	if err := c.mayFork(ctx, from, f.Turn); err != nil {
		return "", nil, err
	}
	secrets, err := c.withKept(ctx, from, nil)
	if err != nil {
		return "", nil, err
	}
	if id, lacking, err = c.Workspaces.Fork(ctx, from, f); err == nil {
		err = c.keep(ctx, id, secrets)
	}
	return id, lacking, err
}

// Import gives the session the settings that a request gets, and a workspace of its own if it names none.
func (c *Service) Import(ctx context.Context, r io.ReaderAt, size int64, id string, asked settings.Layer) (result service.Imported, _ error) {
	// It is admitted under a new ID, since the bundle's is not known yet and nothing of an existing session counts.
	asked, err := c.Admit(ctx, service.NewID(), service.ServedAPI, asked, nil)
	if err != nil {
		return result, err
	}
	err = c.Home.Folders.Make(asked.Dir, func() error {
		result, err = c.Workspaces.Import(ctx, r, size, id, asked)
		return err
	})
	return result, err
}
