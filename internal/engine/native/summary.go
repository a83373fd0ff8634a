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
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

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
