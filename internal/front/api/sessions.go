package api

import (
	"context"
	"encoding/json"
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
	id, err := s.service.Create(ctx, orZero(in.Body))
	if err != nil {
		return nil, err
	}
	return s.session(ctx, &SessionPath{id})
}

func (s *Server) session(ctx context.Context, in *SessionPath) (*response[wire.Session], error) {
	// In this order, a status that says that the turn has ended comes with its result.
	summary, err := s.service.Session(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	state, pending, err := s.service.Standing(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	out := wire.Session{Summary: summary, Seq: state.Seq, Turn: state.Turn.Number, Queued: len(state.Queue), Settings: state.Settings, Approvals: pending}
	if !state.Turn.Open && state.Turn.Number > 0 {
		out.Result = &state.Turn.Result
	}
	out.MissingSecrets, err = s.service.MissingSecrets(ctx, in.ID, state.Settings)
	return respond(out, err)
}

func (s *Server) remove(ctx context.Context, in *SessionPath) (*nothing, error) {
	ctx, stop := context.WithTimeoutCause(ctx, admit.Patience, errSlowOwner)
	defer stop()
	return nil, s.service.Remove(ctx, in.ID, caller)
}

func (s *Server) usage(ctx context.Context, in *SessionPath) (*response[service.Usage], error) {
	return respond(s.service.Usage(ctx, in.ID))
}

func (s *Server) compact(ctx context.Context, in *SessionPath) (*nothing, error) {
	return nil, s.service.Compact(ctx, in.ID, caller)
}

var errSlowOwner = fmt.Errorf("%w: its cancellation is recorded, but its owner has not ended it yet", session.ErrBusy)

type promptRequest struct {
	SessionPath
	Key         string `header:"Idempotency-Key" maxLength:"255" doc:"A prompt whose key one of the session's last thousand had is not taken again"`
	Traceparent string `header:"traceparent" maxLength:"512" doc:"The span to put the turn's trace under"`
	Body        wire.Prompt
}

func (s *Server) prompt(ctx context.Context, in *promptRequest) (*response[wire.Accepted], error) {
	return respond(s.service.Prompt(ctx, in.ID, in.Body, session.Origin{Key: in.Key, Traceparent: in.Traceparent}))
}

func (s *Server) cancel(ctx context.Context, in *SessionPath) (*response[service.Receipt], error) {
	ctx, stop := context.WithTimeoutCause(ctx, admit.Patience, errSlowOwner)
	defer stop()
	receipt, err := s.service.Cancel(ctx, in.ID, caller)
	if errors.Is(err, session.ErrNoTurn) { // The turn has just ended by itself, which is as good.
		return respond(service.Receipt{Session: in.ID}, nil)
	} else if err != nil {
		return nil, err
	}
	return respond(s.service.Follow(ctx, receipt), nil)
}

func (s *Server) resume(ctx context.Context, in *SessionPath) (*response[wire.Resumed], error) {
	return respond(s.service.TakeUp(ctx, in.ID))
}

func (s *Server) secrets(ctx context.Context, in *withBody[wire.Secrets]) (*response[wire.Session], error) {
	if err := s.service.Supply(ctx, in.ID, in.Body); err != nil {
		return nil, err
	}
	return s.session(ctx, &in.SessionPath)
}

// ApprovalPath is exported only because huma fills no field of an unexported type.
type ApprovalPath struct {
	ID string `path:"id"`
}

func (s *Server) reachApproval(ctx context.Context, id string) error {
	events, err := s.service.Approval(ctx, id)
	if err != nil {
		return err
	}
	return s.service.Check(ctx, events[0].Session)
}

type answerRequest struct {
	ApprovalPath
	Body wire.Answer
}

func (s *Server) answer(ctx context.Context, in *answerRequest) (*response[service.Receipt], error) {
	err := s.reachApproval(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	body, by := in.Body, caller
	if body.By != "" {
		by += ":" + body.By
	}
	var receipt service.Receipt
	switch {
	case body.Result == nil:
		receipt, err = s.service.Answer(ctx, session.Answer{Approval: in.ID, Decision: body.Decision, Reason: body.Reason, By: by})
	case body.Decision == session.Deny || body.Reason != "":
		err = fmt.Errorf("%w answer: a result goes with neither a denial nor a reason", session.ErrInvalid)
	default:
		receipt, err = s.service.Reply(ctx, in.ID, text(body.Result), by)
	}
	if err != nil {
		return nil, err
	}
	return respond(s.service.Follow(context.WithoutCancel(ctx), receipt), nil)
}

// text gives a JSON string's value, and other JSON as it is.
func text(value json.RawMessage) string {
	var s *string
	if json.Unmarshal(value, &s) != nil || s == nil {
		return string(value)
	}
	return *s
}

func (s *Server) grants(ctx context.Context, in *SessionPath) (*response[wire.Page[session.Grant]], error) {
	return singlePage(s.service.Grants(ctx, in.ID))
}

func (s *Server) revoke(ctx context.Context, in *ApprovalPath) (*nothing, error) {
	if err := s.reachApproval(ctx, in.ID); err != nil {
		return nil, err
	}
	return nil, s.service.Revoke(ctx, in.ID, caller)
}
