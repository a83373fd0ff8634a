package gemini_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/gemini"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
)

func TestURL(t *testing.T) {
	const method = ":streamGenerateContent?alt=sse"
	for _, c := range []struct{ base, id, want string }{
		{"", "m", "/v1beta/models/m"},
		{"/v1beta/", "models/m", "/v1beta/models/m"},
		{"/proxy", "m", "/proxy/v1beta/models/m"},
		{"/v1beta/models/other:generateContent", "m", "/v1beta/models/m"},
		{"", "../a b?c#d%", "/v1beta/models/..%2Fa%20b%3Fc%23d%25"},
	} {
		cfg, requests := canned(t, finish("STOP"))
		cfg.BaseURL, cfg.ID, cfg.Key = cfg.BaseURL+c.base, c.id, "secret\n"
		if _, _, err := ask(t, gemini.New(cfg), model.Request{Messages: []*model.Message{say("hi")}}); err != nil {
			t.Fatal(err)
		}
		if got := <-requests; got.uri != c.want+method || got.key != "secret" {
			t.Errorf("%+v: sent to %s with the key %q", c, got.uri, got.key)
		}
	}
}

func TestThinking(t *testing.T) {
	const show = `"thinkingConfig":{"includeThoughts":true`
	for _, c := range []struct {
		id    string
		level model.Thinking
		max   int
		want  string
	}{
		{"gemini-3-flash-preview", "", 0, show + `}`},
		{"gemini-3-flash-preview", model.ThinkingOff, 0, `"thinkingConfig":{"thinkingLevel":"MINIMAL"}`},
		{"gemini-3.6-flash", model.ThinkingOff, 0, `"thinkingConfig":{"thinkingLevel":"MINIMAL"}`},
		{"gemini-3.7-flash", model.ThinkingOff, 0, `"thinkingConfig":{"thinkingLevel":"LOW"}`},
		{"gemini-3-pro-preview", model.ThinkingOff, 0, `"thinkingConfig":{"thinkingLevel":"LOW"}`},
		{"gemini-3-pro-preview", model.ThinkingMedium, 0, show + `,"thinkingLevel":"HIGH"}`},
		{"gemini-3.1-pro-preview", model.ThinkingMedium, 0, show + `,"thinkingLevel":"MEDIUM"}`},
		{"gemini-flash-latest", model.ThinkingOff, 0, `"thinkingConfig":{"thinkingLevel":"LOW"}`},
		{"gemini-2.5-flash", model.ThinkingOff, 0, `"thinkingConfig":{"thinkingBudget":0}`},
		{"gemini-2.5-pro", model.ThinkingOff, 0, `"thinkingConfig":{"thinkingBudget":128}`},
		{"gemini-2.5-flash", model.ThinkingHigh, 0, show + `,"thinkingBudget":24576}`},
		{"gemini-2.5-pro", model.ThinkingHigh, 4000, `"maxOutputTokens":4000,` + show + `,"thinkingBudget":2000}`},
		{"gemini-2.5-flash-lite", "", 9, `"maxOutputTokens":9`},
		{"gemini-2.0-flash", model.ThinkingHigh, 9, `"maxOutputTokens":9`},
		{"gemma-3-27b-it", "", 9, `"maxOutputTokens":9`},
	} {
		cfg, requests := canned(t, finish("STOP"))
		cfg.ID = c.id
		if _, _, err := ask(t, gemini.New(cfg), model.Request{Messages: []*model.Message{say("hi")}, Thinking: c.level, MaxOutput: c.max}); err != nil {
			t.Fatal(err)
		}
		if body := (<-requests).body; !strings.Contains(body, `"generationConfig":{`+c.want+`}`) {
			t.Errorf("%+v: sent %s", c, body)
		}
	}
}

func TestForeignHistory(t *testing.T) {
	images := []model.Image{{MediaType: "image/png", Data: []byte("png")}, {MediaType: "image/gif", Data: []byte("gif")}}
	for id, author := range map[string]string{"gemini-3-pro": "gemini/other", "gemini-3-flash": "", "gemini-2.5-pro": "anthropic/x"} {
		t.Run(id, func(t *testing.T) {
			srv := modeltest.NewFor(t, modeltest.Gemini, func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "ok"} })
			thought := model.Part{Kind: model.Reasoning, Text: "private", Signature: "private"}
			history := []*model.Message{
				say("summary"),
				{Role: model.RoleUser, Parts: say("look").Parts, Images: images},
				{Role: model.RoleAssistant, Model: author, Parts: []model.Part{thought}},
				{Role: model.RoleAssistant, Model: author, Parts: []model.Part{
					thought,
					{Kind: model.Text, Text: "so", Opaque: "private"},
					{Kind: model.Call, Call: "a|1", Tool: "9 lives", Input: []byte(`{}`), Opaque: "private"},
					{Kind: model.Call, Call: "b", Tool: "read", Input: []byte(`{}`)},
				}},
				{Role: model.RoleTool, Results: []model.Result{
					{Call: "a|1", Tool: "9 lives", Output: "no such tool", Failed: true},
					{Call: "b", Tool: "read", Output: "a picture", Images: images},
				}},
				say("note"),
			}
			m := gemini.New(provider.Config{Name: name, ID: id, BaseURL: srv.URL})
			for _, n := range []int{5, 6} {
				if _, _, err := ask(t, m, model.Request{Messages: history[:n]}); err != nil {
					t.Fatal(err)
				}
			}
			first, body := string(srv.Requests()[0].Body), string(srv.Requests()[1].Body)
			if !strings.HasPrefix(body, strings.TrimSuffix(first, "]}")) {
				t.Errorf("%s\ndoes not extend %s", body, first)
			}
			for text, want := range map[string]int{"private": 0, "skip_thought": 1, `"cG5n"`: 2, "A GIF": 2, `"error":"no such tool"`: 1} {
				if got := strings.Count(body, text); got != want {
					t.Errorf("%s is sent %d times, want %d: %s", text, got, want, body)
				}
			}
		})
	}
}

func TestOwnHistory(t *testing.T) {
	srv := modeltest.NewFor(t, modeltest.Gemini, func(r modeltest.Request) modeltest.Reply {
		if r.N == 2 {
			return modeltest.Reply{Text: "all done"}
		}
		return modeltest.Reply{Reasoning: "let me see", Calls: []modeltest.Call{{ID: "reused", Tool: "ls", Input: `{"n": 1}`}}}
	})
	m := gemini.New(provider.Config{Name: name, ID: "gemini-3-pro", BaseURL: srv.URL})
	req := model.Request{System: "be brief", Tools: []model.Tool{{Name: "ls"}}, Messages: []*model.Message{say("hi")}}
	for range 4 {
		reply, _, err := ask(t, m, req)
		if err != nil {
			t.Fatal(err)
		}
		next := say("more")
		if p := reply.Parts[len(reply.Parts)-1]; p.Kind == model.Call {
			next = &model.Message{Role: model.RoleTool, Results: []model.Result{{Call: p.Call, Tool: p.Tool, Output: "x"}}}
		}
		req.Messages = append(req.Messages, reply, next)
	}
	last := srv.Requests()[3]
	if body := string(last.Body); strings.Count(body, "thoughtSignature") != 3 || strings.Contains(body, "skip_thought") {
		t.Errorf("want each reply's own signature: %s", body)
	}
	if a, b := last.Messages[2].Calls[0].ID, last.Messages[4].Calls[0].ID; a != "reused" || b == a {
		t.Errorf("the calls have the IDs %q and %q", a, b)
	}
}
