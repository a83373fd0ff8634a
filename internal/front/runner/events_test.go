package runner

import (
	"testing"

	"github.com/belay/belay/internal/redact"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// A slow reader loses the deltas after any point, and a provider splits text at any point.
func TestDeltasAddUpAndHideASecretWhereverTheyStop(t *testing.T) {
	const text, want = "the password is hunter2pass, hunt no more", "the password is [ag:redacted:secret:pass], hunt no more"
	for n := range len(text) + 1 {
		events := new(request).translator(true)
		events.mask = newMasker([]string{"hunter2pass"}, redact.New)
		for i := range n {
			events.see(session.Delta{Kind: session.DeltaText, Phase: session.PhaseDelta, Text: text[i : i+1]})
		}
		events.see(session.Event{Body: session.StepFinished{Parts: []model.Part{{Kind: model.Text, Text: text}}}})
		got := ""
		for _, e := range events.take() {
			delta, _ := e["delta"].(string)
			got += delta
		}
		if got != want {
			t.Errorf("after %d deltas: got %q, want %q", n, got, want)
		}
	}
}
