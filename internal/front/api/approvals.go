package api

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/session"
)

// ApprovalPath is exported only because huma fills no field of an unexported type.
type ApprovalPath struct {
	ID string `path:"id"`
}

func (s *Server) reachApproval(ctx context.Context, id string) error {
	events, err := s.client.Approval(ctx, id)
	if err != nil {
		return err
	}
	return s.client.Check(ctx, events[0].Session)
}

type answerRequest struct {
	ApprovalPath
	Body wire.Answer
}

func (s *Server) answer(ctx context.Context, in *answerRequest) (*response[wire.Receipt], error) {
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
		receipt, err = s.client.Answer(ctx, session.Answer{Approval: in.ID, Decision: body.Decision, Reason: body.Reason, By: by})
	case body.Decision == session.Deny || body.Reason != "":
		err = fmt.Errorf("%w answer: a result goes with neither a denial nor a reason", session.ErrInvalid)
	default:
		receipt, err = s.client.Reply(ctx, in.ID, text(body.Result), by)
	}
	if err != nil {
		return nil, err
	}
	return respond(s.client.Follow(context.WithoutCancel(ctx), receipt), nil)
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
	return whole(s.client.Grants(ctx, in.ID))
}

func (s *Server) revoke(ctx context.Context, in *ApprovalPath) (*nothing, error) {
	if err := s.reachApproval(ctx, in.ID); err != nil {
		return nil, err
	}
	return nil, s.client.Revoke(ctx, in.ID, caller)
}
