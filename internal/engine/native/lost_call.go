package native

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

const (
	lostCallNote = "Your last reply seems to have meant a call, but none arrived, so nothing was run. A call written as text does not run. " +
		"Make the call again, or give your answer if you meant none."
	lostCallWarning = "the model's reply seems to have meant a call, but the server delivered none, twice; check the server's parser of tool calls"
)

// The markup in which models write calls. A server that fails to parse it passes it on as text.
var (
	callOpeners = []string{"<tool_call>", "<function=", "<function_calls>", "<invoke name=", "[TOOL_CALLS]", "<|tool_call", "<｜tool▁call", "<｜DSML｜", "<｜｜DSML｜｜"}
	callClosers = []string{"</tool_call>", ":tool_call>", "</function_calls>", "</invoke>", "tool_calls>", "｜invoke>", "<|tool_calls_section_end|>", "<|tool_call_end|>", "<｜tool▁calls▁end｜>", "<|call|>"}
)

// lostCall is what the loop knows of calls that the model meant and that never arrived.
type lostCall struct {
	announced bool // The server ended the latest reply as if it held a call.
	asked     bool // The reply before it lost a call too.
}

// askAgain keeps a reply that lost its call from passing as the answer. Since the
// text may be meant, a second such reply in a row stands, with a warning.
func (c *lostCall) askAgain(t engine.Turn, step session.StepFinished) error {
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
