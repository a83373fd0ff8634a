package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// step gets the next reply, making room for it first if the window is nearly
// full, and again if the provider says that it is.
func (l *Loop) step(ctx context.Context, t engine.Turn) (session.StepFinished, error) {
	if err := l.prepare(ctx, t); err != nil {
		return session.StepFinished{}, err
	}
	for overflows := 0; ; {
		step, err := l.ask(ctx, t, l.request, t.Delta)
		if !isOverflow(err) {
			return step, err
		}
		s := t.State()
		lastChance := overflows > 0 || s.Settings.NoCompaction
		if provider.HasDocuments(s.Messages) && (lastChance || l.documentsOverflow(s)) {
			if err := t.Record(dropDocuments("the request was too large with it")); err != nil {
				return step, err
			}
			continue
		}
		switch {
		case s.Settings.NoCompaction:
			return step, engine.Fail(session.ReasonContextFull, fmt.Errorf("the context window is full, and compaction is off: %w", err))
		case overflows == maxOverflows || l.hopeless(s, overflows > 0):
			return step, engine.Fail(session.ReasonContextFull, fmt.Errorf("no room can be made in the context window: %w", err))
		}
		// Whatever the window was thought to be, it is smaller than this request.
		w := window(l.size(s) * 3 / 4)
		if known := l.window(s); known > 0 {
			w = min(w, known)
		}
		keep := w.keep()
		if overflows > 0 {
			w, keep = w>>overflows, 0
		}
		if err := l.compact(ctx, t, session.Overflow, w, l.cut(s.Messages, keep)); err != nil {
			return step, err
		}
		overflows++
	}
}

// prepare chooses a step's model and tools, and makes the context fit the model's window.
func (l *Loop) prepare(ctx context.Context, t engine.Turn) error {
	if _, err := t.Offer(ctx); err != nil {
		return err
	}
	if err := l.connect(ctx, t); err != nil {
		return err
	}
	l.tools = t.Shown(int(l.window(t.State())))
	l.calibrate(t.State())
	if err := l.fitDocuments(t); err != nil {
		return err
	}
	return l.compactIfFull(ctx, t)
}

// maxOverflows is how many compactions one step may take, each harder than the last.
const maxOverflows = 3

// after returns a copy of the state as a change to its context would leave it.
func after(s state.State, b session.Body) state.State {
	_ = s.Apply(session.Event{Seq: s.Seq + 1, Body: b}) // Apply refuses only a gap or an unknown type.
	return s
}

// hopeless reports whether compaction cannot help, because the part that it must keep, above all the prompt, is itself too large.
func (l *Loop) hopeless(s state.State, tried bool) bool {
	s.Measured = state.Measurement{}
	least, known := l.size(after(s, session.ContextCompacted{FirstKept: math.MaxInt64})), int64(l.window(s))
	isOnlyPrompt := len(s.Messages) == 1 && s.Origins[0] != 0
	farTooLong := known > 0 && least > 2*known
	gainsLittle := tried && least > l.size(s)*9/10
	return isOnlyPrompt || farTooLong || gainsLittle
}

func isOverflow(err error) bool {
	e, ok := errors.AsType[*model.Error](err)
	return ok && e.Class == model.Overflow
}

func (l *Loop) compactIfFull(ctx context.Context, t engine.Turn) error {
	s := t.State()
	w := l.window(s)
	if s.CompactionDue {
		return l.compact(ctx, t, session.Manual, cmp.Or(w, window(max(2*l.size(s), 16384))), len(s.Messages))
	}
	switch {
	case s.Settings.NoCompaction:
		return nil
	case l.CompactIf != nil:
		if !l.CompactIf(l.size(s), int64(w)) {
			return nil
		}
		// The program finds the context full, so the window is taken to be only a little larger than the context.
		w = min(cmp.Or(w, math.MaxInt64), window(l.size(s)*4/3))
	case w == 0 || l.size(s) <= int64(w)-w.reserve():
		return nil
	}
	// The first message is a summary or holds a prompt. If the rest is little, a
	// compaction would free nothing, and another would follow at every step.
	at := l.cut(s.Messages, w.keep())
	if l.tokens(s.Messages[1:at]...) < w.reserve()/2 || l.hopeless(s, false) {
		return nil
	}
	return l.compact(ctx, t, session.Threshold, w, at)
}

// compact replaces the messages before an index with a summary.
func (l *Loop) compact(ctx context.Context, t engine.Turn, why session.Trigger, w window, at int) error {
	hooks, err := t.BeforeCompaction(ctx, why)
	if hooks.Block != "" && why == session.Overflow {
		return engine.Fail(session.ReasonContextFull, fmt.Errorf("the context window is full, and a hook blocked compaction: %s", hooks.Block))
	}
	if err != nil || hooks.Block != "" {
		return err
	}
	s := t.State()
	event := session.ContextCompacted{Reason: why, FirstKept: math.MaxInt64, TokensBefore: l.size(s)}
	// The model has yet to see the last results, and would only ask for them again.
	n := len(s.Messages)
	if dropsLastResults := at == n && s.Messages[n-1].Role == model.RoleTool; dropsLastResults && l.tokens(s.Messages[n-2]) < w.keep() {
		at = n - 2
		event.Clip = max(200, l.bytes(w.keep())/len(s.Messages[n-1].Results))
	}
	if at < len(s.Messages) {
		event.FirstKept = s.Origins[at]
	}
	writer := summarizer{loop: l, turn: t, limit: w.reserve() / 2}
	if l.Summarize != nil {
		event.Summary, err = l.Summarize(ctx, s.Messages[:at:at])
	}
	fitsInPlace := why != session.Overflow && event.TokensBefore+writer.limit+askTokens <= int64(w)
	if err == nil && event.Summary == "" && fitsInPlace {
		event.Summary, err = writer.inPlace(ctx)
	}
	if err == nil && event.Summary == "" {
		event.Summary, err = writer.fromTranscript(ctx, s.Messages[:at], int64(w)/2)
	}
	if err != nil {
		return cmp.Or(t.Record(session.UsageRecorded{For: "summary", Usage: writer.usage}), err)
	}
	if writer.failure != "" {
		warning := "no summary could be written, so the model has only the start and the end of the earlier conversation: " + writer.failure
		if err := t.Record(session.Warned{Topic: "summary", Message: warning}); err != nil {
			return err
		}
	}
	event.Summary = strings.TrimSpace(event.Summary + "\n\n" + hooks.Context)
	event.Usage = writer.usage
	l.counted = state.Measurement{}
	event.TokensAfter = l.size(after(s, event))
	return t.Record(event)
}

// request makes the next step's request.
func (l *Loop) request(s state.State) *model.Request {
	req := &model.Request{
		System: s.System, Tools: l.tools, Messages: s.Messages,
		MaxOutput: s.Settings.MaxOutput, Thinking: model.Thinking(s.Settings.Thinking),
	}
	// Some providers refuse a request whose input and cap together pass the window.
	// The size may be guessed too high, so the reserve is always asked for.
	if w := l.window(s); w > 0 && req.MaxOutput > 0 {
		req.MaxOutput = int(min(int64(req.MaxOutput), max(int64(w)-l.size(s), w.reserve(), 1)))
	}
	return req
}
