package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

var errSlowOwner = fmt.Errorf("%w: its cancellation is recorded, but its owner has not ended it yet", session.ErrBusy)

const maxQueue = 100

type promptRequest struct {
	SessionPath
	Key         string `header:"Idempotency-Key" maxLength:"255" doc:"A prompt whose key one of the session's last thousand had is not taken again"`
	Traceparent string `header:"traceparent" maxLength:"512" doc:"The span to put the turn's trace under"`
	Body        wire.Prompt
}

func (s *Server) prompt(ctx context.Context, in *promptRequest) (*response[wire.Accepted], error) {
	state, err := s.client.State(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	// Every prompt has a key, by which its event is found among those of concurrent requests.
	origin := session.Origin{Key: cmp.Or(in.Key, rand.Text()), Traceparent: in.Traceparent}
	if len(state.Queue) >= maxQueue && !state.Repeats(origin.Key) {
		return nil, fmt.Errorf("%w, or waiting: session %s has its limit of %d prompts queued", client.ErrOverloaded, in.ID, maxQueue)
	}
	if err = session.ErrRepeated; !state.Repeats(origin.Key) {
		// A caller that goes away must not leave half a prompt.
		err = s.submit(context.WithoutCancel(ctx), in.ID, state.Settings, in.Body, origin)
	}
	repeated := errors.Is(err, session.ErrRepeated)
	if repeated {
		state.Seq = 0
	} else if err != nil {
		return nil, err
	}
	accepted, err := s.find(ctx, in.ID, state.Seq, origin.Key)
	accepted.Repeated = repeated
	return respond(accepted, err)
}

func (s *Server) submit(ctx context.Context, id string, sofar session.Settings, body wire.Prompt, origin session.Origin) error {
	mayQueue := body.Delivery != wire.Reject && reflect.ValueOf(body.Settings).IsZero()
	if body.Settings.OutputSchema == nil && sofar.OutputSchema != "" {
		body.Settings.OutputSchema = s.standingSchema(ctx, id)
	}
	settings, secrets, err := s.admit(ctx, id, body.Settings, body.Secrets)
	if err != nil {
		return err
	}
	private, err := s.private(ctx, id, secrets)
	if err != nil {
		return err
	}
	p := client.Prompt{Session: id, Text: body.Text, Origin: origin, Settings: settings, Private: &private}
	for _, image := range body.Images {
		p.Images = append(p.Images, model.Image{Data: image.Data})
	}
	_, err = whenFree(ctx, s, id, func() (string, error) { return s.client.Submit(ctx, p, "") })
	if err == nil {
		err = s.supply(ctx, id, secrets)
	} else if mayQueue && (errors.Is(err, session.ErrBusy) || errors.Is(err, session.ErrParked)) {
		input := session.InputQueued{Text: p.Text, Images: p.Images, Delivery: cmp.Or(body.Delivery, session.NextTurn), Origin: origin}
		err = s.queue(ctx, id, input, secrets)
	}
	return err
}

func (s *Server) queue(ctx context.Context, id string, input session.InputQueued, secrets map[string]string) error {
	if err := s.mayContinue(ctx, id); err != nil {
		return err
	} else if err := s.supply(ctx, id, secrets); err != nil { // first, so that they are masked in the input
		return err
	}
	receipt, err := s.client.Send(ctx, id, input)
	if err == nil && !receipt.Live {
		s.client.CarryOn(receipt.Session)
	}
	return err
}

// standingSchema gives the output schema that a request created a session with, if any.
func (s *Server) standingSchema(ctx context.Context, id string) json.RawMessage {
	for e := range s.client.Log(ctx, id) {
		if first, _ := e.Body.(session.Configured); first.Served == client.ServedAPI {
			return json.RawMessage(first.OutputSchema)
		}
		break
	}
	return nil
}

// find tells what became of the last prompt with a key, among the events after a seq.
func (s *Server) find(ctx context.Context, id string, after int64, key string) (found wire.Accepted, _ error) {
	for {
		events, err := s.client.Page(ctx, id, after)
		if err != nil || len(events) == 0 {
			found.Session = id
			return found, err
		}
		for _, e := range events {
			switch b := e.Body.(type) {
			case session.InputQueued:
				if b.Key == key {
					found = wire.Accepted{Seq: e.Seq, Queued: true}
				}
			case session.TurnStarted:
				// A cluster queues every prompt, so there it is news only while the turn has yet to begin.
				if wasQueued := found.Queued && b.Input == found.Seq; wasQueued && !s.client.InCluster() {
					found.Turn = b.Turn
				} else if wasQueued || b.Key == key {
					found = wire.Accepted{Seq: e.Seq, Turn: b.Turn}
				}
			}
			after = e.Seq
		}
	}
}

func (s *Server) cancel(ctx context.Context, in *SessionPath) (*response[wire.Receipt], error) {
	ctx, stop := context.WithTimeoutCause(ctx, patience, errSlowOwner)
	defer stop()
	receipt, err := s.client.Cancel(ctx, in.ID, caller)
	if errors.Is(err, session.ErrNoTurn) { // it has just ended by itself, which is as good
		return respond(wire.Receipt{Session: in.ID}, nil)
	} else if err != nil {
		return nil, err
	}
	return respond(s.carryOn(ctx, receipt), nil)
}

// carryOn follows a command. A runner's session waits for its own caller.
func (s *Server) carryOn(ctx context.Context, r client.Receipt) wire.Receipt {
	if !r.Live && s.mayCarryOn(ctx, r.Session) {
		running, err := s.client.Continue(r.Session)
		// One that is busy or over the limit is taken up later.
		r.Live = running || r.Runnable && (errors.Is(err, session.ErrBusy) || errors.Is(err, client.ErrOverloaded))
	}
	return wire.Receipt{Session: r.Session, Live: r.Live, Pending: r.Pending, Queued: r.Queued, Grants: r.Grants}
}

func (s *Server) mayCarryOn(ctx context.Context, id string) bool {
	found, err := s.client.Session(ctx, id)
	return err == nil && (found.Served == client.ServedAPI || found.Served == "" && s.mayContinue(ctx, id) == nil)
}

func (s *Server) resume(ctx context.Context, in *SessionPath) (*response[wire.Resumed], error) {
	if err := s.mayContinue(ctx, in.ID); err != nil {
		return nil, err
	}
	state, err := s.client.State(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	running, err := whenFree(ctx, s, in.ID, func() (bool, error) { return s.client.Continue(in.ID) })
	if errors.Is(err, session.ErrBusy) {
		running, err = true, nil
	}
	return respond(wire.Resumed{Session: in.ID, After: state.Seq, Running: running}, err)
}

func (s *Server) secrets(ctx context.Context, in *with[wire.Secrets]) (*response[wire.Session], error) {
	secrets, err := s.conceal(ctx, in.ID, in.Body.Kit, in.Body.Secrets)
	if err == nil {
		err = s.supply(ctx, in.ID, secrets)
	}
	if err != nil {
		return nil, err
	}
	s.carryOn(ctx, client.Receipt{Session: in.ID})
	return s.session(ctx, &in.SessionPath)
}
