package anthropic

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/belay/belay/model"
)

// These are the values of thinking.type.
const (
	thinkBudget       = "enabled"
	thinkAdaptive     = "adaptive"
	thinkDisabled     = "disabled"
	thinkBetweenTools = "between_tools"
)

// minBudget is the smallest budget for thinking that the API takes.
const minBudget = 1024

// family says which settings a model takes. The API refuses any other form.
type family struct {
	on     string // on is the type that turns thinking on, if the model can think.
	off    string // off is the type that turns thinking off, if that is needed and possible.
	thinks bool   // thinks means that the model thinks unless it is told not to.

	output, maxOutput int // These are the default and the limit of max_tokens.
}

// familyOf goes by the version in the ID, so that a new model is treated as the
// latest. The defaults for output stay below the limits, because older models
// take them out of the context window whether or not they are used.
func familyOf(id string) family {
	words := strings.FieldsFunc(strings.ToLower(id), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	at := slices.Index(words, "claude")
	if at < 0 { // Another maker's model is behind the same API.
		return family{on: thinkBudget, off: thinkDisabled, output: 16_384, maxOutput: math.MaxInt}
	}
	is := func(name string) bool { return slices.Contains(words, name) }
	latest := family{on: thinkAdaptive, thinks: true, output: 64_000, maxOutput: 128_000}
	switch v := version(words[at:]); {
	case v == 0, is("fable"), is("mythos"):
	case v < 305:
		return family{output: 4096, maxOutput: 4096}
	case v < 307:
		return family{output: 8192, maxOutput: 8192}
	case v < 405 && is("opus"):
		return family{on: thinkBudget, output: 32_000, maxOutput: 32_000}
	case v < 406:
		return family{on: thinkBudget, output: 32_000, maxOutput: 64_000}
	case v < 500:
		latest.thinks = false
	case v == 500, v == 505 && is("haiku"):
		latest.off = thinkDisabled
	case v == 505 && is("sonnet"):
		latest.off = thinkBetweenTools
	}
	return latest
}

// version returns 405 for 4.5, or 0 if the words hold no version. A date is too long to count as a version.
func version(words []string) int {
	number := func(i int) int {
		if i >= len(words) || len(words[i]) > 2 {
			return 0
		}
		n, _ := strconv.Atoi(words[i])
		return n
	}
	for i := range words {
		if major := number(i); major > 0 {
			return major*100 + number(i+1)
		}
	}
	return 0
}

// settings gives a request the nearest settings that the model has. The history knows the model by name.
func (f family) settings(name string, req *model.Request) settings {
	s := settings{Stream: true, MaxTokens: min(cmp.Or(max(req.MaxOutput, 0), f.output), f.maxOutput)}
	level := req.Thinking
	switch {
	case f.on == "", level == "" && !f.thinks:
	case level == model.ThinkingOff && (f.off != "" || !f.thinks):
		s.Thinking.Type = f.off
	case f.on == thinkAdaptive:
		if level == model.ThinkingOff {
			level = model.ThinkingLow
		}
		// Newer models send only a signature unless they are asked for a summary.
		s.Thinking = thinking{Type: thinkAdaptive, Display: "summarized"}
		s.Output.Effort = level
	default:
		// Half of the output is kept for the answer.
		if tokens := min(budget(level), s.MaxTokens/2); tokens >= minBudget && mayThink(name, req.Messages) {
			s.Thinking = thinking{Type: thinkBudget, Budget: tokens}
		} else {
			s.Thinking.Type = f.off
		}
	}
	return s
}

func budget(level model.Thinking) int {
	switch level {
	case model.ThinkingLow:
		return 2048
	case model.ThinkingMedium:
		return 8192
	default:
		return 16_000
	}
}

// mayThink reports whether a budget is allowed. In the middle of a turn, the API allows a budget
// only if the turn opened with thinking. If that thinking was removed or was another model's,
// thinking resumes with the next turn.
func mayThink(name string, history []*model.Message) bool {
	var opening *model.Message
	for _, m := range slices.Backward(history) {
		if m.Role != model.RoleAssistant {
			continue
		}
		// A prompt that follows results is merged with them, so only a reply
		// without calls is sure to have ended a turn.
		if slices.ContainsFunc(m.Parts, func(p model.Part) bool { return p.Kind == model.Call }) {
			opening = m
		} else if slices.ContainsFunc(m.Parts, func(p model.Part) bool { return sent(name, m, p) }) {
			break
		}
	}
	if opening == nil {
		return true
	}
	first := slices.IndexFunc(opening.Parts, func(p model.Part) bool { return sent(name, opening, p) })
	return opening.Parts[first].Kind == model.Reasoning
}
