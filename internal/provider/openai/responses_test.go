package openai_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/openai"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
)

func responses(url, id string) model.Model {
	return openai.NewResponses(provider.Config{Name: "openai/" + id, ID: id, BaseURL: url})
}

func TestResponsesBody(t *testing.T) {
	s := modeltest.NewFor(t, modeltest.Responses, func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "ok"} })
	sealed := func(id string) model.Part {
		return model.Part{Kind: model.Reasoning, Opaque: id, Signature: "sealed:gpt-5:" + id}
	}
	req := model.Request{
		System: "be brief", Tools: []model.Tool{{Name: "f"}}, MaxOutput: 1, Thinking: model.ThinkingHigh,
		Messages: slices.Concat(history{user("hi")}, step("gpt-5",
			think("cut before it was sealed", ""), sealed("rs_1"), model.Part{Kind: model.Text, Text: "on it", Opaque: "commentary"},
			call("a", "f", "{ }", ""), sealed("rs_2"))),
	}
	want := `{"model":"gpt-5","stream":true,"store":false,"include":["reasoning.encrypted_content"],"max_output_tokens":16,` +
		`"reasoning":{"effort":"high","summary":"auto"},"instructions":"be brief",` +
		`"tools":[{"type":"function","name":"f","description":"","parameters":{"type":"object","properties":{}},"strict":false}],` +
		`"input":[{"type":"message","role":"user","content":"hi"},` +
		`{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"sealed:gpt-5:rs_1"},` +
		`{"type":"message","role":"assistant","phase":"commentary","content":"on it"},` +
		`{"type":"function_call","call_id":"a","name":"f","arguments":"{}"},{"type":"function_call_output","call_id":"a","output":"ok"}]}`
	if got := send(t, s, responses(s.URL, "gpt-5"), req); string(got.Body) != want {
		t.Errorf("got  %s\nwant %s", got.Body, want)
	}
	want = `{"model":"gpt-4.1","stream":true,"store":false,"input":[{"type":"message","role":"user","content":"hi"}]}`
	if got := send(t, s, responses(s.URL, "gpt-4.1"), model.Request{Thinking: model.ThinkingHigh, Messages: req.Messages[:1]}); string(got.Body) != want {
		t.Errorf("got  %s\nwant %s", got.Body, want)
	}
}

func TestResponsesLeastEffort(t *testing.T) {
	for id, want := range map[string]string{
		"gpt-5.6-sol": "none", "gpt-6-sol": "none", "gpt-6-luna": "none", "gpt-6-astra": "low", "openai/gpt-6.1-sol": "low", "gpt-5.5-pro": "medium",
	} {
		s := modeltest.NewFor(t, modeltest.Responses, func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "ok"} })
		got := send(t, s, responses(s.URL, id), model.Request{Messages: hello.Messages, Thinking: model.ThinkingOff})
		if !strings.Contains(string(got.Body), `"reasoning":{"effort":"`+want+`"}`) {
			t.Errorf("want %s in %s", want, got.Body)
		}
	}
}

func TestResponsesStream(t *testing.T) {
	event := func(name, fields string) string { return data(`{"type":"response.` + name + `",` + fields + `}`) }
	added := func(kind string) string { return event("output_item.added", `"item":{"type":"`+kind+`"}`) }
	const function = `{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}`
	completed := event("completed", `"response":{"output":[`+function+`]}`)
	ended := event("completed", `"response":{}`)
	for _, tt := range []struct{ name, body, want string }{
		{"a call that was never streamed", added("message") + completed, "text | call a f {} | end"},
		{"sections", added("reasoning") + event("reasoning_summary_text.delta", `"delta":"a"`) + event("reasoning_summary_text.delta", `"summary_index":1,"delta":"b"`) +
			event("output_item.done", `"item":{"type":"reasoning","id":"rs_1","encrypted_content":"x"}`) + ended, "reasoning a b rs_1 | end"},
		{"no deltas", event("output_item.done", `"item":{"type":"message","phase":"commentary","content":[{"text":"hi"}]}`) + ended, "text hi commentary | end"},
		{"a call runs once", event("output_item.done", `"output_index":3,"item":`+function) + completed, "call a f {} | end"},
		{"only the last event", completed, "call a f {} | end"},
		{"not streamed", `{"status":"completed","error":null,"output":[` + function + `]}`, "call a f {} | end"},
		{"an unknown item", added("web_search_call") + event("output_text.delta", `"delta":"a"`) + ended, "end"},
		{"a refusal", added("message") + event("refusal.delta", `"delta":"no"`) + ended, "text no | refusal"},
		{"cut by the cap", added("message") + event("output_text.delta", `"delta":"a"`) + event("incomplete", `"response":{}`), "text a | length"},
		{"failed", event("failed", `"response":{"error":{"code":"context_length_exceeded"}}`), "overflow"},
		{"failed for no reason", event("failed", `"response":{}`), "unavailable"},
		{"an error event", data(`{"type":"error","code":"rate_limit_exceeded","message":"wait"}`), "rate_limit"},
		{"a refused prompt", event("failed", `"response":{"error":{"code":"invalid_prompt"}}`), "invalid"},
		{"against a policy", event("failed", `"response":{"error":{"code":"bio_policy"}}`), "invalid"},
		{"the wrong region", event("failed", `"response":{"error":{"code":"data_residency_mismatch"}}`), "invalid"},
		{"a small image", event("failed", `"response":{"error":{"code":"image_too_small"}}`), "bad_image"},
		{"an image against a policy", event("failed", `"response":{"error":{"code":"image_content_policy_violation"}}`), "bad_image"},
		{"only the marker", marker, "unavailable"},
		{"damaged", data(`{"type":`) + completed, "unavailable"},
		{"not a response", `{"status":"ok"}`, "invalid"},
	} {
		if got := transcript(t, responses(listen(t, tt.body), "m")); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}
