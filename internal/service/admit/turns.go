package admit

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/resolve"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

const (
	maxQueue = 100

	// patience bounds the wait for a turn's owner, which may be another process, to end the turn.
	patience = 30 * time.Second
)

// Prompt starts a turn, or queues the prompt behind the open one, and tells what became of it.
func (s Session) Prompt(ctx context.Context, body wire.Prompt, origin session.Origin) (wire.Accepted, error) {
	c, id := s.c, s.id
	current, err := c.local.State(ctx, id)
	if err != nil {
		return wire.Accepted{}, err
	}
	// Every prompt has a key, by which its event is found among those of concurrent requests.
	origin.Key = cmp.Or(origin.Key, rand.Text())
	switch {
	case current.Repeats(origin.Key):
		err = state.ErrRepeated
	case len(current.Queue) >= maxQueue:
		err = fmt.Errorf("%w, or waiting: session %s has its limit of %d prompts queued", service.ErrOverloaded, id, maxQueue)
	default: // A caller that goes away must not leave half a prompt.
		err = c.submit(context.WithoutCancel(ctx), id, body, origin)
	}
	repeated := errors.Is(err, state.ErrRepeated)
	if repeated {
		current.Seq = 0
	} else if err != nil {
		return wire.Accepted{}, err
	}
	accepted, err := c.find(ctx, id, current.Seq, origin.Key)
	accepted.Repeated = repeated
	return accepted, err
}

func (c *Service) submit(ctx context.Context, id string, body wire.Prompt, origin session.Origin) error {
	admitted, secrets, err := c.admit(ctx, id, body.Settings, body.Secrets)
	if err != nil {
		return err
	}
	all, err := c.withKept(ctx, id, secrets)
	if err != nil {
		return err
	}
	p := service.Prompt{Session: id, Text: body.Text, Origin: origin, Settings: admitted, Private: &service.Private{Secrets: all}}
	for _, image := range body.Images {
		p.Images = append(p.Images, model.Image{Data: image.Data})
	}
	_, err = whenFree(ctx, Session{c, id}, func() (string, error) { return c.local.Submit(ctx, p, "") })
	if err == nil {
		return c.keep(ctx, id, secrets)
	}
	isOpen := errors.Is(err, session.ErrBusy) || errors.Is(err, session.ErrParked)
	if !isOpen || body.Delivery == wire.Reject || c.changesSettings(ctx, id, body.Settings, admitted) {
		return err
	}
	input := session.InputQueued{Text: p.Text, Images: p.Images, Delivery: cmp.Or(body.Delivery, session.NextTurn), Asked: resolve.ForTurn(admitted), Origin: origin}
	return c.queue(ctx, id, input, secrets)
}

// changesSettings reports whether a prompt's settings keep it from being queued. Generated clients
// write out every zero, so a zero counts only if the session's next turn would differ for it.
func (c *Service) changesSettings(ctx context.Context, id string, body wire.Settings, admitted settings.Layer) bool {
	if body.Kit != nil || len(settings.Of(body.Asked.Settings).Object()) > 0 {
		return true
	}
	if len(body.Asked.Object()) == 0 {
		return false
	}
	current, err := c.local.State(ctx, id)
	if err != nil {
		return true
	}
	with, err := c.preview(current, admitted)
	without, plainErr := c.preview(current, settings.Of(admitted.Settings))
	return err != nil || plainErr != nil || !reflect.DeepEqual(settings.Of(with).Object(), settings.Of(without).Object())
}

func (c *Service) queue(ctx context.Context, id string, input session.InputQueued, secrets map[string]string) error {
	if err := c.mayContinue(ctx, id); err != nil {
		return err
	}
	if err := c.keep(ctx, id, secrets); err != nil { // They come first, so that they are masked in the input.
		return err
	}
	receipt, err := c.local.Send(ctx, id, input)
	if err == nil && !receipt.Live {
		c.local.CarryOn(receipt.Session)
	}
	return err
}

// find tells what became of the last prompt with a key, among the events after a seq.
func (c *Service) find(ctx context.Context, id string, after int64, key string) (found wire.Accepted, _ error) {
	for {
		events, err := c.local.Home.Store.Read(ctx, id, after)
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
				if wasQueued := found.Queued && b.Input == found.Seq; wasQueued && !c.local.Worker.Queue.Dispatches() {
					found.Turn = b.Turn
				} else if wasQueued || b.Key == key {
					found = wire.Accepted{Seq: e.Seq, Turn: b.Turn}
				}
			}
			after = e.Seq
		}
	}
}

// follow carries a session on after a command, if the server may. A runner's session waits for its own caller.
func (c *Service) follow(ctx context.Context, r service.Receipt) service.Receipt {
	if !r.Live && c.mayCarryOn(ctx, r.Session) {
		running, err := c.local.Continue(r.Session)
		// A session that is busy or over the limit is taken up later.
		r.Live = running || r.Runnable && (errors.Is(err, session.ErrBusy) || errors.Is(err, service.ErrOverloaded))
	}
	return r
}

func (c *Service) mayCarryOn(ctx context.Context, id string) bool {
	found, err := c.local.Session(ctx, id)
	return err == nil && (found.Served == service.ServedAPI || found.Served == "" && c.mayContinue(ctx, id) == nil)
}

// Resume starts whatever a session has to do, and says where to follow it from.
func (s Session) Resume(ctx context.Context) (wire.Resumed, error) {
	if err := s.c.mayContinue(ctx, s.id); err != nil {
		return wire.Resumed{}, err
	}
	current, err := s.c.local.State(ctx, s.id)
	if err != nil {
		return wire.Resumed{}, err
	}
	running, err := whenFree(ctx, s, func() (bool, error) { return s.c.local.Continue(s.id) })
	if errors.Is(err, session.ErrBusy) {
		running, err = true, nil
	}
	return wire.Resumed{Session: s.id, After: current.Seq, Running: running}, err
}

var errSlowOwner = fmt.Errorf("%w: its cancellation is recorded, but its owner has not ended it yet", session.ErrBusy)

// Cancel ends the open turn. Between turns it drops the queue.
func (s Session) Cancel(ctx context.Context) (service.Receipt, error) {
	ctx, stop := context.WithTimeoutCause(ctx, patience, errSlowOwner)
	defer stop()
	receipt, err := s.c.local.Cancel(ctx, s.id, caller)
	if errors.Is(err, session.ErrNoTurn) { // The turn has just ended by itself, which is as good.
		return service.Receipt{Session: s.id}, nil
	}
	if err != nil {
		return receipt, err
	}
	return s.c.follow(ctx, receipt), nil
}

// Answer answers an approval or a question of a session that the server may act on, and carries that session on.
func (c *Service) Answer(ctx context.Context, approval string, body wire.Answer) (receipt service.Receipt, err error) {
	if err := c.reachApproval(ctx, approval); err != nil {
		return receipt, err
	}
	by := caller
	if body.By != "" {
		by += ":" + body.By
	}
	switch {
	case body.Result == nil:
		receipt, err = c.local.Answer(ctx, session.Answer{Approval: approval, Decision: body.Decision, Reason: body.Reason, By: by})
	case body.Decision == session.Deny || body.Reason != "":
		err = fmt.Errorf("%w answer: a result goes with neither a denial nor a reason", session.ErrInvalid)
	default:
		receipt, err = c.local.Reply(ctx, approval, text(body.Result), by)
	}
	if err != nil {
		return receipt, err
	}
	return c.follow(context.WithoutCancel(ctx), receipt), nil
}

// text gives a JSON string's value, and other JSON as it is.
func text(value json.RawMessage) string {
	var s *string
	if json.Unmarshal(value, &s) != nil || s == nil {
		return string(value)
	}
	return *s
}

// Revoke takes back a grant, by the ID of the approval that gave it.
func (c *Service) Revoke(ctx context.Context, approval string) error {
	if err := c.reachApproval(ctx, approval); err != nil {
		return err
	}
	return c.local.Revoke(ctx, approval, caller)
}

func (c *Service) reachApproval(ctx context.Context, id string) error {
	events, err := c.local.Home.Store.Approval(ctx, id)
	if err == nil {
		_, err = c.Open(ctx, events[0].Session)
	}
	return err
}

// mayContinue refuses to feed or carry on a turn that the CLI began under a looser
// policy than the server's.
func (c *Service) mayContinue(ctx context.Context, id string) error {
	current, err := c.local.State(ctx, id)
	has := current.Settings
	if err != nil || has.Served != "" {
		return err
	}
	admitted, err := c.Admit(ctx, id, service.ServedAPI, settings.Layer{}, nil)
	if err != nil {
		return err
	}
	gets, err := c.preview(current, admitted)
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
