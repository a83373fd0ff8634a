package modeltest_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// recorder catches the failures that the server reports.
type recorder struct {
	testing.TB
	failures chan string
}

func (r recorder) Errorf(format string, args ...any) { r.failures <- fmt.Sprintf(format, args...) }

const (
	system    = `{"role":"system","content":"be brief"}`
	user      = `{"role":"user","content":"hi"}`
	assistant = `{"role":"assistant","content":"hello"}`
	result    = `{"role":"tool","tool_call_id":"a","content":"ok"}`
)

func call(id, tool, input string) string {
	return fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":%q,"function":{"name":%q,"arguments":%q}}]}`, id, tool, input)
}

func post(t *testing.T, s *modeltest.Server, tool string, messages ...string) *http.Response {
	t.Helper()
	body := fmt.Sprintf(`{"model":"m","stream":true,"tools":[{"function":{"name":%q}}],"messages":[%s]}`, tool, strings.Join(messages, ","))
	resp, err := http.Post(s.URL+"/chat/completions", "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = resp.Body.Close() })
	return resp
}

func hello(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "hello"} }

func TestRefusesInvalidHistories(t *testing.T) {
	good := call("a", "read", "{}")
	for _, tt := range []struct {
		want     string
		messages []string
	}{
		{"no user message", []string{system}},
		{"has no result", []string{user, good}},
		{"has no result", []string{user, good, user}},
		{"has no call", []string{user, assistant, result}},
		{"has no call", []string{user, good, result, result}},
		{"duplicate call ID", []string{user, good, result, good, result}},
		{"invalid call ID", []string{user, call("functions.Bash:0", "read", "{}")}},
		{"invalid tool name", []string{user, call("a", "", "{}"), result}},
		{"not a JSON object", []string{user, call("a", "read", "{"), result}},
		{"not a JSON object", []string{user, call("a", "read", "[]"), result}},
		{"blank content", []string{`{"role":"user","content":" "}`}},
		{"blank content", []string{user, `{"role":"assistant"}`, user}},
		{"blank content", []string{`{"role":"user","content":[{"type":"text","text":""}]}`}},
		{"part of type image_url", []string{user, good, `{"role":"tool","tool_call_id":"a","content":[{"type":"image_url"}]}`}},
		{"not first", []string{user, system}},
		{"after a user message", []string{user, user}},
		{"after a tool message", []string{user, good, result, user}},
		{"follows no user", []string{user, assistant, assistant, user}},
		{"last message", []string{user, assistant}},
	} {
		t.Run(tt.want, func(t *testing.T) {
			rec := recorder{t, make(chan string, 1)}
			s := modeltest.New(rec, hello)
			if resp := post(t, s, "read", tt.messages...); resp.StatusCode != http.StatusBadRequest {
				t.Fatalf("status %d, want 400", resp.StatusCode)
			}
			if got := <-rec.failures; !strings.Contains(got, tt.want) {
				t.Errorf("failure %q, want %q", got, tt.want)
			}
			if len(s.Requests()) != 0 {
				t.Error("the request counts as accepted")
			}
		})
	}
}

func TestExtends(t *testing.T) {
	s := modeltest.New(t, hello)
	post(t, s, "read", system, user)
	post(t, s, "read", system, user, call("a", "read", "{}"), result)
	post(t, s, "write", system, user)
	post(t, s, "read", system, `{"content":"hi","role":"user"}`)
	r := s.Requests()
	if err := r[1].Extends(r[0]); err != nil {
		t.Error(err)
	}
	for name, err := range map[string]error{
		"fewer messages": r[0].Extends(r[1]),
		"other tools":    r[2].Extends(r[0]),
		"other bytes":    r[3].Extends(r[0]),
	} {
		if err == nil {
			t.Errorf("a request with %s passes as an extension", name)
		}
	}
}

func TestFaults(t *testing.T) {
	for _, tt := range []struct {
		fault        modeltest.Fault
		done, broken bool
	}{{0, true, false}, {modeltest.EOF, false, false}, {modeltest.Drop, false, true}} {
		s := modeltest.New(t, func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "hello", Fault: tt.fault} })
		body, err := io.ReadAll(post(t, s, "read", user).Body)
		if got := string(body); !strings.Contains(got, "hello") || strings.Contains(got, "[DONE]") != tt.done || (err != nil) != tt.broken {
			t.Errorf("fault %d: body %q, error %v", tt.fault, got, err)
		}
	}
}
