package provider

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/model"
)

// Servers refuse a level of thinking, and the ID of a call, with these words, in lower case.
var (
	levelWords = []string{
		"reasoning_effort", "reasoning.effort", "reasoningeffort", "reasoning effort", "output_config", "effort parameter",
		"reasoning is mandatory", "reasoning is required", "reasoning cannot be disabled", "support reasoning",
		"support thinking", "thinking is not supported", "thinking cannot be disabled", "thinking.type", "thinking mode", "invalid thinking",
		"thinking level", "thinking_level", "thinking budget", "thinking_budget", "thinking_config", "unsupported value: 'none'",
	}
	idWords = []string{"tool_call_id", "tool call id", "call_id", "tool_use.id", "`tool_use` ids", "tooluseid", "].id"}
)

// concede reports whether a request has been changed to suit a server that refused it.
// A model's name cannot tell all that the model or its gateway takes. Nothing is billed
// for such a refusal, so sending the request again does not count as a retry.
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
	levelSent := a.withinLimits(req).Thinking != ""
	if levelSent && Mentions(refusal, levelWords...) {
		a.refusedLevels = append(a.refusedLevels, req.Thinking)
		return true
	}
	return false
}

// Concede is an [API.Concede] for a server that refuses the IDs of calls. From
// then on, all IDs are in the form that every server takes.
func (b *Body[W]) Concede(refusal string) bool {
	if !b.IDs.unusual || !Mentions(refusal, idWords...) {
		return false
	}
	b.Reset()
	b.IDs.Strict, b.IDs.unusual = true, false
	return true
}

// Mentions reports whether a text holds any of the words.
func Mentions(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// leastCeiling is the lowest cap on output under which an agent can still work.
const leastCeiling = 2048

// ceilingIn returns the cap on output that a refusal, in lower case, says the server would take, or 0.
func ceilingIn(refusal string) int {
	if !Mentions(strings.NewReplacer("_", "", " ", "").Replace(refusal), "maxtokens", "maxcompletiontokens", "maxoutputtokens") {
		return 0
	}
	found := regexp.MustCompile(`(can only afford|<=|at most|less than or equal to|\[1,|between 1 and|\d >) *` + "`?" + `(\d+)`).FindStringSubmatch(refusal)
	if found == nil {
		return 0
	}
	ceiling, err := strconv.Atoi(found[2])
	if found[1] == "can only afford" {
		ceiling /= 2 // The credit falls with each request, and the next would be refused again.
	}
	if err != nil || ceiling < leastCeiling {
		return 0
	}
	return ceiling
}

// lowerCeiling learns the most output that a server allows, and reports whether that changes the request.
func (a *API) lowerCeiling(req *model.Request, refusal string) bool {
	ceiling, sent := ceilingIn(refusal), a.withinLimits(req).MaxOutput
	if ceiling == 0 || sent != 0 && sent <= ceiling {
		return false
	}
	a.ceiling = ceiling
	return true
}

// withinLimits caps a request's output at what the server has said that it allows.
// If the server has refused the request's level of thinking, the level is left to the model.
func (a *API) withinLimits(req *model.Request) *model.Request {
	limited := *req
	if a.ceiling != 0 {
		limited.MaxOutput = min(cmp.Or(req.MaxOutput, a.ceiling), a.ceiling)
	}
	if slices.Contains(a.refusedLevels, req.Thinking) {
		limited.Thinking = ""
	}
	return &limited
}
