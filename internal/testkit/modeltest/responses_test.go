package modeltest_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

func TestResponsesRefuses(t *testing.T) {
	const (
		function = `{"type":"function_call","call_id":"a","name":"f","arguments":"{}"},`
		valid    = `{"model":"m","stream":true,"store":false,"max_output_tokens":16,` +
			`"tools":[{"type":"function","name":"f","strict":false,"parameters":{"type":"object","properties":{}}}],` +
			`"input":[{"type":"message","role":"user","content":[{"type":"input_text","text":"hi"}]},` +
			`{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"sealed:m:rs_1"},` +
			function + `{"type":"function_call_output","call_id":"a","output":"ok"}]}`
	)
	for _, tt := range []struct{ from, to, want string }{
		{`"store":false,`, ``, "turn off store"},
		{`:16`, `:15`, "below 16"},
		{`max_output_tokens`, `max_tokens`, "unknown field"},
		{`"strict":false,`, ``, "set strict"},
		{`input_text`, `output_text`, "cannot hold"},
		{`"model":"m"`, `"model":"other"`, "encrypted content"},
		{`"summary":[],`, ``, "lacks a summary"},
		{function, ``, "reasoning without the item"},
		{`"function_call",`, `"function_call","id":"fc_1",`, "ties an item"},
		{`"call_id":"a","output"`, `"call_id":"b","output"`, "has no call"},
	} {
		t.Run(tt.want, func(t *testing.T) {
			rec := recorder{t, make(chan string, 1)}
			s := modeltest.NewFor(rec, modeltest.Responses, hello)
			resp, err := http.Post(s.URL+"/responses", "application/json", strings.NewReader(strings.Replace(valid, tt.from, tt.to, 1)))
			if err != nil {
				t.Fatal(err)
			}
			_ = resp.Body.Close()
			if resp.StatusCode != http.StatusBadRequest {
				t.Fatalf("status %d, want 400", resp.StatusCode)
			}
			if got := <-rec.failures; !strings.Contains(got, tt.want) {
				t.Errorf("failure %q, want %q", got, tt.want)
			}
		})
	}
}
