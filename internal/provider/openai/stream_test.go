package openai_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/openai"
	"github.com/belay/belay/internal/testkit/modeltest"
	"github.com/belay/belay/model"
)

const marker = "data: [DONE]\n\n"

var hello = &model.Request{Messages: []*model.Message{user("hi")}}

func data(chunk string) string { return "data: " + chunk + "\n\n" }
func delta(d string) string    { return data(`{"choices":[{"delta":` + d + `}]}`) }
func finish(why string) string {
	return data(`{"choices":[{"delta":{},"finish_reason":"` + why + `"}]}`)
}
func calls(list string) string       { return delta(`{"tool_calls":[` + list + `]}`) }
func connect(url string) model.Model { return connectTo(url, "m") }

func connectTo(url, id string) model.Model {
	return openai.New(provider.Config{Name: "openai/" + id, ID: id, BaseURL: url})
}

// fragment makes a piece of a call. head holds its index and ID, with their commas.
func fragment(head, name, input string) string {
	return calls(fmt.Sprintf(`{%s"function":{"name":%q,"arguments":%q}}`, head, name, input))
}

func serve(t testing.TB, body string) model.Model { return connect(listen(t, body)) }

// listen answers every request with body, and returns its URL.
func listen(t testing.TB, body string) string {
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(srv.Close)
	return srv.URL
}

// collect gathers a reply. A part that has not ended has the Opaque "open".
func collect(ctx context.Context, m model.Model, req *model.Request) (parts []model.Part, done model.Done, err error) {
	for chunk, err := range m.Stream(ctx, req) {
		switch c := chunk.(type) {
		case model.Start:
			parts = append(parts, model.Part{Kind: c.Kind, Call: c.Call, Tool: c.Tool, Opaque: "open"})
		case model.Delta:
			parts[c.Part].Text += c.Text
		case model.End:
			parts[c.Part].Opaque, parts[c.Part].Signature = c.Opaque, c.Signature
		case model.Done:
			done = c
		default:
			return parts, done, err
		}
	}
	return parts, done, nil
}

// transcript is a reply on one line.
func transcript(t *testing.T, m model.Model) string {
	parts, done, err := collect(t.Context(), m, hello)
	var out []string
	for _, p := range parts {
		out = append(out, strings.Join(strings.Fields(fmt.Sprint(p.Kind, " ", p.Call, " ", p.Tool, " ", p.Text, " ", p.Opaque)), " "))
	}
	ending := string(done.Stop)
	if e, ok := errors.AsType[*model.Error](err); ok {
		ending = string(e.Class)
	}
	return strings.Join(append(out, ending), " | ")
}

func TestStream(t *testing.T) {
	hi := delta(`{"content":"hi"}`)
	long := strings.Repeat("x", 100_000)
	for _, tt := range []struct{ name, body, want string }{
		{"only a finish reason", hi + finish("stop"), "text hi | end"},
		{"only the marker", hi + marker, "text hi | end"},
		{"no last blank line", hi + "data: [DONE]", "text hi | end"},
		{"neither marker", hi + finish(""), "text hi open | unavailable"},
		{"cut in a chunk", hi + `data: {"choices":[{"del`, "text hi open | unavailable"},
		{"cut in the usage", hi + finish("stop") + `data: {"usa`, "text hi | end"},
		{"a damaged chunk", hi + data("{oops") + finish("stop"), "text hi open | unavailable"},
		{"empty choices", data(`{"choices":[],"prompt_filter_results":[{}]}`) + hi + data(`{"choices":null}`) + marker, "text hi | end"},
		{"keep-alives", ":\n\n: ping\n\ndata:\n\ndata: \n\nevent: ping\ndata: 1\n\n" + hi + "event: error\n\n" + hi + marker, "text hihi | end"},
		{"CRLF and a BOM", "\ufeff" + strings.ReplaceAll(hi+marker, "\n", "\r\n"), "text hi | end"},
		{"data on two lines", "id: 1\ndata:{\"choices\":\ndata:[{\"delta\":{\"content\":\"hi\"}}]}\n\n" + marker, "text hi | end"},
		{"a repeated envelope", strings.Repeat(data(`{"id":"a","choices":[{"delta":{"content":"hi"}}]}`), 3) + hi + marker, "text hihihihi | end"},
		{"an error in an envelope", data(`{"id":"a","choices":[]}`) + data(`{"id":"a","error":{"code":429}}`), "rate_limit"},
		{"choices in another field", strings.Repeat(data(`{"x":{"a":1,"choices":2},"choices":[{"delta":{"content":"hi"}}]}`), 2) + marker, "text hihi | end"},
		{"a long line", delta(`{"content":"`+long+`"}`) + marker, "text " + long + " | end"},
		{"escapes and bad UTF-8", delta(`{"content":"\u00e9\"`+"\xff"+`"}`) + marker, "text é\"\ufffd | end"},
		{"nulls", data(`{"error":null,"usage":null,"choices":[{"finish_reason":null,"delta":{"content":null,"refusal":null,"tool_calls":null}}]}`) + hi + marker, "text hi | end"},
		{"the output limit", hi + finish("length") + finish("stop"), "text hi | length"},
		{"a content filter", hi + finish("content_filter"), "text hi | refusal"},
		{"a refusal", delta(`{"refusal":"no"}`) + finish("stop"), "text no | refusal"},
		{"the server gives up", hi + finish("error") + marker, "text hi open | unavailable"},

		{"reasoning and text in one delta", delta(`{"reasoning":"hm","content":"hi"}`) + marker, "reasoning hm reasoning | text hi | end"},
		{"both reasoning fields", delta(`{"reasoning":"hm","reasoning_content":"hm"}`) + marker, "reasoning hm reasoning_content | end"},
		{"an empty reasoning field", delta(`{"reasoning":"hm","reasoning_content":""}`) + marker, "reasoning hm reasoning | end"},
		{"reasoning between text", hi + delta(`{"reasoning":"hm"}`) + hi + marker, "text hihi | reasoning hm reasoning | end"},
		{"content in blocks", delta(`{"content":[{"type":"thinking","thinking":[{"text":"hm"}]},{"type":"text","text":"hi"}]}`) + marker, "reasoning hm | text hi | end"},

		{"calls that end with stop", fragment(`"index":0,"id":"a",`, "f", "{") + fragment(`"index":0,`, "", "}") + finish("stop"), "call a f {} | end"},
		{"interleaved calls", fragment(`"index":0,"id":"a",`, "f", "") + fragment(`"index":1,"id":"b",`, "g", "{2") + fragment(`"index":0,`, "", "{1}") + fragment(`"index":1,`, "", "}") + marker, "call a f {1} | call b g {2} | end"},
		{"one index for all", fragment(`"index":0,"id":"a",`, "f", "{1}") + fragment(`"index":0,"id":"b",`, "f", "{2") + fragment(`"index":0,`, "", "}") + marker, "call a f {1} | call b f {2} | end"},
		{"no index", fragment(`"id":"a",`, "f", "{1") + fragment(`"id":"b",`, "f", "{2") + fragment("", "", "}") + fragment(`"id":"a",`, "", "}") + marker, "call a f {1} | call b f {2} | end"},
		{"no index or ID", fragment("", "f", `{"a":1}`) + fragment("", "f", `{"a":1}`) + fragment("", "g", "") + marker, `call f {"a":1} | call f {"a":1} | call g {} | end`},
		{"one ID for all", fragment(`"index":0,"id":"a",`, "f", "{}") + fragment(`"index":1,"id":"a",`, "f", "{}") + marker, "call a f {} | call a f {} | end"},
		{"ID and name repeated", fragment(`"id":"a",`, "f", "") + fragment(`"id":"a",`, "f", `{"a":`) + fragment(`"id":"a",`, "f", "{}") + fragment(`"id":"a",`, "f", "}") + marker, `call a f {"a":{}} | end`},
		{"a closing summary", fragment(`"id":"a",`, "f", `{"a":1}`) + fragment(`"id":"a",`, "f", `{"a":1}`) + marker, `call a f {"a":1} | end`},
		{"an ID for each fragment", fragment(`"index":0,"id":"a",`, "f", "{") + fragment(`"index":0,"id":"b",`, "", "}") + marker, "call a f {} | end"},
		{"a late name", fragment(`"id":"a",`, "", "{") + fragment("", "f", "}") + marker, "call a f {} | end"},
		{"a late ID", fragment(`"index":0,`, "f", "") + fragment(`"index":0,"id":"a",`, "", "{}") + marker, "call a f {} | end"},
		{"a name in pieces", fragment(`"id":"a",`, "re", "") + fragment("", "ad", "") + fragment("", "", "{}") + marker, "call a read {} | end"},
		{"no name", fragment(`"id":"a",`, "", "{}") + marker, "call a {} | end"},
		{"an empty entry", calls(`{"index":0,"function":{}}`) + hi + marker, "text hi | end"},
		{"arguments as an object", calls(`{"id":"a","function":{"name":"f","arguments":{"a":1}}}`) + marker, `call a f {"a":1} | end`},
		{"cut before the arguments", fragment(`"id":"a",`, "f", "") + finish("length"), "call a f | length"},
		{"a late signature", fragment(`"id":"a",`, "f", "{}") + calls(`{"extra_content":{"s":1}}`) + marker, `call a f {} {"s":1} | end`},

		{"not streamed", "\n{\n" + `"choices":[{"message":{"content":"hi","tool_calls":[{"function":{"name":"f"}},{"function":{"name":"f"}}]}}]}`, "text hi | call f {} | call f {} | end"},
		{"not streamed and cut", `{"choices":[{"mess`, "unavailable"},
		{"the reply repeated", hi + data(`{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}]}`), "text hi | end"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := transcript(t, serve(t, tt.body)); got != tt.want {
				t.Errorf("got  %s\nwant %s", got, tt.want)
			}
		})
	}
}

func TestUsage(t *testing.T) {
	for _, tt := range []struct{ name, body, want string }{
		{"none", "", "0 0 0 0"},
		{"cached", data(`{"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":7,"total_tokens":107,"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":30}}}`), "10 7 60 30"},
		{"running totals", data(`{"usage":{"prompt_tokens":9,"completion_tokens":1}}`) + data(`{"usage":{"completion_tokens":2}}`) + data(`{"usage":null}`), "9 2 0 0"},
		{"before the choices", data(`{"usage":{"prompt_tokens":9},"choices":[]}`) + data(`{"usage":{"prompt_tokens":1}}`) + data(`{"usage":{"prompt_tokens":9},"choices":[]}`), "9 0 0 0"},
		{"DeepSeek", data(`{"usage":{"prompt_tokens":9,"prompt_cache_hit_tokens":8,"prompt_tokens_details":{"cached_tokens":8}}}`), "1 0 8 0"},
		{"Kimi", data(`{"choices":[{"usage":{"prompt_tokens":9,"cached_tokens":8}}]}`), "1 0 8 0"},
		{"llama-server", data(`{"usage":{"prompt_tokens":620},"timings":{"cache_n":619,"prompt_n":1}}`), "1 0 619 0"},
		{"reasoning only in the total", data(`{"usage":{"prompt_tokens":9,"completion_tokens":2,"total_tokens":20}}`), "9 11 0 0"},
		{"a cost", data(`{"usage":{"cost":0.25}}`), "0 0 0 0 $0.25"},
		{"free", data(`{"usage":{"cost":0}}`), "0 0 0 0 $0"},
		{"odd types", data(`{"usage":{"prompt_tokens":9.0,"completion_tokens":"x","cost":null}}`), "9 0 0 0"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			_, done, err := collect(t.Context(), serve(t, finish("stop")+tt.body+marker), hello)
			u := done.Usage
			got := fmt.Sprint(u.Input, u.Output, u.CacheRead, u.CacheWrite)
			if u.Cost != nil {
				got += fmt.Sprint(" $", *u.Cost)
			}
			if got != tt.want || err != nil {
				t.Errorf("got %s, %v; want %s", got, err, tt.want)
			}
		})
	}
}

func TestScriptedReplies(t *testing.T) {
	for fault, want := range map[modeltest.Fault]string{
		0:              `reasoning let me see reasoning_content | text on it | call call_0_0 read {"path": "a"} | end`,
		modeltest.Drop: `reasoning let me see reasoning_content | text on it open | call call_0_0 read {"path": "a"} open | unavailable`,
		modeltest.EOF:  `reasoning let me see reasoning_content | text on it open | call call_0_0 read {"path": "a"} open | unavailable`,
	} {
		s := modeltest.New(t, func(modeltest.Request) modeltest.Reply {
			return modeltest.Reply{Reasoning: "let me see", Text: "on it", Calls: []modeltest.Call{{Tool: "read", Input: `{"path": "a"}`}}, Fault: fault}
		})
		if got := transcript(t, connect(s.URL)); got != want {
			t.Errorf("fault %d:\ngot  %s\nwant %s", fault, got, want)
		}
	}
}

func TestLeavingEarlyHangsUp(t *testing.T) {
	left := make(chan struct{})
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, delta(`{"reasoning":"hm","content":"hi"}`))
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		close(left)
	}))
	defer srv.Close()
	for range connect(srv.URL).Stream(context.Background(), hello) {
		break
	}
	<-left
}
