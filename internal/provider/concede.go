package provider

import (
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/model"
)

// How servers refuse a level of thinking, and the ID of a call, in lower case.
var (
	levelWords = []string{
		"reasoning_effort", "reasoning.effort", "reasoningeffort", "reasoning effort", "output_config", "effort parameter",
		"reasoning is mandatory", "reasoning is required", "reasoning cannot be disabled", "support reasoning",
		"support thinking", "thinking is not supported", "thinking cannot be disabled", "thinking.type", "thinking mode", "invalid thinking",
		"thinking level", "thinking_level", "thinking budget", "thinking_budget", "thinking_config", "unsupported value: 'none'",
	}
	idWords = []string{"tool_call_id", "tool call id", "call_id", "tool_use.id", "`tool_use` ids", "tooluseid", "].id"}
)

// concede reports whether a request has been changed to suit a server that
// refused it. A name cannot tell all that a model or its gateway takes, and
// nothing is billed for such a refusal, so this is no retry.
func (a *API) concede(req *model.Request, err error) bool {
	failure, classified := errors.AsType[*model.Error](err)
	_, billed := errors.AsType[*Billed](err)
	if !classified || billed {
		return false
	}
	refusal := strings.ToLower(failure.Message)
	if failure.Class != model.Invalid {
		return failure.Class == model.Quota && a.lowerCeiling(req, refusal)
	}
	if a.lowerCeiling(req, refusal) {
		return true
	}
	if a.Concede != nil && a.Concede(refusal) {
		return true
	}
	levelSent := req.Thinking != "" && !slices.Contains(a.lacks, req.Thinking)
	if levelSent && Mentions(refusal, levelWords...) {
		a.lacks = append(a.lacks, req.Thinking)
		return true
	}
	return false
}

// withKnownLevel leaves the level of thinking to a model that has refused the one that is asked for.
func (a *API) withKnownLevel(req *model.Request) *model.Request {
	if !slices.Contains(a.lacks, req.Thinking) {
		return req
	}
	plain := *req
	plain.Thinking = ""
	return &plain
}

// Concede is an [API.Concede] for a server that refuses the IDs of calls. From
// then on they are all in the form that every server takes.
func (h *History[W]) Concede(refusal string) bool {
	if !h.IDs.unusual || !Mentions(refusal, idWords...) {
		return false
	}
	h.Reset()
	h.IDs.Strict, h.IDs.unusual = true, false
	return true
}

// Mentions reports whether a text holds any of the words.
func Mentions(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}
