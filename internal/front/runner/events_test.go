package runner

import (
	"maps"
	"testing"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// recorder is a translator that keeps its events.
type recorder struct {
	*translator
	emitted []event
}

func newRecorder(stream bool) *recorder {
	r := &recorder{}
	r.translator = new(request).translator(stream, func(e event) { r.emitted = append(r.emitted, e) })
	return r
}

// A slow reader loses the deltas after any point, and a provider splits text at any point.
func TestDeltasAddUpAndHideASecretWhereverTheyStop(t *testing.T) {
	const text, want = "the password is hunter2pass, hunt no more", "the password is [ag:redacted:secret:pass], hunt no more"
	for n := range len(text) + 1 {
		events := newRecorder(true)
		events.mask = newMasker([]string{"hunter2pass"}, redact.New)
		for i := range n {
			events.see(session.Delta{Kind: session.DeltaText, Phase: session.PhaseDelta, Text: text[i : i+1]})
		}
		events.see(session.Event{Body: session.StepFinished{Parts: []model.Part{{Kind: model.Text, Text: text}}}})
		got := ""
		for _, e := range events.emitted {
			delta, _ := e["delta"].(string)
			got += delta
		}
		if got != want {
			t.Errorf("after %d deltas: got %q, want %q", n, got, want)
		}
	}
}

func TestASubagentsRunningTotalCountsOnce(t *testing.T) {
	events := newRecorder(false)
	for _, b := range []session.UsageRecorded{
		{For: "task", Call: "a", Usage: model.Usage{Input: 1000}},
		{For: "attempt", Usage: model.Usage{Input: 5}},
		{For: "task", Call: "a", Usage: model.Usage{Input: 2000}},
		{For: "attempt", Usage: model.Usage{Input: 5}},
		{For: "task", Call: "b", Usage: model.Usage{Input: 1000}},
	} {
		events.see(session.Event{Body: b})
	}
	if got := events.usage.Total; got != 3010 {
		t.Errorf("got %d tokens", got)
	}
}

func TestACutStreamEndsItsMessageBeforeTheNextAttempt(t *testing.T) {
	for _, setback := range []session.Body{session.StepRetried{Attempt: 1}, session.ModelSwitched{Model: "p/other"}, session.ImagesDropped{}} {
		events := newRecorder(true)
		events.see(session.Delta{Kind: session.DeltaText, Phase: session.PhaseDelta, Text: "One, tw"})
		events.see(session.Event{Body: setback})
		events.see(session.Delta{Kind: session.DeltaText, Phase: session.PhaseDelta, Text: "1, "})
		events.see(session.Event{Body: session.StepFinished{Parts: []model.Part{{Kind: model.Text, Text: "1, 2"}}}})
		messages := map[any]string{}
		for _, e := range events.emitted {
			delta, _ := e["delta"].(string)
			messages[e["id"]] += delta
		}
		if want := map[any]string{"msg-0": "One, tw", "msg-1": "1, 2"}; !maps.Equal(messages, want) {
			t.Errorf("after %s: got %q, want %q", setback.Type(), messages, want)
		}
	}
}
