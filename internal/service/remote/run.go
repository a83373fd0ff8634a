package remote

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Run has the server run a turn, and follows it and its follow-ups until the
// session rests. If ctx ends, the turn is cancelled.
func (c *client) Run(ctx context.Context, p service.Prompt, see func(session.Update)) (service.Result, error) {
	p.Session = cmp.Or(p.Session, service.NewID())
	// A request that was cut short might start a turn that nobody cancels.
	before, queued, err := c.begin(context.WithoutCancel(ctx), p)
	if err != nil {
		return service.Result{Session: p.Session}, err
	} else if queued && c.opts.Warn != nil {
		c.opts.Warn("the prompt is queued, and its turn has yet to begin")
	}
	return c.follow(ctx, p.Session, before, see)
}

func (c *client) Submit(ctx context.Context, p service.Prompt, delivery session.Delivery) (string, error) {
	p.Session = cmp.Or(p.Session, service.NewID())
	_, _, err := c.begin(ctx, p)
	if delivery != "" && (errors.Is(err, session.ErrBusy) || errors.Is(err, session.ErrParked)) {
		_, err = c.prompt(ctx, p.Session, wire.Prompt{Text: p.Text, Delivery: delivery}, p.Images)
	}
	return p.Session, err
}

// begin starts a turn, in a session that it makes if need be, and gives the session as it was before.
func (c *client) begin(ctx context.Context, p service.Prompt) (before wire.Session, queued bool, _ error) {
	if err := cmp.Or(state.CheckPrompt(p.Text), p.Settings.Check("setting")); err != nil {
		return before, false, err
	}
	s, err := c.session(ctx, p.Session)
	isNew := errors.Is(err, session.ErrNotFound)
	if isNew {
		// What is asked for at creation would hold for every turn.
		lasting := p.Settings.Only(func(s *settings.Setting) bool { return s.Lifetime != settings.Turn })
		err = c.do(ctx, http.MethodPost, "/v1/sessions", wire.Create{ID: p.Session, Settings: wire.Settings{Asked: lasting}})
	}
	if err != nil {
		return before, false, err
	}
	accepted, err := c.prompt(ctx, p.Session, wire.Prompt{Text: p.Text, Delivery: wire.Reject, Settings: wire.Settings{Asked: p.Settings}}, p.Images)
	switch refusal, refused := errors.AsType[*wire.Error](err); {
	case refused && errors.Is(err, session.ErrParked):
		return before, false, &service.ParkedError{Session: p.Session, Approvals: refusal.Approvals}
	case refused && isNew:
		c.discard(ctx, p.Session)
	}
	return s, accepted.Queued, err
}

// discard takes back a session whose first prompt was refused, unless someone else has used it.
func (c *client) discard(ctx context.Context, id string) {
	if s, err := c.session(ctx, id); err == nil && s.Turn == 0 {
		_ = c.do(ctx, http.MethodDelete, sessionPath(id), nil) // The refusal matters more than this failure.
	}
}

func (c *client) prompt(ctx context.Context, id string, body wire.Prompt, images []model.Image) (wire.Accepted, error) {
	for _, image := range images {
		body.Images = append(body.Images, wire.Upload{Data: image.Data})
	}
	return post[wire.Accepted](ctx, c, sessionPath(id)+"/prompts", body)
}

// Resume is like [client.Run] for a parked or crashed turn, or queued input.
// Since a server carries those on by itself, it also joins a turn that is running.
func (c *client) Resume(ctx context.Context, id string, see func(session.Update)) (service.Result, error) {
	s, err := c.root(ctx, id)
	if err == nil && !finished(s) {
		_, err = c.carryOn(context.WithoutCancel(ctx), s.ID)
	}
	if err != nil {
		return service.Result{Session: id}, err
	}
	return c.follow(ctx, s.ID, s, see)
}

func (c *client) Continue(id string) (running bool, _ error) {
	return c.carryOn(context.Background(), id)
}

func (c *client) carryOn(ctx context.Context, id string) (running bool, _ error) {
	r, err := post[wire.Resumed](ctx, c, sessionPath(id)+"/resume", nil)
	return r.Running, err
}
