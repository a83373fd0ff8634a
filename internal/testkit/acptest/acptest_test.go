package acptest

import (
	"fmt"
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	const (
		prompt = `"id":0,"method":"session/prompt","params":{"sessionId":"s","prompt":[]}`
		update = `"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"tool_call","toolCallId":"c",%s}}`
	)
	c := New(t)
	for _, m := range []struct {
		from       Side
		body, want string
	}{
		{Agent, fmt.Sprintf(update, `"title":"t","kind":"read"`), ""},
		{Agent, fmt.Sprintf(update, `"title":"t","kind":"peek"`), "no SessionNotification"},
		{Agent, fmt.Sprintf(update, `"kind":"read"`), "no SessionNotification"},
		{Client, fmt.Sprintf(update, `"title":"t"`), "no such notification"},
		{Client, `"id":9,"method":"session/new","params":{"cwd":"/"}`, "no NewSessionRequest"},
		{Agent, `"id":9,"error":{"code":"bad"}`, "no Error"},
		{Client, prompt, ""},
		{Client, `"id":0,"result":{}`, "no open request"},
		{Agent, `"id":0,"result":{"sessionId":"s"}`, "no PromptResponse"},
		{Client, prompt, ""},
		{Agent, `"id":0,"result":{"stopReason":"end_turn","usage":{"inputTokens":1}}`, "no PromptResponse"},
		{Client, prompt, ""},
		{Agent, `"id":0,"result":{"stopReason":"end_turn"}`, ""},
		{Agent, `"id":0,"result":{"stopReason":"end_turn"}`, "no open request"},
		{Agent, `"method":"$/cancel_request","params":{"requestId":1}`, ""},
		{Agent, `"method":"_own"`, ""},
		{Agent, `junk`, "invalid character"},
	} {
		var got error
		tap := c.Tap(m.from, func(err error) { got = err })
		fmt.Fprint(tap, `{"jsonrpc":"2.0",`)
		fmt.Fprintln(tap, m.body+"}")
		if (got == nil) != (m.want == "") || got != nil && !strings.Contains(got.Error(), m.want) {
			t.Errorf("%s from the %s: got %v, want %q", m.body, m.from, got, m.want)
		}
	}
}
