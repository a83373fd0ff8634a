package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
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

const (
	askSummary = "Write a summary of this conversation from which the work can go on without it. " +
		"If it begins with an earlier summary, update that one. Give the goal, the user's constraints, what is done, " +
		"the decisions and their reasons, the files and commands that matter, and what comes next. " +
		"Reply with the summary alone, and call no tool."
	askTokens = int64(len(askSummary)/bytesPerToken + 2*messageTokens)

	maxChunks      = 8   // A transcript is cut down to this many chunks.
	reasoningRoom  = 3   // A model that reasons gets this many times a summary's limit, which still fits beside a chunk.
	minChunkTokens = 256 // A window with less room than this is of no use for summaries.
)

// summarizer writes one compaction's summary.
type summarizer struct {
	loop  *Loop
	turn  engine.Turn
	limit int64 // The summary may have this many tokens.
	usage model.Usage

	reasons bool    // The model cannot be kept from reasoning, which needs room of its own.
	setback setback // This says what went wrong with the last request.
	failure string  // If there is no summary, this says why.
}

// setback is why a request gave no summary.
type setback struct {
	why       string
	reasoning bool // The cause may be that the model has to reason.
}

// inPlace asks for the summary at the end of the conversation, all of which the provider has
// cached. It gives "" if that does not work out.
func (w *summarizer) inPlace(ctx context.Context) (string, error) {
	text, err := w.ask(ctx, func(s state.State) *model.Request {
		req := w.loop.request(s)
		req.Messages = append(slices.Clip(req.Messages), userMessage("<belay>"+askSummary+"</belay>"))
		return req
	})
	if isOverflow(err) {
		return "", nil
	}
	return text, err
}

// fromTranscript has the model read a shortened transcript in chunks, halving
// them while they overflow. If it cannot, the transcript's ends have to do.
func (w *summarizer) fromTranscript(ctx context.Context, messages []*model.Message, chunkTokens int64) (string, error) {
	text := engine.Transcript(messages)
	for ; chunkTokens >= minChunkTokens; chunkTokens /= 2 {
		size := w.loop.bytes(chunkTokens)
		summary, err := w.fold(ctx, engine.Excerpt(text, maxChunks*size), size)
		if isOverflow(err) {
			w.setback = setback{why: err.Error()}
			continue
		}
		if err != nil || summary != "" {
			return summary, err
		}
		break
	}
	w.failure = cmp.Or(w.setback.why, "the context window is too small")
	return "No summary could be written. The start and the end of the conversation:\n" + engine.Excerpt(text, w.loop.bytes(w.limit)), nil
}

// fold summarises a text in chunks of a size. Each request holds the summary so far and the next chunk.
func (w *summarizer) fold(ctx context.Context, text string, size int) (summary string, err error) {
	for chunk := range slices.Chunk([]byte(text), size) {
		prompt := fmt.Sprintf("<conversation>\n%s\n%s\n</conversation>\n\n%s", summary, strings.ToValidUTF8(string(chunk), ""), askSummary)
		request := func(state.State) *model.Request {
			req := &model.Request{System: "You summarise a coding agent's conversation with its user.", Messages: []*model.Message{userMessage(prompt)}}
			if !w.reasons {
				req.Thinking = model.ThinkingOff
			}
			return req
		}
		summary, err = w.ask(ctx, request)
		if w.setback.reasoning && !w.reasons {
			w.reasons = true
			summary, err = w.ask(ctx, request)
		}
		if summary == "" {
			break
		}
	}
	return summary, err
}

// ask makes one request for a summary. If the reply is no summary, ask gives "" and keeps the setback.
func (w *summarizer) ask(ctx context.Context, request func(state.State) *model.Request) (string, error) {
	w.setback = setback{}
	if err := engine.OverBudget(after(w.turn.Budget(), session.ContextCompacted{FirstKept: math.MaxInt64, Usage: w.usage})); err != nil {
		return "", err
	}
	capped := func(s state.State) *model.Request {
		req := request(s)
		req.MaxOutput = int(max(w.limit, 1))
		if w.reasons {
			req.MaxOutput *= reasoningRoom
		}
		if own := s.Settings.MaxOutput; own > 0 { // The provider may allow no more than this.
			req.MaxOutput = min(req.MaxOutput, own)
		}
		return req
	}
	step, err := w.loop.ask(ctx, w.turn, capped, func(d session.Delta) {
		if d.Kind == session.DeltaProgress {
			w.turn.Delta(d)
		}
	})
	if e, ok := errors.AsType[*model.Error](err); ok && e.Class == model.Invalid {
		w.setback = setback{why: e.Message, reasoning: true}
		return "", nil // An error here would keep every later turn from getting past this compaction.
	}
	if err != nil {
		return "", err
	}
	w.usage = state.Sum(w.usage, step.Usage)
	text := strings.TrimSpace(step.Text())
	switch {
	case step.Stop == model.StopLength && int64(len(text)) < w.limit:
		w.setback = setback{why: "the model's reasoning took all the room for it", reasoning: true}
	case step.Stop == model.StopRefusal:
		w.setback = setback{why: "the model refused"}
	case text == "" || slices.ContainsFunc(step.Parts, func(p model.Part) bool { return p.Kind == model.Call }):
		w.setback = setback{why: "the model's reply was empty, or a call"}
	default:
		return engine.Excerpt(text, int(2*w.limit*bytesPerToken)), nil // Not every server keeps to the cap.
	}
	return "", nil
}

func userMessage(text string) *model.Message {
	return &model.Message{Role: model.RoleUser, Parts: []model.Part{{Kind: model.Text, Text: text}}}
}
