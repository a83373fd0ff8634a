package openai_test

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
)

type history = []*model.Message

func say(text string) model.Part { return model.Part{Kind: model.Text, Text: text} }

func think(text, field string) model.Part {
	return model.Part{Kind: model.Reasoning, Text: text, Opaque: field}
}

func call(id, tool, input, opaque string) model.Part {
	return model.Part{Kind: model.Call, Call: id, Tool: tool, Input: json.RawMessage(input), Opaque: opaque}
}

func user(text string) *model.Message {
	return &model.Message{Role: model.RoleUser, Parts: []model.Part{say(text)}}
}

// step is a reply by the model id, and the results of its calls.
func step(id string, parts ...model.Part) history {
	reply := &model.Message{Role: model.RoleAssistant, Model: "openai/" + id, Parts: parts}
	results := &model.Message{Role: model.RoleTool}
	for _, p := range parts {
		if p.Kind == model.Call {
			results.Results = append(results.Results, model.Result{Call: p.Call, Tool: p.Tool, Output: "ok"})
		}
	}
	if results.Results == nil {
		return history{reply}
	}
	return history{reply, results}
}

func strict(t *testing.T) *modeltest.Server {
	return modeltest.New(t, func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "ok"} })
}

func send(t rapid.TB, s *modeltest.Server, m model.Model, req model.Request) modeltest.Request {
	t.Helper()
	for _, err := range m.Stream(context.Background(), &req) {
		if err != nil {
			t.Fatal(err)
		}
	}
	all := s.Requests()
	return all[len(all)-1]
}

func TestBody(t *testing.T) {
	s := strict(t)
	messages := append(history{user("look <here>")}, step("m", say("on it"), call("a", "read", `{"path": "a.png"}`, ""), call("b", "read", "{}", ""))...)
	messages[2].Results[0].Images = []model.Image{{MediaType: "image/png", Data: []byte("png")}}
	got := send(t, s, connect(s.URL), model.Request{
		System:   "be brief",
		Tools:    []model.Tool{{Name: "read", Description: "Reads."}},
		Messages: append(messages, user("bad \xff")),
	})
	want := `{"model":"m","stream":true,"stream_options":{"include_usage":true},` +
		`"tools":[{"type":"function","function":{"name":"read","description":"Reads.","parameters":{"type":"object","properties":{}}}}],` +
		`"messages":[{"role":"system","content":"be brief"},{"role":"user","content":"look <here>"},` +
		`{"role":"assistant","content":"on it","tool_calls":[` +
		`{"id":"a","type":"function","function":{"name":"read","arguments":"{\"path\":\"a.png\"}"}},` +
		`{"id":"b","type":"function","function":{"name":"read","arguments":"{}"}}]},` +
		`{"role":"tool","tool_call_id":"a","content":"ok"},{"role":"tool","tool_call_id":"b","content":"ok"},` +
		`{"role":"assistant","content":"Understood."},` +
		`{"role":"user","content":[{"type":"text","text":"Images from the result of read call a:"},` +
		`{"type":"image_url","image_url":{"url":"data:image/png;base64,cG5n"}}]},` +
		`{"role":"assistant","content":"Understood."},{"role":"user","content":"bad ` + "\ufffd" + `"}]}`
	if string(got.Body) != want {
		t.Errorf("got  %s\nwant %s", got.Body, want)
	}
}

func TestAssistantMessages(t *testing.T) {
	const (
		signature = `{"google":{"thought_signature":"abc"}}`
		skip      = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`
		function  = `"type":"function","function":{"name":"f","arguments":"{}"}`
	)
	for _, tt := range []struct {
		name, id string
		step     history
		want     string
	}{
		{"own reasoning_content", "m", step("m", think("hm", "reasoning_content"), say("hi")), `"hi","reasoning_content":"hm"`},
		{"own reasoning", "m", step("m", think("hm", "reasoning"), say("hi")), `"hi","reasoning":"hm"`},
		{"reasoning of no known field", "m", step("m", think("hm", ""), say("hi")), `"hi"`},
		{"only foreign reasoning", "m", step("other", think("hm", "reasoning")), `"(no content)"`},
		{"DeepSeek, interrupted", "deepseek-chat", step("deepseek-chat", think("hm", "")), `"(no content)","reasoning_content":"hm"`},
		{"DeepSeek, foreign", "deepseek-chat", step("m", think("hm", "reasoning_content"), say("hi")), `"hi","reasoning_content":" "`},
		{"Kimi, a bridge", "Kimi-K2", nil, `"Understood.","reasoning_content":" "`},
		{"own signature", "gemini-3", step("gemini-3", call("a", "f", "{}", signature)), `null,"tool_calls":[{"id":"a",` + function + `,"extra_content":` + signature + `}]`},
		{"foreign signature", "m", step("gemini-3", call("a", "f", "{}", signature)), `null,"tool_calls":[{"id":"a",` + function + `}]`},
		{"Gemini, foreign", "gemini-3", step("m", call("a", "f", "{}", signature), call("b", "f", "{}", "")), `null,"tool_calls":[{"id":"a",` + function + `,"extra_content":` + skip + `},{"id":"b",` + function + `}]`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := strict(t)
			got := send(t, s, connectTo(s.URL, tt.id), model.Request{Messages: slices.Concat(history{user("a")}, tt.step, history{user("b")})})
			if want := `{"role":"assistant","content":` + tt.want + `}`; string(got.Messages[1].Raw) != want {
				t.Errorf("got  %s\nwant %s", got.Messages[1].Raw, want)
			}
		})
	}
}

func TestCallIDs(t *testing.T) {
	s := strict(t)
	wire := func(id string, ids ...string) (out []string) {
		messages := history{user("hi")}
		for _, id := range ids {
			messages = append(messages, step("other", call(id, "f", "{}", ""))...)
		}
		for _, m := range send(t, s, connectTo(s.URL, id), model.Request{Messages: messages}).Messages {
			if m.CallID != "" {
				out = append(out, m.CallID)
			}
		}
		return out
	}
	got := wire("devstral", "abcDEF123", "call_1", "a:0")
	if !regexp.MustCompile(`^\[abcDEF123( [[:alnum:]]{9}){2}\]$`).MatchString(fmt.Sprint(got)) {
		t.Errorf("Mistral got %v", got)
	}
	// The server refuses a duplicate, so these pass only if a clash is resolved.
	mapped := wire("m", "a:0")[0]
	if got := wire("m", "a:0", mapped, "call_1"); got[0] != mapped || got[2] != "call_1" {
		t.Errorf("got %v", got)
	}
	if got := wire("m", mapped, "a:0"); got[0] != mapped {
		t.Errorf("got %v", got)
	}
}

func TestSchemas(t *testing.T) {
	for _, tt := range []struct{ name, schema, want string }{
		{"order and numbers stay", `{"type": "object", "properties": {"z": {"maximum": 9007199254740993}, "a": true}}`, `{"type":"object","properties":{"z":{"maximum":9007199254740993},"a":true}}`},
		{"nested", `{"properties":{"a":{"type":["null","array"]},"b":{"anyOf":[{"type":"array","items":{"type":"object"}}]}},"$defs":{"c":{"type":"object"}}}`,
			`{"properties":{"a":{"type":["null","array"],"items":{}},"b":{"anyOf":[{"type":"array","items":{"type":"object","properties":{}}}]}},"$defs":{"c":{"type":"object","properties":{}}},"type":"object"}`},
		{"data is not a schema", `{"type":"object","properties":{"type":{"default":{"type":"array"}}}}`, `{"type":"object","properties":{"type":{"default":{"type":"array"}}}}`},
		{"a union at the root", `{"anyOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"a":{},"b":{}}}]}`, `{"type":"object","properties":{"a":{},"b":{}}}`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := strict(t)
			got := send(t, s, connect(s.URL), model.Request{Tools: []model.Tool{{Name: "f", Schema: json.RawMessage(tt.schema)}}, Messages: hello.Messages})
			if !strings.Contains(string(got.Body), `"parameters":`+tt.want+`}}]`) {
				t.Errorf("got  %s\nwant %s", got.Body, tt.want)
			}
		})
	}
}

// TestAnyHistory grows and rewrites a history at random. Every request must be
// valid, extend the one before, and equal what a new process would send.
func TestAnyHistory(t *testing.T) {
	s := strict(t)
	rapid.Check(t, func(t *rapid.T) {
		pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "") }
		id := pick("m", "devstral", "kimi", "gemini")
		m := connectTo(s.URL, id)
		req := model.Request{Messages: history{user("hi")}}
		prev := send(t, s, m, req)
		for range 8 {
			action, n := pick("user", "reply", "call", "call", "rewind", "settings"), len(req.Messages)
			switch action {
			case "user":
				req.Messages = append(req.Messages, user(pick("a", "\x00\xff")))
			case "reply":
				req.Messages = slices.Concat(req.Messages, step(id, say("a")), step(pick(id, "other"), think("hm", "reasoning")), history{user("b")})
			case "call":
				callID := pick("call_", "functions.f:", strings.Repeat("x", 50)) + fmt.Sprint(n)
				tool := pick("f", "", "a b.é", strings.Repeat("x", 99))
				maker := "other" // a model gets its own IDs back as they are, and this server gave out none
				if strings.HasPrefix(callID, "call_") {
					maker = pick(id, "other")
				}
				next := step(maker, call(callID, tool, pick("{}", `{"b": "<\u2028&>", "a": 1.50}`), pick("", `{"a":1}`, "{")))
				if pick("text", "image") == "image" {
					next[1].Results[0].Images = []model.Image{{MediaType: "image/png", Data: []byte("png")}}
				}
				req.Messages = append(req.Messages, next...)
			case "rewind":
				for n = rapid.IntRange(1, n).Draw(t, "keep"); req.Messages[n-1].Role == model.RoleAssistant; {
					n--
				}
				req.Messages = req.Messages[:n]
			case "settings":
				req.System, req.Tools = pick("", "a", "b"), []model.Tool{{Name: pick("f", "g")}}
			}
			got := send(t, s, m, req)
			if err := got.Extends(prev); err != nil && action != "rewind" && action != "settings" {
				t.Fatal(err)
			}
			if fresh := send(t, s, connectTo(s.URL, id), reloaded(t, req)); string(fresh.Body) != string(got.Body) {
				t.Fatalf("a new process sends\n%s\nnot\n%s", fresh.Body, got.Body)
			}
			prev = got
		}
	})
}

// reloaded passes the parts through JSON, as the log does.
func reloaded(t *rapid.T, req model.Request) model.Request {
	req.Messages = slices.Clone(req.Messages)
	for i, m := range req.Messages {
		loaded := *m
		loaded.Parts = nil
		stored, err := json.Marshal(m.Parts)
		if err != nil || json.Unmarshal(stored, &loaded.Parts) != nil {
			t.Fatal("the parts do not survive JSON")
		}
		req.Messages[i] = &loaded
	}
	return req
}
