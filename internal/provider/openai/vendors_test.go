package openai_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/openai"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
)

func said(text string) string { return delta(fmt.Sprintf(`{"content":%q}`, text)) }

func TestThinkTagsAreReasoningWhereverTheChunksAreCut(t *testing.T) {
	for _, tt := range []struct{ content, reasoning, answer string }{
		{"<think>a < b </thin</think>\n\nyes", "a < b </thin", "yes"},
		{"\n<think>\nhm\n</think>\n    indented", "\nhm\n", "    indented"},
		{"<thought>hm</thought>yes", "hm", "yes"},
		{"<think></think>\n\nyes", "", "yes"},
		{"<think>never closed </th", "never closed </th", ""},
		{"<think>hm</think><think> opens it", "hm", "<think> opens it"},
		{"Write <think>x</think> for that", "", "Write <think>x</think> for that"},
		{"The tag </think> closes it", "", "The tag </think> closes it"},
		{" <thing>", "", " <thing>"},
		{"<th", "", "<th"},
	} {
		for size := 1; size <= len(tt.content); size++ {
			var body strings.Builder
			for piece := range slices.Chunk([]byte(tt.content), size) {
				body.WriteString(said(string(piece)))
			}
			parts, _, err := collect(t.Context(), serve(t, body.String()+marker), hello)
			got := map[model.Kind]string{}
			for _, p := range parts {
				got[p.Kind] += p.Text
			}
			if err != nil || got[model.Reasoning] != tt.reasoning || got[model.Text] != tt.answer {
				t.Errorf("%q in pieces of %d: got %q, %v", tt.content, size, got, err)
			}
		}
	}
}

func TestTaggedReasoningGoesBackOnlyToItsModel(t *testing.T) {
	s := strict(t)
	for maker, want := range map[string]string{"m": "<think>hm</think>\n\nyes", "other": "yes"} {
		messages := slices.Concat(history{user("hi")}, step(maker, think("hm", "<think>"), say("yes")), history{user("more")})
		if got := send(t, s, connect(s.URL), model.Request{Messages: messages}).Messages[1]; got.Content != want || got.Reasoning != "" {
			t.Errorf("by %s: sent %s", maker, got.Raw)
		}
	}
}

func TestEndingsOfCompatibleServers(t *testing.T) {
	for _, tt := range []struct{ name, body, want string }{
		{"a full window", said("hi") + finish("model_context_window_exceeded") + marker, "text hi open | overflow"},
		{"a filter", said("hi") + finish("sensitive") + marker, "text hi | refusal"},
		{"a failure passed off as a stop", data(`{"choices":[{"delta":{},"finish_reason":"stop","native_finish_reason":"MALFORMED_RESPONSE"}]}`) + marker, "unavailable"},
		{"Groq's own error", said("hi") + data(`{"choices":[{"delta":{},"finish_reason":"stop"}],"x_groq":{"error":"over_capacity"}}`) + marker, "text hi open | unavailable"},
		{"a failed call in the stream", data(`{"error":{"type":"invalid_request_error","code":"tool_use_failed","message":"Failed to call a function."}}`), "unavailable"},
		{"Copilot's reasoning", delta(`{"reasoning_text":"hm"}`) + said("hi") + marker, "reasoning hm | text hi | end"},
		{"a call in open reasoning", said("<think>hm") + fragment(`"id":"a",`, "f", "{}") + marker, "reasoning hm <think> | call a f {} | end"},
	} {
		if got := transcript(t, serve(t, tt.body)); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestAllThatIsBilledIsRead(t *testing.T) {
	const tokens = `"prompt_tokens":100,"completion_tokens":10`
	for _, tt := range []struct{ name, fields, want string }{
		{"the person's own key", `"usage":{` + tokens + `,"cost":0.12,"is_byok":true,"cost_details":{"upstream_inference_cost":2.38}}`, "100 10 0 0 0 $2.5"},
		{"and its cost in parts", `"usage":{` + tokens + `,"cost":0,"is_byok":true,"cost_details":{"upstream_inference_cost":null,` +
			`"upstream_inference_prompt_cost":2,"upstream_inference_completions_cost":0.5}}`, "100 10 0 0 0 $2.5"},
		{"and only the fee", `"usage":{` + tokens + `,"cost":0.12,"is_byok":true}`, "100 10 0 0 0"},
		{"the gateway's key", `"usage":{` + tokens + `,"cost":2,"is_byok":false,"cost_details":{"upstream_inference_cost":2}}`, "100 10 0 0 0 $2"},
		{"xAI's ticks", `"usage":{` + tokens + `,"cost_in_usd_ticks":25000000000}`, "100 10 0 0 0 $2.5"},
		{"reasoning beside the completion", `"usage":{` + tokens + `,"completion_tokens_details":{"reasoning_tokens":500}}`, "100 510 0 0 0"},
		{"reasoning in the completion", `"usage":{` + tokens + `,"completion_tokens_details":{"reasoning_tokens":8}}`, "100 10 0 0 0"},
		{"Groq's own field", `"x_groq":{"usage":{` + tokens + `}}`, "100 10 0 0 0"},
		{"Claude's cache at a gateway", `"usage":{` + tokens + `,"cache_read_input_tokens":50,"cache_creation_input_tokens":30,` +
			`"prompt_tokens_details":{"cache_creation_token_details":{"ephemeral_1h_input_tokens":20}}}`, "20 10 50 30 20"},
	} {
		_, done, err := collect(t.Context(), serve(t, said("hi")+data(`{"choices":[],`+tt.fields+`}`)+marker), hello)
		u := done.Usage
		got := fmt.Sprint(u.Input, u.Output, u.CacheRead, u.CacheWrite, u.CacheWrite1h)
		if u.Cost != nil {
			got += fmt.Sprintf(" $%.4g", *u.Cost)
		}
		if err != nil || got != tt.want {
			t.Errorf("%s: got %s, %v, want %s", tt.name, got, err, tt.want)
		}
	}
}

func TestGatewaysCacheClaudeAndOpenRouterKeepsASessionTogether(t *testing.T) {
	s := strict(t)
	for name, want := range map[string]struct{ cache, session bool }{
		"openrouter/anthropic/claude-sonnet-4.6": {true, true},
		"openrouter/~anthropic/claude-latest":    {true, true},
		"openrouter/qwen/qwen3":                  {false, true},
		"openai/claude-sonnet-5-5":               {true, false},
		"acme/us.anthropic.claude-opus-5":        {true, false},
		"openai/qwen3-claude-distilled":          {false, false},
		"openai/qwen3":                           {false, false},
	} {
		_, id, _ := strings.Cut(name, "/")
		m := openai.New(provider.Config{Name: name, ID: id, BaseURL: s.URL})
		req := model.Request{Session: "s", System: "be brief", Messages: history{user("hi")}}
		first := send(t, s, m, req)
		req.Messages = append(req.Messages, step("other", call("a", "f", "{}", ""))...)
		second := send(t, s, m, req)
		var fields [2]struct {
			Cache   struct{ Type string } `json:"cache_control"`
			Session string                `json:"session_id"`
		}
		_, _ = json.Unmarshal(first.Body, &fields[0]), json.Unmarshal(second.Body, &fields[1])
		systemMarked := strings.Contains(string(second.Messages[0].Raw), "cache_control")
		if fields[0] != fields[1] || (fields[0].Cache.Type == "ephemeral") != want.cache || systemMarked != want.cache || (fields[0].Session != "") != want.session {
			t.Errorf("%s: sent %s", name, second.Body)
		}
		if err := second.Extends(first); err != nil {
			t.Error(err)
		}
	}
}

// picky refuses a request that refusal has words for, and keeps the path, query and body of each.
type picky struct {
	url  string
	mu   sync.Mutex
	seen []string
}

func newPicky(t *testing.T, refusal func(request string) string) *picky {
	p := &picky{}
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request := r.URL.RequestURI() + " " + string(body)
		p.mu.Lock()
		p.seen = append(p.seen, request)
		p.mu.Unlock()
		switch why := refusal(request); {
		case why != "":
			http.Error(w, fmt.Sprintf(`{"error":{"type":"invalid_request_error","message":%q}}`, why), http.StatusBadRequest)
		case strings.HasSuffix(r.URL.Path, "/responses"):
			_, _ = io.WriteString(w, `{"status":"completed","output":[{"type":"message","content":[{"text":"hi"}]}]}`)
		default:
			_, _ = io.WriteString(w, said("hi")+marker)
		}
	}))
	t.Cleanup(srv.Close)
	p.url = srv.URL
	return p
}

func (p *picky) requests() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.seen)
}

func TestARefusedFormIsGivenUpOnce(t *testing.T) {
	const toolsRefused = "Function tools with reasoning_effort are not supported for gpt-5.6-sol in /v1/chat/completions. " +
		"To use function tools, use /v1/responses or set reasoning_effort to 'none'."
	for _, tt := range []struct{ name, base, refused, why, then string }{
		{"a gateway", "/v1", "/chat/completions", toolsRefused, `/v1/responses {"model":"m"`},
		{"a pasted endpoint", "/v1/chat/completions", "/chat/completions", toolsRefused, `/v1/responses {`},
		{"a deployment", "/openai/deployments/m?api-version=2024-10-21", "/chat/completions", toolsRefused, `/openai/v1/responses {`},
		{"the level is kept", "/v1", "/chat/completions", toolsRefused, `"effort":"high"`},
		{"a level", "/v1", "reasoning_effort", `"m" does not support thinking`, `"max_tokens":99`},
		{"the cap's name", "/v1", `"max_tokens"`, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", `"max_completion_tokens":99`},
		{"the request for usage", "/v1", "stream_options", "Unrecognized request argument supplied: stream_options", `"stream":true`},
		{"reasoning", "/v1", "reasoning_content", "messages.1.assistant.reasoning_content: property is unsupported", `"tool_calls"`},
		{"its own ID", "/v1", "f:0", "Invalid 'messages[1].tool_calls[0].id': string does not match the pattern", `"tool_call_id"`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			p := newPicky(t, func(request string) string {
				return map[bool]string{true: tt.why}[strings.Contains(request, tt.refused)]
			})
			m := connect(p.url + tt.base)
			req := &model.Request{MaxOutput: 99, Thinking: model.ThinkingHigh, Messages: slices.Concat(
				history{user("hi")}, step("m", think("hm", "reasoning_content"), call("f:0", "f", "{}", "")))}
			for range 2 {
				if parts, _, err := collect(t.Context(), m, req); err != nil || len(parts) != 1 || parts[0].Text != "hi" {
					t.Fatalf("got %v, %v", parts, err)
				}
			}
			if got := p.requests(); len(got) != 3 || got[1] != got[2] || !strings.Contains(got[2], tt.then) {
				t.Errorf("sent %q", got)
			}
		})
	}
}

func TestAGatewayWithoutResponsesShowsWhyItWasTried(t *testing.T) {
	p := newPicky(t, func(request string) string {
		if strings.HasPrefix(request, "/responses") {
			return "no such route"
		}
		return "use /v1/responses or set reasoning_effort to 'none'"
	})
	_, _, err := collect(t.Context(), connect(p.url), hello)
	if said := fmt.Sprint(err); !strings.Contains(said, "no such route") || !strings.Contains(said, "set reasoning_effort") {
		t.Errorf("got %v", err)
	}
}

func TestAGatewayThatRefusesCacheMarksGetsNone(t *testing.T) {
	p := newPicky(t, func(request string) string {
		return map[bool]string{true: "cache_control: Extra inputs are not permitted"}[strings.Contains(request, "cache_control")]
	})
	req := &model.Request{System: "be brief", Messages: hello.Messages}
	if _, _, err := collect(t.Context(), connectTo(p.url, "claude-opus-5"), req); err != nil || len(p.requests()) != 2 {
		t.Errorf("got %v after %q", err, p.requests())
	}
}

func TestACacheThatThePromptLeavesOutIsNotOutput(t *testing.T) {
	for counts, input := range map[string]int64{
		`"prompt_tokens":10,"total_tokens":5110`:    10,
		`"prompt_tokens":10,"total_tokens":110`:     10,
		`"prompt_tokens":6000,"total_tokens":11100`: 6000,
		`"prompt_tokens":6000,"total_tokens":6100`:  1000,
	} {
		report := data(`{"choices":[],"usage":{` + counts + `,"completion_tokens":100,"cache_read_input_tokens":5000}}`)
		_, done, err := collect(t.Context(), serve(t, said("hi")+report+marker), hello)
		if want := (model.Usage{Input: input, Output: 100, CacheRead: 5000}); err != nil || done.Usage != want {
			t.Errorf("%s: got %+v, %v", counts, done.Usage, err)
		}
	}
}

func TestAServerThatRefusesEverythingIsNotAskedForEver(t *testing.T) {
	for _, why := range []string{"use /v1/responses", "unsupported: reasoning_content is missing, stream_options, max_completion_tokens, reasoning_effort, tool_call_id"} {
		p := newPicky(t, func(string) string { return why })
		req := &model.Request{Thinking: model.ThinkingOff, Messages: slices.Concat(history{user("hi")}, step("m", call("f:0", "f", "{}", "")))}
		if _, _, err := collect(t.Context(), connect(p.url), req); err == nil || len(p.requests()) > 7 {
			t.Errorf("got %v after %d requests", err, len(p.requests()))
		}
	}
}

func TestOpenAIsModelsPreferResponsesAtItsRegionsAndAzure(t *testing.T) {
	for _, tt := range []struct {
		base, id string
		want     bool
	}{
		{"https://api.openai.com/v1/", "gpt-4o", true},
		{"https://eu.api.openai.com/v1", "gpt-5.6-sol", true},
		{"https://acme.openai.azure.com/openai/v1", "gpt-6.1-sol", true},
		{"https://acme.services.ai.azure.com/openai/v1", "DeepSeek-V3.2", false},
		{"https://acme.openai.azure.com/openai/v1", "gpt-35-turbo", false},
		{"https://api.openai.com.example/v1", "gpt-5.6-sol", false},
	} {
		if got := openai.PrefersResponses(provider.Config{ID: tt.id, BaseURL: tt.base}); got != tt.want {
			t.Errorf("%s at %s: got %v", tt.id, tt.base, got)
		}
	}
}

func TestThinkingOffIsTheLowestLevelThatAModelHas(t *testing.T) {
	s := modeltest.New(t, func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "ok"} })
	for id, want := range map[string]string{"gpt-6.1-terra": "none", "gpt-6-luna": "none", "gpt-6.2-sol": "low", "gpt-5.6-cyber": "low"} {
		sent := send(t, s, connectTo(s.URL, id), model.Request{Thinking: model.ThinkingOff, Messages: hello.Messages})
		if !strings.Contains(string(sent.Body), `"reasoning_effort":"`+want+`"`) {
			t.Errorf("%s: sent %s", id, sent.Body)
		}
	}
}

func TestItemsThatAreCompletedLate(t *testing.T) {
	event := func(name, fields string) string { return data(`{"type":"response.` + name + `",` + fields + `}`) }
	item := func(stage, fields string) string { return event("output_item."+stage, `"item":{`+fields+`}`) }
	completed := func(output string) string { return event("completed", `"response":{"output":[`+output+`]}`) }
	const thought = `"type":"reasoning","id":"rs_1","summary":[{"text":"hm"}]`
	const first = `"type":"function_call","id":"fc_1","call_id":"a","name":"f"`
	const second = `"type":"function_call","id":"fc_2","call_id":"b","name":"g"`
	for _, tt := range []struct{ name, body, want string }{
		{
			"Azure's encrypted content",
			item("added", thought) + item("done", thought) + event("output_item.done", `"output_index":1,"item":{`+first+`,"arguments":"{}"}`) +
				completed(`{`+first+`,"arguments":"{}"},{`+thought+`,"encrypted_content":"sealed"}`),
			"reasoning hm rs_1 sealed | call a {}",
		},
		{"arguments only in the last event", item("added", first) + completed(`{`+first+`,"arguments":"{\"n\":1}"}`), `call a {"n":1}`},
		{
			"arguments whose deltas stop short",
			item("added", first) + event("function_call_arguments.delta", `"delta":"{\"n\""`) + item("done", first+`,"arguments":"{\"n\":1}"`) + completed(""),
			`call a {"n":1}`,
		},
		{
			"two calls with no index",
			item("added", first) + item("done", first+`,"arguments":"{}"`) + item("added", second) + item("done", second+`,"arguments":"{}"`) + completed(""),
			"call a {} | call b {}",
		},
	} {
		parts, _, err := collect(t.Context(), openai.NewResponses(provider.Config{ID: "gpt-5", BaseURL: listen(t, tt.body)}), hello)
		var got []string
		for _, p := range parts {
			got = append(got, strings.Join(strings.Fields(fmt.Sprintln(p.Kind, p.Call, p.Text, p.Opaque, p.Signature)), " "))
		}
		if err != nil || strings.Join(got, " | ") != tt.want {
			t.Errorf("%s: got %q, %v", tt.name, got, err)
		}
	}
}
