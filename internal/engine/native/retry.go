package native

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

const (
	firstWait = 500 * time.Millisecond
	maxWait   = 30 * time.Second

	// A provider that asks for longer has run out of something, and the person
	// had better hear of it than watch a turn hang.
	maxRetryAfter = 5 * time.Minute
)

// ask gets a reply, and gives its deltas to show. It is the only place where requests
// are retried. It makes each request anew, since a repair changes the context.
func (l *Loop) ask(ctx context.Context, t engine.Turn, request func(state.State) *model.Request, show func(session.Delta)) (session.StepFinished, error) {
	repairs := &repairs{turn: t}
	showAccepted := func(d session.Delta) {
		if d.Kind != session.DeltaProgress {
			repairs.keep()
		}
		show(d)
	}
	for attempt := 1; ctx.Err() == nil; attempt++ {
		step, a, failed := l.try(ctx, t.Session(), repairs.state(), request, showAccepted)
		if failed == nil {
			repairs.keep() // A reply may have no deltas.
			return step, repairs.err
		}
		if repairs.err != nil {
			return step, repairs.err
		}
		if err := l.recordBilled(t, a, failed); err != nil {
			return step, err
		}
		failure, classified := errors.AsType[*model.Error](failed)
		if ctx.Err() != nil {
			break
		}
		if !classified {
			return step, engine.Fail(session.ReasonModelError, failed)
		}

		if repairs.add(repairsFor(failure, a)...) {
			continue
		}
		wait, hopeless := l.backoff(attempt, failure)
		_, fallbacks := l.current(a.state)
		isDown := failure.Class == model.Unavailable || failure.Class == model.Quota
		var next state.Command
		switch {
		case hopeless == nil:
			next = session.StepRetried{Attempt: attempt, Class: failure.Class, Error: failure.Message, WaitMS: wait.Milliseconds()}
		case len(fallbacks) > 0 && (isDown || failure.Class == model.RateLimit):
			next = session.ModelSwitched{Model: fallbacks[0].Name, Error: hopeless.Error()}
			attempt = 0
			repairs.onTrial = nil
		case isDown && a.untriedDocuments() && repairs.add(dropDocuments(failure.Message)):
			continue // Some servers answer a PDF with a 500 or ask for more credit, and would do so in every later turn.
		default:
			return step, engine.Fail(session.ReasonModelError, hopeless)
		}
		if err := engine.OverBudget(t.Budget()); err != nil { // Requests that fail may not spend without limit.
			return step, fmt.Errorf("%w; its last request failed: %s", err, failure.Message)
		}
		if err := t.Record(next); err != nil {
			return step, err
		}
		retry.Pause(ctx, wait)
	}
	return session.StepFinished{}, context.Cause(ctx)
}

// try makes one request.
func (l *Loop) try(ctx context.Context, id string, s state.State, request func(state.State) *model.Request, show func(session.Delta)) (session.StepFinished, attempt, error) {
	a := attempt{state: s, req: request(s)}
	a.choice, _ = l.current(s)
	a.req.Session = id
	if l.OnRequest != nil {
		l.OnRequest(ctx, a.choice.Name, a.req)
	}
	step, err := l.stream(ctx, a.choice, a.req, func(d session.Delta) {
		if d.Kind != session.DeltaProgress {
			a.streamed += len(d.Text)
		}
		show(d)
	})
	step.Model = a.choice.Name
	// If a provider that has counted tokens before reports none, its stream was cut before the last event.
	hasCounted := a.state.Measured.Tokens > 0
	if err == nil && hasCounted && promptTokens(step.Usage)+step.Usage.Output == 0 {
		step.Usage, _ = l.complete(a, step.Usage)
	}
	if l.OnResponse != nil {
		l.OnResponse(ctx, a.req, step, withoutBill(err))
	}
	return step, a, err
}

// backoff says how long to wait after a failed attempt, or else gives no wait and says why not to go on.
func (l *Loop) backoff(attempt int, e *model.Error) (time.Duration, error) {
	switch {
	case l.Retry != nil && e.Class != model.Overflow: // An overflow is left to compaction.
		wait, again := l.Retry(attempt, e)
		if !again {
			return 0, e
		}
		return wait, nil
	case e.Class != model.Unavailable && e.Class != model.RateLimit:
		return 0, e
	case e.RetryAfter > maxRetryAfter:
		return 0, fmt.Errorf("%w (it asks for a wait of %v, and belay waits at most %v)", e, e.RetryAfter.Round(time.Second), maxRetryAfter)
	case attempt > l.Retries:
		return 0, fmt.Errorf("%w (gave up after attempt %d)", e, attempt)
	}
	wait := min(firstWait<<min(attempt-1, 10), maxWait)
	jitter := rand.N(wait / 2) // Sessions that failed together should not return together.
	if e.RetryAfter > 0 {
		return max(e.RetryAfter, wait/2) + jitter, nil
	}
	return wait - jitter, nil
}

// repair takes something that a provider may have refused out of the context.
type repair interface {
	state.Command
	session.Body
}

// repairs holds the repairs of one request. Each is only a guess at why the request was refused, so none is
// recorded until the provider has accepted the request. A repair that did not help thus loses nothing.
type repairs struct {
	turn    engine.Log
	onTrial []repair
	err     error // This is set if a repair could not be recorded.
}

// state gives the turn's state as it would be with the repairs.
func (r *repairs) state() state.State {
	s := r.turn.State()
	for _, repair := range r.onTrial {
		s = after(s, repair)
	}
	return s
}

// add puts on trial the first candidate that changes the context, and reports whether there was one.
func (r *repairs) add(candidates ...repair) bool {
	s := r.state()
	for _, repair := range candidates {
		if !slices.Equal(after(s, repair).Messages, s.Messages) {
			r.onTrial = append(r.onTrial, repair)
			return true
		}
	}
	return false
}

// keep records the repairs that are on trial.
func (r *repairs) keep() {
	for _, repair := range r.onTrial {
		if r.err == nil {
			r.err = r.turn.Record(repair)
		}
	}
	r.onTrial = nil
}

// repairsFor gives the repairs that may mend a refusal, the likeliest first.
func repairsFor(e *model.Error, a attempt) []repair {
	images, documents := session.ImagesDropped{Reason: e.Message}, dropDocuments(e.Message)
	switch {
	case e.Class == model.BadImage && a.untriedDocuments(): // Servers refuse a PDF by listing the types that they do take.
		return []repair{documents}
	case e.Class == model.BadImage:
		return []repair{images, documents}
	case e.Class == model.BadReasoning:
		return []repair{session.ReasoningDropped{Reason: e.Message}}
	case e.Class != model.Invalid:
		return nil
	// No two servers word these refusals alike, so what is new in the request is the suspect.
	case a.suspectsImages() && !a.untriedDocuments():
		return []repair{images}
	case provider.HasDocuments(a.req.Messages):
		return []repair{documents}
	}
	return nil
}

// untriedDocuments reports whether the request holds a PDF that its model has not yet replied to.
func (a attempt) untriedDocuments() bool {
	return provider.HasDocuments(since(a.req.Messages, a.isOwnReply))
}

// suspectsImages reports whether the model has replied before, and images have been added since.
func (a attempt) suspectsImages() bool {
	return slices.ContainsFunc(a.req.Messages, a.isOwnReply) && slices.ContainsFunc(since(a.req.Messages, a.isOwnReply), hasImages)
}

func (a attempt) isOwnReply(m *model.Message) bool { return isReply(m) && m.Model == a.choice.Name }

func hasImages(m *model.Message) bool {
	return len(m.Images) > 0 || slices.ContainsFunc(m.Results, func(r model.Result) bool { return len(r.Images) > 0 })
}
