package runner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// turn starts a turn, or carries on the turn that the request is about.
func (n *run) turn(ctx context.Context) (rest service.Result, err error) {
	leave, err := n.enter(ctx)
	if err != nil {
		return rest, err
	}
	defer leave()
	current, err := n.admitted.State(ctx)
	switch {
	case errors.Is(err, session.ErrNotFound):
		return n.begin(ctx, n.prompt(n.replay))
	case err != nil:
		return rest, err
	}
	if current.Repeats(n.answersKey()) {
		n.answers = nil
	}
	n.answers = unheard(n.answers, current)
	if len(n.answers) == 0 && current.Repeats(n.turnKey) {
		return n.again(ctx, current)
	}
	started, err := n.started(ctx, current)
	if err != nil {
		return rest, err
	}
	answersParkedTurn := current.Turn.Parked && len(n.answers) > 0
	switch {
	case n.text == "" && len(n.answers) == 0 && !current.Turn.Open: // The answers have come twice.
		n.events.resume(started, current.Turn)
		n.events.repeat(current.Turn.Result.Output)
		rest.TurnFinished = current.Turn.Result
		return rest, nil
	case current.Turn.Open && n.fits(current.Settings) && (!n.saysMore(started) || answersParkedTurn):
		return n.resume(ctx, started, current)
	case current.Turn.Parked:
		if err := n.sessions.CancelRun(ctx, n.id); err != nil {
			return rest, err
		}
	}
	return n.begin(ctx, n.followUp())
}

func (n *run) begin(ctx context.Context, text string) (service.Result, error) {
	if len(n.answers) > 0 {
		n.private.Responder = (&responder{mask: n.events.mask, answers: n.answers}).respond
	}
	return n.admitted.Begin(ctx, service.Prompt{
		Text: text, Images: n.images, Private: &n.private,
		Origin: session.Origin{Key: cmp.Or(n.answersKey(), n.turnKey), Traceparent: n.traceparent},
	}, n.see)
}

// resume carries a turn on. A new message that comes with the answers steers the turn.
func (n *run) resume(ctx context.Context, started session.Event, current state.State) (service.Result, error) {
	if n.saysMore(started) {
		// Only a turn's owner has the secrets to mask.
		text := n.sessions.Masker(kit.Masked(n.private.Secrets)...).Text(n.text)
		if err := n.admitted.Steer(ctx, text, n.images); err != nil {
			return service.Result{}, err
		}
	}
	n.events.resume(started, current.Turn)
	waiting := append([]session.ApprovalRequested{}, current.Pending()...)
	n.private.Responder = (&responder{mask: n.events.mask, answers: n.answers, waiting: waiting}).respond
	return n.admitted.Resume(ctx, &n.private, n.see)
}

// answersKey marks the turn that a request's answers began, so that they cannot be used again.
func (n *run) answersKey() string {
	var ids string
	for _, a := range n.answers {
		ids += a.ToolCallID
	}
	if ids == "" {
		return ""
	}
	return fmt.Sprintf("answers-%.16x", sha256.Sum256([]byte(ids)))
}

// saysMore reports whether a request has a message other than the prompt that began a turn.
func (p plan) saysMore(started session.Event) bool {
	turn, _ := started.Body.(session.TurnStarted)
	return p.text != "" && turn.Prompt != p.text && !strings.HasSuffix(turn.Prompt, p.closing())
}

// started finds the event that began a session's last turn, if the request may be about that turn.
func (n *run) started(ctx context.Context, s state.State) (last session.Event, _ error) {
	if !s.Turn.Open && n.text != "" {
		return last, nil
	}
	for e, err := range n.admitted.Log(ctx) {
		if err != nil {
			return last, err
		}
		if _, ok := e.Body.(session.TurnStarted); ok {
			last = e
		}
	}
	return last, nil
}

// turnKey has the text in it, so a new message is never dropped for reusing a turnId.
func turnKey(turnID, text string) string {
	if blank(turnID) || text == "" {
		return ""
	}
	return fmt.Sprintf("turn-%.16x", sha256.Sum256(encode([]string{turnID, text})))
}

// visit is a request that a session is serving.
type visit struct {
	turnKey string
	over    chan struct{}
}

// enter lets one request at a time into a session. A retry waits for the request that it repeats.
func (n *run) enter(ctx context.Context) (leave func(), _ error) {
	for mine := (visit{n.turnKey, make(chan struct{})}); ; {
		found, busy := n.busy.LoadOrStore(n.id, mine)
		if !busy {
			return func() {
				n.busy.Delete(n.id)
				close(mine.over)
			}, nil
		}
		other, _ := found.(visit)
		if n.turnKey == "" || other.turnKey != n.turnKey {
			return nil, session.ErrBusy
		}
		select {
		case <-other.over:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// again answers a retry with how its turn ended, or carries that turn on.
func (n *run) again(ctx context.Context, current state.State) (rest service.Result, _ error) {
	var started session.Event
	for e, err := range n.admitted.Log(ctx) {
		if err != nil {
			return rest, err
		}
		if b, ok := e.Body.(session.TurnStarted); ok && b.Key == n.turnKey {
			started = e
		} else if b, ok := e.Body.(session.TurnFinished); ok && started.Seq > 0 {
			n.events.resume(started, state.Turn{})
			n.events.repeat(b.Output)
			rest.TurnFinished = b
			return rest, nil
		}
	}
	if started.Seq == 0 || !n.fits(current.Settings) {
		return rest, errors.New("the turnId has been used by a request with other settings; send a new one")
	}
	n.text = ""
	return n.resume(ctx, started, current)
}
