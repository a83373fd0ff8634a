package api

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/admit"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/session"
)

// caller is who the log names for what a request does.
const caller = "api"

func (s *Server) create(ctx context.Context, in *struct{ Body *wire.Create }) (*response[wire.Session], error) {
	id, err := s.client.Create(ctx, orZero(in.Body))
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
	out := wire.Session{Summary: summary, Seq: state.Seq, Turn: state.Turn.Number, Queued: len(state.Queue), Settings: state.Settings, Approvals: pending}
	if !state.Turn.Open && state.Turn.Number > 0 {
		out.Result = &state.Turn.Result
	}
	out.MissingSecrets, err = s.client.MissingSecrets(ctx, in.ID, state.Settings)
	return respond(out, err)
}

func (s *Server) remove(ctx context.Context, in *SessionPath) (*nothing, error) {
	ctx, stop := context.WithTimeoutCause(ctx, admit.Patience, errSlowOwner)
	defer stop()
	return nil, s.client.Remove(ctx, in.ID, caller)
}

func (s *Server) usage(ctx context.Context, in *SessionPath) (*response[service.Usage], error) {
	return respond(s.client.Usage(ctx, in.ID))
}

func (s *Server) compact(ctx context.Context, in *SessionPath) (*nothing, error) {
	return nil, s.client.Compact(ctx, in.ID, caller)
}

var errSlowOwner = fmt.Errorf("%w: its cancellation is recorded, but its owner has not ended it yet", session.ErrBusy)

type promptRequest struct {
	SessionPath
	Key         string `header:"Idempotency-Key" maxLength:"255" doc:"A prompt whose key one of the session's last thousand had is not taken again"`
	Traceparent string `header:"traceparent" maxLength:"512" doc:"The span to put the turn's trace under"`
	Body        wire.Prompt
}

func (s *Server) prompt(ctx context.Context, in *promptRequest) (*response[wire.Accepted], error) {
	return respond(s.client.Prompt(ctx, in.ID, in.Body, session.Origin{Key: in.Key, Traceparent: in.Traceparent}))
}

func (s *Server) cancel(ctx context.Context, in *SessionPath) (*response[wire.Receipt], error) {
	ctx, stop := context.WithTimeoutCause(ctx, admit.Patience, errSlowOwner)
	defer stop()
	receipt, err := s.client.Cancel(ctx, in.ID, caller)
	if errors.Is(err, session.ErrNoTurn) { // The turn has just ended by itself, which is as good.
		return respond(wire.Receipt{Session: in.ID}, nil)
	} else if err != nil {
		return nil, err
	}
	return respond(s.client.Follow(ctx, receipt), nil)
}

func (s *Server) resume(ctx context.Context, in *SessionPath) (*response[wire.Resumed], error) {
	return respond(s.client.TakeUp(ctx, in.ID))
}

func (s *Server) secrets(ctx context.Context, in *with[wire.Secrets]) (*response[wire.Session], error) {
	if err := s.client.Supply(ctx, in.ID, in.Body); err != nil {
		return nil, err
	}
	return s.session(ctx, &in.SessionPath)
}
