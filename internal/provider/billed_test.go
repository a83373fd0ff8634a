package provider_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/anthropic"
	"github.com/belay/belay/internal/provider/gemini"
	"github.com/belay/belay/internal/provider/openai"
	"github.com/belay/belay/model"
)

// outcome gives how a stream of events ends, and the usage that comes with that ending.
func outcome(t *testing.T, connect func(provider.Config) model.Model, events ...string) string {
	provider.UseTransport(t, canned{status: 200, body: "data: " + strings.Join(events, "\n\ndata: ") + "\n\n"})
	req := &model.Request{Messages: []*model.Message{{Role: model.RoleUser, Parts: []model.Part{{Kind: model.Text, Text: "hi"}}}}}
	counts := func(u model.Usage) string {
		return fmt.Sprint(u.Input, u.Output, u.CacheRead, u.CacheWrite, u.CacheWrite1h)
	}
	for chunk, err := range connect(provider.Config{ID: "m", BaseURL: "http://model.test"}).Stream(t.Context(), req) {
		if done, ok := chunk.(model.Done); ok {
			return string(done.Stop) + " " + counts(done.Usage)
		}
		failure, failed := errors.AsType[*model.Error](err)
		if billed, ok := errors.AsType[*provider.Billed](err); ok {
			return string(failure.Class) + " " + counts(billed.Usage)
		} else if failed {
			return string(failure.Class) + " free"
		}
	}
	return "no ending"
}

func TestUsageSurvivesEveryEnding(t *testing.T) {
	const (
		start    = `{"type":"message_start","message":{"usage":{"input_tokens":100,"output_tokens":1,"cache_read_input_tokens":50}}}`
		stop     = `{"type":"message_stop"}`
		chatUsed = `"usage":{"prompt_tokens":100,"completion_tokens":10}`
		metadata = `"usageMetadata":{"promptTokenCount":100,"candidatesTokenCount":10`
	)
	ends := func(why, usage string) string {
		return `{"type":"message_delta","delta":{"stop_reason":"` + why + `"},"usage":{"output_tokens":10` + usage + `}}`
	}
	for _, tt := range []struct {
		name    string
		connect func(provider.Config) model.Model
		events  []string
		want    string
	}{
		{"overloaded at once", anthropic.New, []string{`{"type":"error","error":{"type":"overloaded_error"}}`}, "unavailable free"},
		{"overloaded later", anthropic.New, []string{start, `{"type":"error","error":{"type":"overloaded_error"}}`}, "unavailable 100 1 50 0 0"},
		{"cut", anthropic.New, []string{start}, "unavailable 100 1 50 0 0"},
		{"a full window", anthropic.New, []string{start, ends("model_context_window_exceeded", ""), stop}, "overflow 100 10 50 0 0"},
		{"a reply to discard", anthropic.New, []string{start, ends("schema_enforcement_failed", ""), stop}, "unavailable 100 10 50 0 0"},
		{"the server's timeout", anthropic.New, []string{start, ends("server_timeout", ""), stop}, "unavailable 100 10 50 0 0"},
		{"a filter", anthropic.New, []string{start, ends("sensitive", ""), stop}, "refusal 100 10 50 0 0"},
		{"a gateway's zeros", anthropic.New, []string{start, ends("end_turn", `,"input_tokens":0,"cache_read_input_tokens":0`), stop}, "end 100 10 50 0 0"},
		{"an hour's cache", anthropic.New, []string{start, ends("end_turn",
			`,"cache_creation_input_tokens":30,"cache_creation":{"ephemeral_5m_input_tokens":10,"ephemeral_1h_input_tokens":20}`), stop}, "end 100 10 50 30 20"},
		{"iterations", anthropic.New, []string{start, ends("end_turn", `,"iterations":[{"type":"compaction","input_tokens":900,"output_tokens":90},`+
			`{"type":"message","input_tokens":100,"output_tokens":10,"cache_read_input_tokens":50}]`), stop}, "end 1000 100 50 0 0"},

		{"an error for a reason", openai.New, []string{`{"choices":[{"finish_reason":"error"}]}`, `{"choices":[],` + chatUsed + `}`, "[DONE]"}, "unavailable 100 10 0 0 0"},
		{"an error with usage", openai.New, []string{`{"error":{"code":502,"message":"upstream"},` + chatUsed + `}`}, "unavailable 100 10 0 0 0"},
		{"cut with no usage", openai.New, []string{`{"choices":[{"delta":{"content":"hi"}}]}`}, "unavailable 0 0 0 0 0"},
		{"cut in hidden reasoning", openai.NewResponses, []string{`{"type":"response.created"}`}, "unavailable 0 0 0 0 0"},
		{"a failed response", openai.NewResponses, []string{
			`{"type":"response.failed","response":{"error":{"code":"server_error"},"usage":{"input_tokens":100,"output_tokens":10}}}`}, "unavailable 100 10 0 0 0"},

		{"a malformed call", gemini.New, []string{`{"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}],` + metadata + `}}`}, "unavailable 100 10 0 0 0"},
		{"the server's tools", gemini.New, []string{`{"candidates":[{"finishReason":"STOP"}],` + metadata +
			`,"toolUsePromptTokenCount":40,"thoughtsTokenCount":5,"totalTokenCount":155}}`}, "end 140 15 0 0 0"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := outcome(t, tt.connect, tt.events...); got != tt.want {
				t.Errorf("got %s, want %s", got, tt.want)
			}
		})
	}
}
