package modeltest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestGeminiRefuses(t *testing.T) {
	const (
		user   = `{"role":"user","parts":[{"text":"hi"}]}`
		said   = `{"role":"model","parts":[{"text":"ho"}]}`
		signed = `,"thoughtSignature":"` + geminiCallSignature + `"`
		calls  = `{"role":"model","parts":[{"functionCall":{"id":"a","name":"ls","args":{}}` + signed + `}]}`
		answer = `{"functionResponse":{"id":"a","name":"ls","response":{"output":"x"},"parts":[{"inlineData":{"mimeType":"image/png","data":"eA=="}}]}}`
		result = `{"role":"user","parts":[` + answer + `]}`
		valid  = `/v1beta/models/gemini-3-pro:streamGenerateContent?alt=sse ` +
			`{"tools":[{"functionDeclarations":[{"name":"cat","parametersJsonSchema":{"type":"object"}}]}],` +
			`"generationConfig":{"thinkingConfig":{}},"contents":[` + user + `,` + calls + `,` + result + `]}`
	)
	for _, c := range []struct {
		edits []string // edits holds pairs of old and new text.
		want  string   // want is empty if the request is still valid.
	}{
		{nil, ""},
		{[]string{"alt=sse", "alt=sse&key=k"}, "no key"},
		{[]string{"alt=sse", ""}, "alt=sse"},
		{[]string{`"generationConfig"`, `"stream"`}, "unknown field"},
		{[]string{`"cat"`, `"1cat"`}, "tool name"},
		{[]string{`"thinkingConfig":{}`, `"thinkingConfig":{"thinkingLevel":"LOW","thinkingBudget":1}`}, "thinkingLevel"},
		{[]string{signed, ""}, "missing a thought signature"},
		{[]string{signed, "", result, result + "," + user}, ""},
		{[]string{geminiCallSignature, geminiSkipSignature}, ""},
		{[]string{geminiCallSignature, geminiTextSignature}, "corrupted"},
		{[]string{answer, answer + "," + answer}, "1 calls are followed by 2"},
		{[]string{result, user}, "not the result"},
		{[]string{`"a","name":"ls","response"`, `"b","name":"ls","response"`}, "not the result"},
		{[]string{calls, said}, "0 calls"},
		{[]string{calls, said + "," + calls}, "straight after"},
		{[]string{result, result + "," + said}, "last content"},
		{[]string{`"hi"`, `""`}, "empty text"},
		{[]string{"image/png", "image/gif"}, "unsupported"},
		{[]string{"gemini-3", "gemini-2.5"}, "no images"},
	} {
		target, body, _ := strings.Cut(strings.NewReplacer(c.edits...).Replace(valid), " ")
		_, err := parseGemini(httptest.NewRequest(http.MethodPost, target, nil), []byte(body))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q: got %v, want %q", c.edits, err, c.want)
		}
	}
}
