package anthropic_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/anthropic"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
)

const marker = `,"cache_control":{"type":"ephemeral"}`

// mock answers with the replies in order, and then with text.
func mock(t *testing.T, id string, replies ...modeltest.Reply) (*modeltest.Server, provider.Config) {
	t.Helper()
	srv := modeltest.NewFor(t, modeltest.Anthropic, func(r modeltest.Request) modeltest.Reply {
		if r.N < len(replies) {
			return replies[r.N]
		}
		return modeltest.Reply{Text: "done"}
	})
	return srv, provider.Config{Name: name, ID: id, BaseURL: srv.URL, Key: "k"}
}

// step adds a reply to req, and the results of its calls.
func step(t *testing.T, m model.Model, req *model.Request) {
	t.Helper()
	reply, _, err := collect(t, m, req)
	if err != nil {
		t.Fatal(err)
	}
	req.Messages = append(req.Messages, reply)
	results := &model.Message{Role: model.RoleTool}
	for _, p := range reply.Parts {
		if p.Kind == model.Call {
			results.Results = append(results.Results, model.Result{Call: p.Call, Tool: p.Tool, Output: "ok"})
		}
	}
	if results.Results != nil {
		req.Messages = append(req.Messages, results)
	}
}

func TestBaseURL(t *testing.T) {
	srv, cfg := mock(t, "m")
	for _, end := range []string{"", "/", "/v1", "/v1/", "/v1?a=b", "/v1/messages"} {
		cfg.BaseURL = strings.TrimSuffix(srv.URL, "/v1") + end
		step(t, anthropic.New(cfg), &model.Request{Messages: []*model.Message{user("hi")}})
	}
	if key := srv.Requests()[0].Header.Get("X-Api-Key"); key != "k" {
		t.Errorf("the key is %q", key)
	}
}

func TestSettings(t *testing.T) {
	const adaptive = `,"thinking":{"type":"adaptive","display":"summarized"}`
	for _, c := range []struct {
		id    string
		level model.Thinking
		limit int
		want  string
	}{
		{"claude-3-5-haiku-20241022", "high", 0, `8192`},
		{"claude-opus-4-20250514", "", 99_000, `32000`},
		{"claude-haiku-4-5", "off", 0, `32000`},
		{"claude-haiku-4-5", "low", 0, `32000,"thinking":{"type":"enabled","budget_tokens":2048}`},
		{"us.anthropic.claude-sonnet-4-5-20250929-v1:0", "high", 4000, `4000,"thinking":{"type":"enabled","budget_tokens":2000}`},
		{"claude-haiku-4-5", "high", 1000, `1000`},
		{"claude-opus-4-7", "", 0, `64000`},
		{"claude-opus-4-6", "medium", 0, `64000` + adaptive + `,"output_config":{"effort":"medium"}`},
		{"claude-opus-5", "off", 0, `64000,"thinking":{"type":"disabled"}`},
		{"claude-sonnet-5-5", "off", 0, `64000,"thinking":{"type":"between_tools"}`},
		{"claude-opus-5-5", "", 0, `64000` + adaptive},
		{"claude-fable-5", "off", 0, `64000` + adaptive + `,"output_config":{"effort":"low"}`},
		{"glm-5", "off", 200_000, `200000,"thinking":{"type":"disabled"}`},
	} {
		srv, cfg := mock(t, c.id)
		step(t, anthropic.New(cfg), &model.Request{Thinking: c.level, MaxOutput: c.limit, Messages: []*model.Message{user("hi")}})
		if body := srv.Requests()[0].Body; !bytes.Contains(body, []byte(`"max_tokens":`+c.want+`,"messages"`)) {
			t.Errorf("%s at %q: %s", c.id, c.level, body)
		}
	}
}

func TestBreakpointsMoveAndNothingElse(t *testing.T) {
	const lookalike = `{"messages":[{"content":[{}]},{"role":"assistant","content":[{}]}]}`
	calls := []modeltest.Call{{Tool: "post", Input: lookalike}}
	srv, cfg := mock(t, "claude-opus-5-5", modeltest.Reply{Reasoning: " <a> b\n", Calls: calls}, modeltest.Reply{Reasoning: "[redacted]", Calls: calls})
	req := &model.Request{
		System: "be brief", Messages: []*model.Message{user("hi")},
		Tools: []model.Tool{{Name: "post", Schema: json.RawMessage(`{"anyOf":[{"properties":{"a":{}}}]}`)}},
	}
	m := anthropic.New(cfg)
	step(t, m, req)
	step(t, m, req)
	resumed := *req
	step(t, m, req)
	step(t, anthropic.New(cfg), &resumed)

	got := srv.Requests()
	for i, r := range got[1:3] {
		if err := r.Extends(got[i]); err != nil {
			t.Error(err)
		}
		if n := bytes.Count(r.Body, []byte(marker)); n != 4 || !bytes.HasSuffix(r.Body, []byte(marker+"}]}]}")) ||
			!bytes.Contains(r.Body, []byte(marker+`}]},{"role":"assistant"`)) || !bytes.Contains(r.Body, []byte(lookalike)) {
			t.Errorf("%d breakpoints in %s", n, r.Body)
		}
	}
	if a, b := got[2].Messages[2].Reasoning, got[2].Messages[4].Reasoning; a != " <a> b\n" || b != "[redacted]" {
		t.Errorf("the reasoning came back as %q and %q", a, b)
	}
	if !bytes.Equal(got[2].Body, got[3].Body) {
		t.Errorf("a new process sent\n%s\nnot\n%s", got[3].Body, got[2].Body)
	}
}

func TestBudgetWaitsOutATurnThatLostItsThinking(t *testing.T) {
	calls := []modeltest.Call{{Tool: "ls"}}
	srv, cfg := mock(t, "claude-haiku-4-5", modeltest.Reply{Reasoning: "hm", Calls: calls}, modeltest.Reply{Calls: calls}, modeltest.Reply{Calls: calls})
	m, req := anthropic.New(cfg), &model.Request{Thinking: model.ThinkingLow, Messages: []*model.Message{user("hi")}}
	for range 3 {
		step(t, m, req)
	}
	req.Messages[1] = &model.Message{Role: model.RoleAssistant, Model: name, Parts: req.Messages[1].Parts[1:]}
	step(t, m, req)
	req.Messages = append(req.Messages, user("more"))
	step(t, m, req)

	var on []bool
	for _, r := range srv.Requests() {
		on = append(on, bytes.Contains(r.Body, []byte("budget_tokens")))
	}
	if want := []bool{true, true, true, false, true}; !slices.Equal(on, want) {
		t.Errorf("thinking was %v, want %v", on, want)
	}
}

func TestAwkwardHistory(t *testing.T) {
	srv, cfg := mock(t, "claude-haiku-4-5", modeltest.Reply{Reasoning: "only thought", Finish: "length"})
	images := []model.Image{{MediaType: "image/png", Data: []byte("png")}}
	m, req := anthropic.New(cfg), &model.Request{System: " ", Thinking: model.ThinkingHigh, Messages: []*model.Message{{Role: model.RoleUser, Images: images}}}
	step(t, m, req)
	req.Messages = append(req.Messages, user("a"),
		&model.Message{Role: model.RoleAssistant, Model: name, Parts: []model.Part{{Kind: model.Reasoning, Text: "unsigned"}}},
		user("b"),
		&model.Message{Role: model.RoleAssistant, Model: "other", Parts: []model.Part{
			{Kind: model.Reasoning, Text: "foreign", Signature: "s"},
			{Kind: model.Call, Call: "functions.Bash:0", Tool: "a.b"},
			{Kind: model.Call, Call: "two", Tool: "ls"},
		}},
		&model.Message{Role: model.RoleTool, Results: []model.Result{
			{Call: "functions.Bash:0", Output: "bad", Failed: true, Images: images},
			{Call: "two", Output: "good", Images: images},
		}},
		user("c"))
	step(t, m, req)

	r := srv.Requests()[1]
	var got []string
	for _, m := range r.Messages {
		got = append(got, m.Role+":"+m.Reasoning+m.Content)
	}
	want := []string{
		"user:[image]", "assistant:only thought(no content)", "user:a", "user:b", "assistant:", "tool:bad", "tool:good\n[image]",
		"user:Images from the failed call " + r.Messages[5].CallID + ":\n[image]", "user:c",
	}
	if !slices.Equal(got, want) || bytes.Count(r.Body, []byte(`"is_error":true`)) != 1 {
		t.Errorf("got %q from %s", got, r.Body)
	}
}

func TestThinkingWithoutTextKeepsItsField(t *testing.T) {
	var sent []byte
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent, _ = io.ReadAll(r.Body)
		_, _ = io.WriteString(w, ending("end_turn"))
	}))
	t.Cleanup(srv.Close)
	hidden := &model.Message{Role: model.RoleAssistant, Model: name, Parts: []model.Part{{Kind: model.Reasoning, Signature: "s"}, {Kind: model.Text, Text: "a"}}}
	step(t, anthropic.New(provider.Config{Name: name, ID: "m", BaseURL: srv.URL}), &model.Request{Messages: []*model.Message{user("hi"), hidden, user("more")}})
	if !bytes.Contains(sent, []byte(`{"type":"thinking","thinking":"","signature":"s"}`)) {
		t.Errorf("sent %s", sent)
	}
}
