// Package native is belay's own agent loop.
package native

import (
	"context"
	"errors"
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
	Models  []Choice             // the session's, and then its fallbacks
	Schema  *jsonschema.Resolved // of answers, or nil
	Retries int                  // of each step's request
	Custom

	tools []model.Tool // of the current step
	lost  lostCall
	calibration
}

// Custom is what a program puts in place of the loop's own policies. Any of it may be nil.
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
	Window int // in tokens; 0 if it is not known
	Price  func(model.Usage) model.Usage

	// Connect, if it is set, readies a model that may know its own window. It is
	// called before every step, and a window other than 0 replaces the one above.
	Connect func(ctx context.Context, show func(model.Progress)) (window int, err error)

	// LearnKey, if it is set, gets a key that is not known in advance, so that it is masked from then on.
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
		if err := l.record(t, step); err != nil {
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
