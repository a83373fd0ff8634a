// Package native is belay's own agent loop. It owns the requests to a model: their retries, fallbacks and repairs,
// and the compaction that makes room for them. It may not run a tool or end a turn, and reaches the session only through [engine.Turn].
package native

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Loop asks a model and runs its calls until it answers.
type Loop struct {
	Models  []Choice             // The session's model comes first, and then its fallbacks.
	Schema  *jsonschema.Resolved // If Schema is set, the answer must fit it.
	Retries int                  // Each request is retried up to this many times.
	Custom

	tools []model.Tool // The model is shown these tools in the current step.
	lost  lostCall
	calibration
}

// Custom is what a program puts in place of the loop's own policies. Any field may be nil.
type Custom struct {
	Retry      func(attempt int, err *model.Error) (wait time.Duration, again bool)
	CompactIf  func(tokens, window int64) bool
	Summarize  func(ctx context.Context, older []*model.Message) (string, error)
	OnRequest  func(ctx context.Context, name string, req *model.Request)
	OnResponse func(ctx context.Context, req *model.Request, reply session.StepFinished, err error)
}

// Choice is a model and what is known of it.
type Choice struct {
	Name   string
	Model  model.Model
	Window int // Window is in tokens, and is 0 if it is not known.
	Price  func(model.Usage) model.Usage

	// Connect, if it is set, readies a model that may know its own window. It is
	// called before every step, and a window other than 0 replaces the one above.
	Connect func(ctx context.Context, show func(model.Progress)) (window int, err error)

	// LearnKey, if it is set, gets a key that is not known in advance, so that the key is masked from then on.
	LearnKey func(ctx context.Context)
}

// current returns the turn's model and those that are left to fall back on.
func (l *Loop) current(s state.State) (Choice, []Choice) {
	i := max(0, slices.IndexFunc(l.Models, func(c Choice) bool { return c.Name == s.Turn.Model }))
	return l.Models[i], l.Models[i+1:]
}

// Run implements [engine.Engine]. What to do next is read from the state, so the
// loop can start at any point of a turn.
func (l *Loop) Run(ctx context.Context, t engine.Turn) error {
	l.lost = lostCall{}
	// A turn that is resumed runs calls before its first request, and they may print the key.
	if choice, _ := l.current(t.State()); choice.LearnKey != nil && len(t.State().Turn.Calls) > 0 {
		choice.LearnKey(ctx)
	}
	for {
		if err := t.Call(ctx); err != nil {
			return err
		}
		if err := nudge(t); err != nil {
			return err
		}
		if err := deadEnd(t.State()); err != nil {
			return err
		}
		if err := engine.Steer(t); err != nil {
			return err
		}
		if done, err := engine.Answered(t, l.Schema); done || err != nil {
			return err
		}
		step, err := l.step(ctx, t)
		if err != nil {
			return err
		}
		if err := record(t, step); err != nil {
			return err
		}
		if err := l.lost.askAgain(t, step); err != nil {
			return err
		}
	}
}

// deadEnd says why the turn should not go on, if it should not.
func deadEnd(s state.State) error {
	switch {
	case endedEmpty(s):
		return engine.Fail(session.ReasonEmptyReply, errors.New("the model's reply was empty"))
	case s.Turn.Stop == "":
		return engine.Looping(s)
	}
	return nil
}

// connect readies the current model, and learns its window if the model knows that.
func (l *Loop) connect(ctx context.Context, t engine.Log) error {
	choice, fallbacks := l.current(t.State())
	if choice.Connect == nil {
		return nil
	}
	w, err := choice.Connect(ctx, func(p model.Progress) { t.Delta(progress(p)) })
	if w > 0 {
		l.Models[slices.IndexFunc(l.Models, func(c Choice) bool { return c.Name == choice.Name })].Window = w
	}
	switch e, classified := errors.AsType[*model.Error](err); {
	case err == nil || classified && e.Class != model.Invalid:
		return nil // The request will meet the same failure, and can be retried.
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(fallbacks) == 0:
		return engine.Fail(session.ReasonModelError, err)
	}
	// A server that will not start is as good as down.
	if err := t.Record(session.ModelSwitched{Model: fallbacks[0].Name, Error: err.Error()}); err != nil {
		return err
	}
	return l.connect(ctx, t)
}

// record records a step, and warns if the server has read far less than it was
// sent. Ollama drops what does not fit, and answers as if all were well.
func record(t engine.Log, step session.StepFinished) error {
	s := t.State()
	if err := t.Record(step); err != nil {
		return err
	}
	read, sent := promptTokens(step.Usage), textBytes(s)
	if read < 1024 || read*mostBytesPerToken >= sent {
		return nil
	}
	return t.Record(session.Warned{Topic: "truncation", Message: fmt.Sprintf(
		"the server counted %d tokens in a prompt of about %d, so it may be dropping the rest unseen. "+
			"Give it a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH) and tell belay its size with --context-window", read, sent/4)})
}
