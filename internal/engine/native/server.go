package native

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// connect learns the window of a model that knows its own.
func (l *Loop) connect(ctx context.Context, t engine.Turn) error {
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
		return nil // the request meets the same failure, where it can be retried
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
func (l *Loop) record(t engine.Turn, step session.StepFinished) error {
	s := t.State()
	sent := len(s.System)
	for _, m := range s.Messages {
		for _, p := range m.Parts {
			if p.Kind != model.Reasoning { // servers leave out earlier reasoning
				sent += len(p.Text) + len(p.Input)
			}
		}
		for _, r := range m.Results {
			sent += len(r.Output)
		}
	}
	err := t.Record(step)
	if read := promptTokens(step.Usage); err == nil && read >= 1024 && read*mostBytesPerToken < int64(sent) {
		err = t.Record(session.Warned{Topic: "truncation", Message: fmt.Sprintf(
			"the server counted %d tokens in a prompt of about %d, so it may be dropping the rest unseen. "+
				"Give it a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH) and tell belay its size with --context-window", read, sent/4)})
	}
	return err
}
