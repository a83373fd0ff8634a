package openai

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// usage gathers a reply's reports of usage. They are running totals, so a later
// report replaces the counts that it has and nothing is added up.
type usage struct {
	responses bool // responses means that the counts have the names of the Responses API.

	prompt, completion, reasoning, total int64
	cacheRead, cacheWrite, cacheWrite1h  int64
	cost                                 *float64
}

// read skips what it does not understand: odd usage is no reason to lose a reply.
func (u *usage) read(report jsontext.Value) {
	if report.Kind() != '{' {
		return
	}
	var fields map[string]any
	_ = json.Unmarshal(report, &fields, provider.Lenient)
	// Gateways add Anthropic's input_tokens, which leaves the cache out, to a chat's usage.
	promptField, completionField := "prompt_tokens", "completion_tokens"
	if u.responses {
		promptField, completionField = "input_tokens", "output_tokens"
	}
	provider.ReadCount(&u.prompt, fields[promptField])
	provider.ReadCount(&u.completion, fields[completionField])
	provider.ReadCount(&u.total, fields["total_tokens"])
	u.readParts(fields)
	if cost := provider.Cost(report); cost != nil {
		u.cost = cost
	}
}

// readParts finds the counts that servers put either beside the totals or in an object of details.
func (u *usage) readParts(fields map[string]any) {
	for name, value := range fields {
		var n int64
		provider.ReadCount(&n, value)
		switch name {
		case "prompt_tokens_details", "input_tokens_details", "completion_tokens_details", "output_tokens_details",
			"cache_creation", "cache_creation_token_details":
			details, _ := value.(map[string]any)
			u.readParts(details)
		case "cached_tokens", "prompt_cache_hit_tokens", "cache_n", "cache_read_input_tokens": // These come from OpenAI, DeepSeek, llama-server and gateways, in that order.
			u.cacheRead = max(u.cacheRead, n)
		case "cache_write_tokens", "cache_creation_input_tokens": // These come from OpenAI and from gateways to Anthropic.
			u.cacheWrite = max(u.cacheWrite, n)
		case "ephemeral_1h_input_tokens":
			u.cacheWrite1h = max(u.cacheWrite1h, n)
		case "reasoning_tokens":
			u.reasoning = max(u.reasoning, n)
		}
	}
}

func (u *usage) result() model.Usage {
	output := u.completion
	if u.reasoning > u.completion { // The completion is too small to include the reasoning.
		output += u.reasoning
	}
	// Gateways to Anthropic and Bedrock may leave the cache out of the prompt, and still count it in the total.
	prompt, cached := u.prompt, u.cacheRead+u.cacheWrite
	onlyInTotal := u.total == prompt+cached+output
	if prompt < cached || onlyInTotal {
		prompt += cached
	}
	return model.Usage{
		Input: prompt - cached,
		// Some servers count reasoning in the total but not in the completion.
		Output:       max(output, u.total-prompt),
		CacheRead:    u.cacheRead,
		CacheWrite:   u.cacheWrite,
		CacheWrite1h: min(u.cacheWrite1h, u.cacheWrite),
		Cost:         u.cost,
	}
}
