package native

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Models and their servers sometimes garble a reply. This file mends the cases that can be told from the reply alone.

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
