package native

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// These stop a server that streams without end. No model comes near them.
const (
	maxReplyBytes = 8 << 20
	maxReplyParts = 1000
)

// stream sends one request and gathers the reply.
func (l *Loop) stream(ctx context.Context, c Choice, req *model.Request, show func(session.Delta)) (session.StepFinished, error) {
	began := time.Now()
	var r reply
	for chunk, err := range c.Model.Stream(ctx, req) {
		if err != nil {
			return session.StepFinished{}, err
		}
		if p, ok := chunk.(model.Progress); ok {
			show(progress(p))
			continue
		}
		done, finished := chunk.(model.Done)
		if !finished {
			delta, err := r.add(chunk)
			if err != nil {
				return session.StepFinished{}, err
			}
			show(delta)
			if r.size <= maxReplyBytes && len(r.parts) <= maxReplyParts {
				continue
			}
			done.Stop = model.StopLength
		}
		// Some servers cut a prompt to the size of the window, which leaves no room for a reply.
		filled := c.Window > 0 && promptTokens(done.Usage) >= int64(c.Window)*99/100
		if filled && done.Stop == model.StopLength && r.size == 0 {
			full := &model.Error{Class: model.Overflow, Message: "the prompt left no room for a reply"}
			return session.StepFinished{}, &provider.Billed{Err: full, Usage: done.Usage}
		}
		l.lost.announced = done.ForCalls
		return session.StepFinished{
			Parts: r.finish(), Stop: done.Stop, Usage: c.Price(done.Usage),
			DurationMS: time.Since(began).Milliseconds(),
		}, nil
	}
	return session.StepFinished{}, &model.Error{Class: model.Unavailable, Message: "the model's stream ended before its reply did"}
}

func progress(p model.Progress) session.Delta {
	return session.Delta{Kind: session.DeltaProgress, Phase: session.PhaseDelta, Text: p.Stage, Done: p.Done, Total: p.Total}
}

// reply is a reply in the making.
type reply struct {
	parts []model.Part
	texts [][]byte
	size  int
}

// add takes in a chunk and returns it as a delta.
func (r *reply) add(chunk model.Chunk) (session.Delta, error) {
	var d session.Delta
	var end model.End
	switch c := chunk.(type) {
	case model.Start:
		d.Phase, d.Part = session.PhaseStart, len(r.parts)
		r.parts = append(r.parts, model.Part{Kind: c.Kind, Call: c.Call, Tool: c.Tool})
		r.texts = append(r.texts, nil)
	case model.Delta:
		d.Phase, d.Part, d.Text = session.PhaseDelta, c.Part, c.Text
	case model.End:
		d.Phase, d.Part, end = session.PhaseEnd, c.Part, c
	default:
		return d, fmt.Errorf("the model sent a chunk of type %T", chunk)
	}
	if d.Part < 0 || d.Part >= len(r.parts) {
		return d, fmt.Errorf("the model sent a chunk for part %d, which it had not started", d.Part)
	}
	p := &r.parts[d.Part]
	p.Opaque, p.Signature = p.Opaque+end.Opaque, p.Signature+end.Signature
	r.texts[d.Part] = append(r.texts[d.Part], d.Text...)
	if end.Final != "" {
		r.texts[d.Part] = []byte(end.Final)
	}
	r.size += len(d.Text) + len(end.Final) + len(end.Opaque) + len(end.Signature)
	d.Kind, d.Tool = session.DeltaKind(p.Kind), p.Tool
	return d, nil
}

func (r *reply) finish() []model.Part {
	for i, text := range r.texts {
		r.parts[i].Text = string(text)
	}
	return splitUnopenedThought(r.parts)
}

// Models and their servers sometimes garble a reply. The rest of this file mends the cases that can be told from the reply alone.

const (
	maxNudges = 2 // The model is nudged at most this many times in a row.
	nudgeNote = "Your last reply had no text and no call. Go on with the task, or give your answer if it is done."
)

// nudge asks the model to go on if it has fallen silent in the middle of its work,
// or has only reasoned. The same request would most likely get the same silence.
func nudge(t engine.Log) error {
	s := t.State()
	isAtWork := s.Turn.Steps > 1 || s.Turn.Reasoned
	if !endedEmpty(s) || !isAtWork || s.Turn.Nudges >= maxNudges {
		return nil
	}
	return t.Record(session.StepNudged{Note: nudgeNote})
}

// endedEmpty reports whether the last reply had no text and no call, and so left no message.
func endedEmpty(s state.State) bool {
	return s.Turn.Stop == model.StopEnd && s.Messages[len(s.Messages)-1].Role != model.RoleAssistant
}

const (
	lostCallNote = "Your last reply seems to have meant a call, but none arrived, so nothing was run. A call written as text does not run. " +
		"Make the call again, or give your answer if you meant none."
	lostCallWarning = "the model's reply seems to have meant a call, but the server delivered none, twice; check the server's parser of tool calls"
)

// Models write calls in this markup. A server that fails to parse it passes it on as text.
var (
	callOpeners = []string{"<tool_call>", "<function=", "<function_calls>", "<invoke name=", "[TOOL_CALLS]", "<|tool_call", "<｜tool▁call", "<｜DSML｜", "<｜｜DSML｜｜"}
	callClosers = []string{"</tool_call>", ":tool_call>", "</function_calls>", "</invoke>", "tool_calls>", "｜invoke>", "<|tool_calls_section_end|>", "<|tool_call_end|>", "<｜tool▁calls▁end｜>", "<|call|>"}
)

// lostCall is what the loop knows of calls that the model meant and that never arrived.
type lostCall struct {
	announced bool // The server ended the latest reply as if it held a call.
	asked     bool // The reply before the latest lost a call too.
}

// askAgain keeps a reply that lost its call from passing as the answer. Since the
// text may be meant, a second such reply in a row stands, with a warning.
func (c *lostCall) askAgain(t engine.Log, step session.StepFinished) error {
	isAnswer := t.State().Turn.Stop == model.StopEnd && step.Text() != ""
	isLost := isAnswer && (c.announced || holdsCallMarkup(step.Text()))
	wasAsked := c.asked
	c.asked = isLost
	switch {
	case !isLost:
		return nil
	case wasAsked:
		return t.Record(session.Warned{Topic: "lost call", Message: lostCallWarning})
	}
	return t.Record(session.StepNudged{Note: lostCallNote})
}

// holdsCallMarkup reports whether a text ends as a call does, or starts one on a line outside a code block.
func holdsCallMarkup(text string) bool {
	text = strings.TrimSpace(text)
	if slices.ContainsFunc(callClosers, func(closer string) bool { return strings.HasSuffix(text, closer) }) {
		return true
	}
	isFenced := false
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			isFenced = !isFenced
		}
		if !isFenced && slices.ContainsFunc(callOpeners, func(opener string) bool { return strings.HasPrefix(line, opener) }) {
			return true
		}
	}
	return false
}

// splitUnopenedThought takes reasoning out of a whole reply whose <think> was written by the
// chat template, so that only the closing tag arrived. That cannot be told while it streams.
func splitUnopenedThought(parts []model.Part) []model.Part {
	isReasoning := func(p model.Part) bool { return p.Kind == model.Reasoning }
	if len(parts) == 0 || parts[0].Kind != model.Text || parts[0].Opaque != "" || slices.ContainsFunc(parts, isReasoning) {
		return parts
	}
	thought, answer, found := strings.Cut(parts[0].Text, "</think>")
	if !found {
		return parts
	}
	inSentence := strings.HasSuffix(thought, " ") || strings.HasPrefix(answer, " ")
	inQuotes := strings.HasSuffix(thought, `"`) && strings.HasPrefix(answer, `"`)
	inCode := strings.Count(thought, "`")%2 == 1
	if inSentence || inQuotes || inCode || strings.Contains(thought, "<think>") {
		return parts
	}
	split := []model.Part{{Kind: model.Reasoning, Text: thought}, {Kind: model.Text, Text: strings.TrimLeft(answer, "\n")}}
	return append(split, parts[1:]...)
}
