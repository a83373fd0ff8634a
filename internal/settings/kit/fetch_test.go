package kit

import (
	"encoding/json"
	"testing"
)

func TestPermissionsOnAFetchGoByItsURL(t *testing.T) {
	call := Call{Tool: "web_fetch", ReadOnly: true, Input: json.RawMessage(`{"note":"first","url":"https://a.test/x"}`)}
	for pattern, want := range map[string]string{"WebFetch": Deny, "web_fetch(https://a.test/:*)": Deny, "web_fetch(https://b.test/:*)": Allow} {
		if got := (Permissions{Rules: []Rule{{Pattern: pattern, Permission: Deny}}}).Verdict(call); got != want {
			t.Errorf("%s: got %s, want %s", pattern, got, want)
		}
	}
}
