package hook

import (
	"encoding/json"
	"strings"
	"testing"
)

// FuzzOutcome requires that only whole JSON is taken for an outcome, and that no text before a block hides it.
func FuzzOutcome(f *testing.F) {
	for _, text := range []string{`{"allow":true}`, `{"allow":true}}`, "checking\n{\"input\":{}}", `{"blok":"no"}`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parse(text); err == nil && strings.HasPrefix(text, "{") && !json.Valid([]byte(text)) {
			t.Fatal("it is not one JSON object, and was taken")
		}
		if outcome, err := parse(text + "\n" + `{"block":"no"}`); err == nil && outcome.Block != "no" {
			t.Fatalf("got %+v", outcome)
		}
	})
}
