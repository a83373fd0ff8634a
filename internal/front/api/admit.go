package api

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// reach refuses a session that does not exist, or that the CLI made outside the server's roots.
func (s *Server) reach(ctx context.Context, id string) error {
	found, err := s.client.Session(ctx, id)
	if err == nil && !s.client.Serves(s.opts.Host, found.Dir) {
		err = fmt.Errorf("%w: session %s works outside the server's roots", client.ErrForbidden, id)
	}
	return err
}

// admit gives the settings that a request gets, and the secrets that came with it.
func (s *Server) admit(ctx context.Context, id string, asked wire.Settings, secrets map[string]string) (session.Settings, map[string]string, error) {
	secrets, err := s.conceal(ctx, id, asked.Kit, secrets)
	if err != nil {
		return session.Settings{}, nil, err
	}
	settings, err := s.client.Admit(ctx, s.opts.Host, id, client.ServedAPI, asked.Session(), asked.Kit)
	return settings, secrets, err
}

// conceal takes the secrets out of a kit, which may name those that are held already, and adds them to the rest.
func (s *Server) conceal(ctx context.Context, id string, k *kit.Kit, secrets map[string]string) (map[string]string, error) {
	if k == nil {
		return secrets, nil
	}
	p, err := s.private(ctx, id, secrets)
	k.Conceal(p.Secrets)
	return p.Secrets, err
}

// private adds secrets to those that are held for a session.
func (s *Server) private(ctx context.Context, id string, secrets map[string]string) (client.Private, error) {
	p, err := s.client.Supplied(ctx, id)
	all := map[string]string{}
	maps.Copy(all, p.Secrets)
	maps.Copy(all, secrets)
	p.Secrets = all
	return p, err
}

func (s *Server) supply(ctx context.Context, id string, secrets map[string]string) error {
	if len(secrets) == 0 {
		return nil
	}
	p, err := s.private(ctx, id, secrets)
	if err != nil {
		return err
	}
	return s.client.Supply(ctx, id, p)
}

// mayContinue refuses to feed or carry on a turn that the CLI began under a looser
// policy than the server's, since an open turn's settings cannot be tightened.
func (s *Server) mayContinue(ctx context.Context, id string) error {
	has, err := s.client.Settings(ctx, id)
	if err != nil || has.Served != "" {
		return err
	}
	gets, _, err := s.admit(ctx, id, wire.Settings{}, nil)
	if err == nil && !within(has, gets) {
		err = fmt.Errorf("%w: the turn of session %s began under a looser policy than the server's; cancel it, or use the CLI", client.ErrForbidden, id)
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
func (s *Server) mayFork(ctx context.Context, id string, turn *int) error {
	now, err := s.client.State(ctx, id)
	if err != nil || turn == nil && !now.Turn.Open && now.Workspace.Undoing == nil {
		return err
	}
	last := *cmp.Or(turn, new(now.Turn.Number))
	if turn == nil && now.Turn.Open {
		last--
	}
	var then state.State
	for e, err := range s.client.Log(ctx, id) {
		if shared := then.Seq == 0 || then.Turn.Number < last || then.Turn.Open; err == nil && shared {
			err = then.Apply(e)
		} else if _, imported := e.Body.(session.Imported); imported {
			err = fmt.Errorf("%w: turn %d of session %s is from before its import", client.ErrForbidden, last, id)
		}
		if err != nil {
			return err
		}
	}
	if !s.client.Serves(s.opts.Host, then.Settings.Dir) {
		return fmt.Errorf("%w: turn %d of session %s was outside the server's roots", client.ErrForbidden, last, id)
	}
	return nil
}
