package modeltest

import (
	"net/http"
	"strings"
	"testing"
)

func TestAnthropicRefuses(t *testing.T) {
	const marker = `,"cache_control":{"type":"ephemeral"}`
	thought := `{"type":"thinking","thinking":"hm","signature":"` + anthropicSign("claude-haiku-4-5", Request{}, "hm") + `"},`
	valid := `{"model":"claude-haiku-4-5","stream":true,"max_tokens":4000,"thinking":{"type":"enabled","budget_tokens":2000},
		"tools":[{"name":"read","input_schema":{"type":"object"}` + marker + `}],"system":[{"type":"text","text":"be"` + marker + `}],"messages":[
		{"role":"user","content":[{"type":"text","text":"hi"` + marker + `}]},
		{"role":"assistant","content":[` + thought + `{"type":"tool_use","id":"a","name":"read","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","is_error":true,"content":"no"` + marker + `}]}]}`
	r := &http.Request{Header: http.Header{"Anthropic-Version": {"2023-06-01"}}}
	if _, err := parseAnthropic(r, []byte(valid)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ from, to, want string }{
		{`"max_tokens":4000,`, ``, "max_tokens"},
		{`4000`, `2000`, "a budget of"},
		{`"stream"`, `"n":1,"stream"`, "unknown field"},
		{`haiku-4-5`, `opus-4-7`, "does not support"},
		{`"enabled","budget_tokens":2000`, `"adaptive"`, "does not support"},
		{`haiku-4-5`, `opus-4-5`, "signature"},
		{`"hm"`, `"hm "`, "signature"},
		{thought, ``, "opens with tool_use"},
		{`{"type":"object"}`, `{"type":"object","anyOf":[]}`, "plain object"},
		{`"hi"`, `" "`, "blank"},
		{`"id":"a"`, `"id":"a.b"`, "call ID"},
		{`"input":{}`, `"input":{}` + marker, "5 cache breakpoints"},
		{`{"type":"tool_result"`, `{"type":"text","text":"x"},{"type":"tool_result"`, "straight after"},
		{`"content":"no"`, `"content":[{"type":"image"}]`, "not allowed"},
		{`"input":{}}`, `"input":{}},{"type":"tool_use","id":"b","name":"read","input":{}}`, "no result"},
		{`,{"type":"tool_use","id":"a","name":"read","input":{}}`, ``, "last block"},
	} {
		_, err := parseAnthropic(r, []byte(strings.Replace(valid, c.from, c.to, 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s as %s: got %v, want %q", c.from, c.to, err, c.want)
		}
	}
}

func TestAnthropicBindsNewerSignaturesToThePrompt(t *testing.T) {
	other := Request{Messages: []Message{{Raw: []byte("x")}}}
	for id, want := range map[string]bool{"claude-opus-5-5": true, "claude-opus-4-6": false} {
		if bound := anthropicSign(id, Request{}, "hm") != anthropicSign(id, other, "hm"); bound != want {
			t.Errorf("%s: bound is %v", id, bound)
		}
	}
}
