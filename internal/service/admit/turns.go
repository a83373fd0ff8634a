package admit

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

const (
	maxQueue = 100

	// Patience bounds the wait for a turn's owner, which may be another process, to end the turn.
	Patience = 30 * time.Second
)

// Prompt starts a turn, or queues the prompt behind the open one, and tells what became of it.
func (c *Service) Prompt(ctx context.Context, id string, body wire.Prompt, origin session.Origin) (wire.Accepted, error) {
	state, err := c.State(ctx, id)
	if err != nil {
		return wire.Accepted{}, err
	}
	// Every prompt has a key, by which its event is found among those of concurrent requests.
	origin.Key = cmp.Or(origin.Key, rand.Text())
	switch {
	case state.Repeats(origin.Key):
		err = session.ErrRepeated
	case len(state.Queue) >= maxQueue:
		err = fmt.Errorf("%w, or waiting: session %s has its limit of %d prompts queued", service.ErrOverloaded, id, maxQueue)
	default: // A caller that goes away must not leave half a prompt.
		err = c.submit(context.WithoutCancel(ctx), id, body, origin)
	}
	repeated := errors.Is(err, session.ErrRepeated)
	if repeated {
		state.Seq = 0
	} else if err != nil {
		return wire.Accepted{}, err
	}
	accepted, err := c.find(ctx, id, state.Seq, origin.Key)
	accepted.Repeated = repeated
	return accepted, err
}

func (c *Service) submit(ctx context.Context, id string, body wire.Prompt, origin session.Origin) error {
	mayQueue := body.Delivery != wire.Reject && reflect.ValueOf(body.Settings).IsZero()
	settings, secrets, err := c.admit(ctx, id, body.Settings, body.Secrets)
	if err != nil {
		return err
	}
	all, err := c.withKept(ctx, id, secrets)
	if err != nil {
		return err
	}
	p := service.Prompt{Session: id, Text: body.Text, Origin: origin, Settings: settings, Private: &service.Private{Secrets: all}}
	for _, image := range body.Images {
		p.Images = append(p.Images, model.Image{Data: image.Data})
	}
	_, err = WhenFree(ctx, c, id, func() (string, error) { return c.Submit(ctx, p, "") })
	if err == nil {
		err = c.keep(ctx, id, secrets)
	} else if mayQueue && (errors.Is(err, session.ErrBusy) || errors.Is(err, session.ErrParked)) {
		input := session.InputQueued{Text: p.Text, Images: p.Images, Delivery: cmp.Or(body.Delivery, session.NextTurn), Origin: origin}
		err = c.queue(ctx, id, input, secrets)
	}
	return err
}

func (c *Service) queue(ctx context.Context, id string, input session.InputQueued, secrets map[string]string) error {
	if err := c.mayContinue(ctx, id); err != nil {
		return err
	}
	if err := c.keep(ctx, id, secrets); err != nil { // They come first, so that they are masked in the input.
		return err
	}
	receipt, err := c.Send(ctx, id, input)
	if err == nil && !receipt.Live {
		c.CarryOn(receipt.Session)
	}
	return err
}

// find tells what became of the last prompt with a key, among the events after a seq.
func (c *Service) find(ctx context.Context, id string, after int64, key string) (found wire.Accepted, _ error) {
	for {
		events, err := c.Page(ctx, id, after)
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
				if wasQueued := found.Queued && b.Input == found.Seq; wasQueued && !c.Worker.Queue.Dispatches() {
					found.Turn = b.Turn
				} else if wasQueued || b.Key == key {
					found = wire.Accepted{Seq: e.Seq, Turn: b.Turn}
				}
			}
			after = e.Seq
		}
	}
}

// Follow carries a session on after a command, if the server may. A runner's session waits for its own caller.
func (c *Service) Follow(ctx context.Context, r service.Receipt) service.Receipt {
	if !r.Live && c.mayCarryOn(ctx, r.Session) {
		running, err := c.Continue(r.Session)
		// A session that is busy or over the limit is taken up later.
		r.Live = running || r.Runnable && (errors.Is(err, session.ErrBusy) || errors.Is(err, service.ErrOverloaded))
	}
	return r
}

func (c *Service) mayCarryOn(ctx context.Context, id string) bool {
	found, err := c.Session(ctx, id)
	return err == nil && (found.Served == service.ServedAPI || found.Served == "" && c.mayContinue(ctx, id) == nil)
}

// TakeUp starts whatever a session has to do, and says where to follow it from.
func (c *Service) TakeUp(ctx context.Context, id string) (wire.Resumed, error) {
	if err := c.mayContinue(ctx, id); err != nil {
		return wire.Resumed{}, err
	}
	state, err := c.State(ctx, id)
	if err != nil {
		return wire.Resumed{}, err
	}
	running, err := WhenFree(ctx, c, id, func() (bool, error) { return c.Continue(id) })
	if errors.Is(err, session.ErrBusy) {
		running, err = true, nil
	}
	return wire.Resumed{Session: id, After: state.Seq, Running: running}, err
}

// WhenFree tries again while a session is owned with no turn running. An owner tidies up
// after it has recorded a turn's end, and a caller that has seen that end expects it to be free.
func WhenFree[T any](ctx context.Context, c *Service, id string, try func() (T, error)) (T, error) {
	for deadline := time.Now().Add(Patience); ; time.Sleep(10 * time.Millisecond) {
		result, err := try()
		if !errors.Is(err, session.ErrBusy) || errors.Is(err, owner.ErrDispatched) || time.Now().After(deadline) {
			return result, err
		}
		if state, stateErr := c.State(ctx, id); stateErr != nil || state.Turn.Open && !state.Turn.Parked {
			return result, err
		}
	}
}
