package native

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/belay/belay/internal/books"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/retry"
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

// ask gets a reply, and gives its deltas to show. It is the only place where
// requests are retried, and makes each anew, since a repair changes the state.
func (l *Loop) ask(ctx context.Context, t engine.Turn, request func(session.State) *model.Request, show func(session.Delta)) (session.StepFinished, error) {
	for attempt := 1; ctx.Err() == nil; attempt++ {
		step, a, failed := l.try(ctx, t, request, show)
		if failed == nil {
			return step, nil
		}
		if err := l.recordBilled(t, a, failed); err != nil {
			return step, err
		}
		failure, classified := errors.AsType[*model.Error](failed)
		if ctx.Err() != nil {
			break
		} else if !classified {
			return step, engine.Fail(session.ReasonModelError, failed)
		}

		if repaired, err := repair(t, repairsFor(failure, a)...); err != nil {
			return step, err
		} else if repaired {
			continue
		}
		wait, hopeless := l.backoff(attempt, failure)
		if hopeless != nil {
			switched, err := l.giveUp(t, a, failure, hopeless)
			if err != nil {
				return step, err
			}
			if switched {
				attempt = 0
			}
			continue
		}
		if err := overBudgetAfter(t, failure); err != nil {
			return step, err
		}
		retried := session.StepRetried{Attempt: attempt, Class: failure.Class, Error: failure.Message, WaitMS: wait.Milliseconds()}
		if err := t.Record(retried); err != nil {
			return step, err
		}
		retry.Pause(ctx, wait)
	}
	return session.StepFinished{}, context.Cause(ctx)
}

// try makes one request.
func (l *Loop) try(ctx context.Context, t engine.Turn, request func(session.State) *model.Request, show func(session.Delta)) (session.StepFinished, attempt, error) {
	a := attempt{state: t.State()}
	a.choice, _ = l.current(a.state)
	a.req = request(a.state)
	a.req.Session = t.Session()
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
	// A provider that has counted before did not work for nothing: the stream was cut before its last event.
	counts := books.Of(&a.state).Measured.Tokens > 0
	if err == nil && counts && promptTokens(step.Usage)+step.Usage.Output == 0 {
		step.Usage, _ = l.complete(a, step.Usage)
	}
	if l.OnResponse != nil {
		l.OnResponse(ctx, a.req, step, withoutBill(err))
	}
	return step, a, err
}

// overBudgetAfter keeps requests that fail from spending without limit.
func overBudgetAfter(t engine.Turn, failure *model.Error) error {
	if err := engine.OverBudget(t.Budget()); err != nil {
		return fmt.Errorf("%w; its last request failed: %s", err, failure.Message)
	}
	return nil
}

// giveUp is for a request that is not to be sent again as it is. It moves to a
// fallback or takes out a PDF that may be the cause, or else fails the turn.
func (l *Loop) giveUp(t engine.Turn, a attempt, failure *model.Error, why error) (switched bool, _ error) {
	_, fallbacks := l.current(a.state)
	down := failure.Class == model.Unavailable || failure.Class == model.Quota
	switch {
	case len(fallbacks) > 0 && (down || failure.Class == model.RateLimit):
		if err := overBudgetAfter(t, failure); err != nil {
			return false, err
		}
		return true, t.Record(session.ModelSwitched{Model: fallbacks[0].Name, Error: why.Error()})
	case down && a.untriedDocuments():
		// Some servers answer a PDF with a 500 or ask for more credit, and would do so in every later turn.
		return false, t.Record(dropDocuments(failure.Message))
	}
	return false, engine.Fail(session.ReasonModelError, why)
}

// repairsFor gives the commands that may take what a provider refused out of the context, the likeliest first.
func repairsFor(e *model.Error, a attempt) []session.Command {
	images, documents := session.ImagesDropped{Reason: e.Message}, dropDocuments(e.Message)
	switch {
	case e.Class == model.BadImage && a.untriedDocuments(): // servers list the types that they do take
		return []session.Command{documents}
	case e.Class == model.BadImage:
		return []session.Command{images, documents}
	case e.Class == model.BadReasoning:
		return []session.Command{session.ReasoningDropped{Reason: e.Message}}
	case e.Class == model.Invalid && provider.HasDocuments(a.req.Messages): // no two servers word the refusal of a PDF alike
		return []session.Command{documents}
	case e.Class == model.Invalid && a.suspectsImages():
		return []session.Command{images}
	}
	return nil
}

// repair records commands until one changes the context, and reports whether one did.
func repair(t engine.Turn, commands ...session.Command) (bool, error) {
	before := t.State().Messages
	for _, cmd := range commands {
		if err := t.Record(cmd); err != nil {
			return false, err
		}
		if !slices.Equal(t.State().Messages, before) {
			return true, nil
		}
	}
	return false, nil
}

// backoff says how long to wait after a failed attempt, or why not to go on.
func (l *Loop) backoff(attempt int, e *model.Error) (time.Duration, error) {
	switch {
	case l.Retry != nil && e.Class != model.Overflow: // that one is for compaction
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
	jitter := rand.N(wait / 2) // so that sessions that failed together do not return together
	if e.RetryAfter > 0 {
		return max(e.RetryAfter, wait/2) + jitter, nil
	}
	return wait - jitter, nil
}
