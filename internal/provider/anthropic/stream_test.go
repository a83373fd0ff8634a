package anthropic_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/anthropic"
	"github.com/belay/belay/model"
)

const name = "anthropic/test"

func user(text string) *model.Message {
	return &model.Message{Role: model.RoleUser, Parts: []model.Part{{Kind: model.Text, Text: text}}}
}

// collect gathers a reply as belay would store it.
func collect(t *testing.T, m model.Model, req *model.Request) (*model.Message, model.Done, error) {
	t.Helper()
	reply := &model.Message{Role: model.RoleAssistant, Model: name}
	for chunk, err := range m.Stream(t.Context(), req) {
		switch c := chunk.(type) {
		case nil:
			return reply, model.Done{}, err
		case model.Start:
			reply.Parts = append(reply.Parts, model.Part{Kind: c.Kind, Call: c.Call, Tool: c.Tool})
		case model.Delta:
			if p := &reply.Parts[c.Part]; p.Kind == model.Call {
				p.Input = append(p.Input, c.Text...)
			} else {
				p.Text += c.Text
			}
		case model.End:
			reply.Parts[c.Part].Opaque, reply.Parts[c.Part].Signature = c.Opaque, c.Signature
		case model.Done:
			return reply, c, nil
		}
	}
	t.Fatal("the stream ended with neither Done nor an error")
	return nil, model.Done{}, nil
}

func serving(t *testing.T, body string) model.Model {
	t.Helper()
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
	t.Cleanup(srv.Close)
	return anthropic.New(provider.Config{Name: name, ID: "claude-opus-5-5", BaseURL: srv.URL})
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func start(index, block string) string {
	return `{"type":"content_block_start","index":` + index + `,"content_block":` + block + `}`
}

func delta(index, d string) string {
	return `{"type":"content_block_delta","index":` + index + `,"delta":` + d + `}`
}

func stop(index string) string { return `{"type":"content_block_stop","index":` + index + `}` }

func ending(reason string) string {
	return events(`{"type":"message_delta","delta":{"stop_reason":"`+reason+`"},"usage":{"input_tokens":null,"cache_read_input_tokens":7,"output_tokens":9}}`, `{"type":"message_stop"}`)
}

func TestBlocks(t *testing.T) {
	streamed := events(
		`{"type":"message_start","message":{"usage":{"input_tokens":3,"cache_read_input_tokens":7,"cache_creation_input_tokens":5,"output_tokens":1}}}`,
		start("0", `{"type":"thinking","thinking":""}`), delta("0", `{"signature":"si"}`), delta("0", `{"signature":"g"}`), stop("0"),
		start("1", `{"type":"redacted_thinking","data":"sealed"}`), stop("1"),
		start("2", `{"type":"server_tool_use","input":{}}`), delta("2", `{"partial_json":"{}"}`), stop("2"), `{"type":"novel"}`,
		start("3", `{"type":"text","text":"a"}`), delta("3", `{"text":"b"}`), stop("3"),
		start("4", `{"type":"tool_use","id":"x","name":"ls","input":{}}`), delta("4", `{"partial_json":""}`), stop("4"),
		start("5", `{"type":"tool_use","id":"y","name":"ls","input":{"a":1}}`), stop("5"),
	) + ending("tool_use")
	whole := `{"type":"message","stop_reason":"tool_use","content":[{"type":"thinking","thinking":"","signature":"sig"},
		{"type":"redacted_thinking","data":"sealed"},{"type":"text","text":"ab"},
		{"type":"tool_use","id":"x","name":"ls","input":{}},{"type":"tool_use","id":"y","name":"ls","input":{"a":1}}],
		"usage":{"input_tokens":3,"cache_read_input_tokens":7,"cache_creation_input_tokens":5,"output_tokens":9}}`
	want := []model.Part{
		{Kind: model.Reasoning, Signature: "sig"},
		{Kind: model.Reasoning, Signature: "sealed", Opaque: "redacted_thinking"},
		{Kind: model.Text, Text: "ab"},
		{Kind: model.Call, Call: "x", Tool: "ls", Input: []byte(`{}`)},
		{Kind: model.Call, Call: "y", Tool: "ls", Input: []byte(`{"a":1}`)},
	}
	wantDone := model.Done{Stop: model.StopEnd, Usage: model.Usage{Input: 3, CacheRead: 7, CacheWrite: 5, Output: 9}, ForCalls: true}
	req := &model.Request{Messages: []*model.Message{user("hi")}}
	for _, body := range []string{streamed, whole} {
		m := serving(t, body)
		reply, done, err := collect(t, m, req)
		if err != nil || !reflect.DeepEqual(reply.Parts, want) || done != wantDone {
			t.Errorf("got %+v, %+v, %v", reply.Parts, done, err)
		}
		for range m.Stream(t.Context(), req) {
			break // the runtime panics if anything is yielded after this
		}
	}
}

func TestEndings(t *testing.T) {
	text := events(start("0", `{"type":"text","text":"a"}`), stop("0"))
	call := events(start("0", `{"type":"tool_use","id":"x","name":"ls","input":{}}`), stop("0"))
	for label, c := range map[string]struct {
		body  string
		stop  model.Stop
		class model.Class
	}{
		"refusal":          {body: text + ending("refusal"), stop: model.StopRefusal},
		"cut call":         {body: call + ending("max_tokens"), stop: model.StopLength},
		"pause":            {body: text + ending("pause_turn"), stop: model.StopLength},
		"pause with calls": {body: call + ending("pause_turn"), stop: model.StopEnd},
		"full window":      {body: text + ending("model_context_window_exceeded"), class: model.Overflow},
		"no message_stop":  {body: text + events(`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`), stop: model.StopEnd},
		"no stop reason":   {body: text, class: model.Unavailable},
		"lost start":       {body: events(delta("0", `{"text":"a"}`)) + ending("end_turn"), class: model.Unavailable},
		"damaged":          {body: events(`{"type":`) + ending("end_turn"), class: model.Unavailable},
		"error event":      {body: text + events(`{"type":"error","error":{"type":"rate_limit_error","message":"slow"}}`), class: model.RateLimit},
		"error body":       {body: `{"type":"error","error":{"type":"overloaded_error","message":"busy"}}`, class: model.Unavailable},
		"another API":      {body: `{"choices":[]}`, class: model.Invalid},
	} {
		reply, done, err := collect(t, serving(t, c.body), &model.Request{Messages: []*model.Message{user("hi")}})
		var class model.Class
		if failure, ok := errors.AsType[*model.Error](err); ok {
			class = failure.Class
		}
		if done.Stop != c.stop || class != c.class {
			t.Errorf("%s: got %q, %q, %v", label, done.Stop, class, err)
		}
		if c.stop == model.StopLength && len(reply.Parts[0].Input) > 0 {
			t.Errorf("%s: arguments were made up", label)
		}
	}
}
