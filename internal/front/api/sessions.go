package api

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/session"
)

// caller is who the log names for what a request does.
const caller = "api"

// patience bounds the wait for a turn's owner, which may be another process, to end it.
const patience = 30 * time.Second

func (s *Server) create(ctx context.Context, in *struct{ Body *wire.Create }) (*response[wire.Session], error) {
	body := orZero(in.Body)
	id := cmp.Or(body.ID, client.NewID())
	settings, secrets, err := s.admit(ctx, id, body.Settings, body.Secrets)
	if err == nil {
		err = s.client.Create(ctx, id, settings)
	}
	if err == nil {
		err = s.supply(ctx, id, secrets)
	}
	if err != nil {
		return nil, err
	}
	return s.session(ctx, &SessionPath{id})
}

func (s *Server) session(ctx context.Context, in *SessionPath) (*response[wire.Session], error) {
	// In this order, a status that says that the turn has ended comes with its result.
	summary, err := s.client.Session(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	state, pending, err := s.client.Standing(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	out := wire.Session{Summary: summary, Seq: state.Seq, Turn: state.Turn.Number, Queued: len(state.Queue), Settings: state.Settings}
	if out.Approvals = pending; !state.Turn.Open && state.Turn.Number > 0 {
		out.Result = &state.Turn.Result
	}
	k, err := kit.Parse(state.Settings.Kit)
	held, heldErr := s.client.Supplied(ctx, in.ID)
	out.MissingSecrets = slices.DeleteFunc(k.Secrets, func(name string) bool { _, ok := held.Secrets[name]; return ok })
	return respond(out, cmp.Or(err, heldErr))
}

func (s *Server) remove(ctx context.Context, in *SessionPath) (*nothing, error) {
	ctx, stop := context.WithTimeoutCause(ctx, patience, errSlowOwner)
	defer stop()
	return nil, s.client.Remove(ctx, in.ID, caller)
}

func (s *Server) usage(ctx context.Context, in *SessionPath) (*response[client.Usage], error) {
	return respond(s.client.Usage(ctx, in.ID))
}

func (s *Server) compact(ctx context.Context, in *SessionPath) (*nothing, error) {
	return nil, s.client.Compact(ctx, in.ID, caller)
}

// whenFree tries again while a session is owned with no turn running. An owner tidies up
// after it has recorded a turn's end, and a caller that has seen that end expects it to be free.
func whenFree[T any](ctx context.Context, s *Server, id string, try func() (T, error)) (T, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		result, err := try()
		if !errors.Is(err, session.ErrBusy) || errors.Is(err, client.ErrDispatched) || time.Now().After(deadline) {
			return result, err
		}
		if state, stateErr := s.client.State(ctx, id); stateErr != nil || state.Turn.Open && !state.Turn.Parked {
			return result, err
		}
	}
}
