package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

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

// follower shows a session until it rests. The stream does not say when that
// is, so it asks the server whenever a turn ends or parks.
type follower struct {
	*client
	see       func(session.Update)
	messages  <-chan message
	seq       int64 // The events up to this seq have been shown.
	queued    int   // This many inputs were in the queue at that seq.
	abstained map[string]bool
	result    service.Result
}

type message struct {
	update session.Update
	err    error
}

// errOvertaken means that the session has gone on to somebody else's prompt.
var errOvertaken = errors.New("another prompt has begun")

func (c *client) follow(ctx context.Context, id string, from wire.Session, see func(session.Update)) (service.Result, error) {
	// The stream outlives ctx, to show how a cancelled turn ends.
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	messages := make(chan message)
	go func() {
		defer close(messages)
		for u, err := range c.Watch(lasting, id, from.Seq) {
			select {
			case messages <- message{u, err}:
			case <-lasting.Done():
				return
			}
		}
	}()
	f := &follower{c, see, messages, from.Seq, from.Queued, map[string]bool{}, service.Result{Session: id, Idle: true}}
	err := f.showToRest(ctx)
	if err != nil && ctx.Err() != nil && !errors.Is(err, errOvertaken) {
		err = f.cancel(lasting)
	}
	if errors.Is(err, errOvertaken) {
		err = nil
	}
	return f.result, err
}

// showToRest shows the session until it has nothing to do, and puts the approvals that it parks on to the responder.
func (f *follower) showToRest(ctx context.Context) error {
	for {
		s, err := f.showToPause(ctx)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(s.Approvals, func(r session.ApprovalRequested) bool { return !f.abstained[r.Approval] })
		if i < 0 || f.opts.Responder == nil {
			f.rest(s)
			return nil
		}
		if err := f.ask(ctx, s.Approvals[i]); err != nil {
			return err
		}
	}
}

// showToPause shows the session until it has ended or parked, and says how it then stands.
func (f *follower) showToPause(ctx context.Context) (s wire.Session, err error) {
	for resting := false; !resting && err == nil; {
		err = throughOutage(ctx, func() (err error) {
			s, resting, err = f.check(ctx)
			return err
		})
		if err == nil && !resting {
			err = f.showUntil(ctx, mayRest)
		}
	}
	if err == nil && f.seq < s.Seq {
		err = f.showUntil(ctx, func(e session.Event) bool { return e.Seq >= s.Seq })
	}
	return s, err
}

// check reports whether the session has nothing to do. If it has, an event that [mayRest] is yet to be shown.
func (f *follower) check(ctx context.Context) (s wire.Session, resting bool, err error) {
	if s, err = f.session(ctx, f.result.Session); err != nil || finished(s) || running(s) {
		return s, finished(s), err
	}
	// Only by trying can the server tell whether an answer lets a parked turn go on.
	moves, err := f.carryOn(ctx, s.ID)
	return s, !moves && len(s.Approvals) > 0, err
}

func mayRest(e session.Event) bool {
	switch e.Body.(type) {
	case session.TurnFinished, session.TurnParked, session.InputDropped:
		return true
	}
	return false
}

func (f *follower) rest(s wire.Session) {
	f.result.Approvals, f.result.Parked = s.Approvals, len(s.Approvals) > 0
	if f.result.Outcome == "" && s.Result != nil {
		f.result.TurnFinished = *s.Result
	}
}

// showUntil shows updates up to and including an event.
func (f *follower) showUntil(ctx context.Context, last func(session.Event) bool) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case m, ok := <-f.messages:
			if !ok {
				return errors.New("the session's stream has ended")
			} else if m.err != nil {
				return m.err
			}
			e, isEvent := m.update.(session.Event)
			if f.result.Outcome != "" && f.beginsPrompt(e) {
				return errOvertaken
			}
			f.see(m.update)
			if !isEvent {
				continue
			}
			f.note(e)
			if last(e) {
				return nil
			}
		}
	}
}

// beginsPrompt tells a new prompt's events from those of a queued follow-up.
func (f *follower) beginsPrompt(e session.Event) bool {
	started, isStart := e.Body.(session.TurnStarted)
	_, isConfigured := e.Body.(session.Configured)
	return isConfigured && f.queued == 0 || isStart && started.Input == 0
}

// note counts the queue, and keeps the last ending or, if a turn did not complete, the first such ending.
func (f *follower) note(e session.Event) {
	f.seq, f.result.Idle = e.Seq, false
	switch b := e.Body.(type) {
	case session.InputQueued:
		f.queued++
	case session.InputDelivered:
		f.queued -= len(b.Inputs)
	case session.InputDropped:
		f.queued -= len(b.Inputs)
	case session.TurnStarted:
		f.queued = max(0, f.queued-1) // If any input is queued, the turn is that of the oldest.
	case session.TurnFinished:
		if f.result.Outcome == "" || f.result.Outcome == session.Completed {
			f.result.TurnFinished = b
		}
	}
}

// ask puts an approval to the responder, and withdraws it if the turn moves on meanwhile.
func (f *follower) ask(ctx context.Context, r session.ApprovalRequested) error {
	asking, withdraw := context.WithCancel(ctx)
	defer withdraw()
	answers := make(chan session.Answer, 1)
	go func() {
		defer withdraw()
		answer, err := f.opts.Responder(asking, service.Question{Session: f.result.Session, ApprovalRequested: r})
		if err != nil {
			answer = session.Answer{}
		}
		answers <- answer
	}()
	err := f.showUntil(asking, func(e session.Event) bool {
		resolved, _ := e.Body.(session.ApprovalResolved)
		_, resumed := e.Body.(session.TurnResumed)
		return resolved.Approval == r.Approval || resumed || mayRest(e)
	})
	withdraw()
	answer := <-answers
	answer.Approval = r.Approval
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && !errors.Is(err, context.Canceled):
		return err
	case answer.Decision == "":
		f.abstained[r.Approval] = err != nil // A question that was withdrawn may be asked again.
		return nil
	}
	return throughOutage(ctx, func() error {
		if _, err := f.Answer(ctx, answer); !errors.Is(err, session.ErrAnswered) {
			return err
		}
		return nil
	})
}

// cancel ends the turn, and shows how it ended.
func (f *follower) cancel(ctx context.Context) error {
	if _, err := f.Cancel(ctx, f.result.Session, ""); err != nil && !errors.Is(err, session.ErrNoTurn) {
		return fmt.Errorf("the turn could not be cancelled, and may go on: %w", err)
	}
	s, err := f.session(ctx, f.result.Session)
	if err == nil && f.seq < s.Seq {
		err = f.showUntil(ctx, func(e session.Event) bool { return e.Seq >= s.Seq || f.result.Outcome == session.Interrupted })
	}
	s.Approvals = nil // Any approvals belong to a follow-up.
	f.rest(s)
	return err
}
