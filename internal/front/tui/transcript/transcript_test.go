package transcript_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/belay/belay/internal/front/paint"
	"github.com/belay/belay/internal/front/tui/transcript"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// begun has an open turn, and nothing left to print.
func begun(width int) *transcript.Transcript {
	t := &transcript.Transcript{Layout: transcript.Layout{Width: width}}
	record(t, session.TurnStarted{Turn: 1, Prompt: "go"})
	t.Take()
	return t
}

func record(t *transcript.Transcript, bodies ...session.Body) {
	for _, b := range bodies {
		t.Show(session.Event{Seq: t.State.Seq + 1, Body: b})
	}
}

func printed(t *transcript.Transcript) string {
	var b strings.Builder
	for _, line := range t.Take() {
		b.WriteString(line.Text + "\n")
	}
	return b.String()
}

func TestAReplyLooksTheSameHoweverMuchOfItWasStreamed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"word ", "**bold** ", "漢字", "\n\n", "\n- item ", "`code`"}), 1, 30).Draw(t, "pieces")
		pieces = append(append([]string{"Start "}, pieces...), "end")
		step := session.StepFinished{Parts: []model.Part{{Kind: model.Reasoning, Text: "Hmm."}, {Kind: model.Text, Text: strings.Join(pieces, "")}}}
		width := rapid.IntRange(20, 100).Draw(t, "width")
		replayed, watched := begun(width), begun(width)
		watched.Show(session.Delta{Kind: session.DeltaReasoning, Text: "Hmm."})
		for _, piece := range pieces[:rapid.IntRange(0, len(pieces)).Draw(t, "streamed")] {
			watched.Show(session.Delta{Kind: session.DeltaText, Text: piece})
		}
		record(replayed, step)
		record(watched, step)
		if want, got := printed(replayed), printed(watched); got != want || len(watched.Live(time.Now())) > 0 {
			t.Fatalf("watched:\n%s\nreplayed:\n%s", got, want)
		}
	})
}

func TestAReconnectionRepeatsNoText(t *testing.T) {
	tr := begun(60)
	for _, pieces := range [][]string{{"One.\n\n", "Two.\n\n"}, {"One.\n\n"}, {"One.\n\nTwo.\n\nThree", "."}} {
		tr.Show(session.Delta{Kind: session.DeltaText, Phase: session.PhaseStart})
		for _, piece := range pieces {
			tr.Show(session.Delta{Kind: session.DeltaText, Phase: session.PhaseDelta, Text: piece})
		}
	}
	record(tr, session.StepFinished{Parts: []model.Part{{Kind: model.Text, Text: "One.\n\nTwo.\n\nThree."}}})
	if got := strings.Join(strings.Fields(printed(tr)), " "); got != "One. Two. Three." {
		t.Error(got)
	}
}

func TestCalls(t *testing.T) {
	for _, c := range []struct{ tool, input, output, want, unfolded string }{
		{"edit", `{"path":"a","old_text":"x = 1","new_text":"x = 2"}`, "Edited a at line 41.", "41 + x = 2", ""},
		{"update_plan", `{"plan":[` + strings.Repeat(`{"step":"more"},`, 50) + `{"step":"last"}]}`, "", "○ last", ""},
		{"bash", `{"command":"make"}`, "first\n" + strings.Repeat("line\n", 20) + "10%\r\x1b[32m100%\x1b[m", "│ 100%", "│ first"},
		{"read", `{"path":"a"}`, "content", "read a", "content"},
	} {
		tr := begun(60)
		record(tr, session.CallStarted{Call: "c", Tool: c.tool, Input: json.RawMessage(c.input)}, session.CallFinished{Call: "c", Tool: c.tool, Status: session.OK, Output: c.output})
		folded := printed(tr)
		tr.Unfold()
		if whole := printed(tr); !strings.Contains(folded, c.want) || c.unfolded != "" && (strings.Contains(folded, c.unfolded) || !strings.Contains(whole, c.unfolded)) {
			t.Errorf("%s, folded:\n%s\nunfolded:\n%s", c.tool, folded, whole)
		}
	}
}

func TestProgressAndStatus(t *testing.T) {
	tr := begun(60)
	tr.Show(session.Delta{Kind: session.DeltaProgress, Text: "reading the prompt", Done: 30, Total: 40})
	if got := tr.Activity(time.Time{}.AddDate(2000, 0, 0)); !strings.Contains(got, "reading the prompt ━━━━━━━─── 75%") {
		t.Errorf("progress: %s", got)
	}
	record(tr, session.StepFinished{Usage: model.Usage{Input: 1000, CacheRead: 9000, Output: 500, Cost: new(1.5), Estimated: true}})
	got := tr.Status("openrouter/a-vendor/a-model-with-a-very-long-name", 200_000)
	if !strings.HasSuffix(got, "…  10.5k/200k tokens · 90% cached · ~$1.50") || paint.Width(got) != 60 {
		t.Errorf("status: %s", got)
	}
}

func TestEachSubagentShowsItsOwnStep(t *testing.T) {
	tr := begun(60)
	for _, id := range []string{"a", "b"} {
		record(tr, session.CallStarted{Call: id, Tool: "task", Input: json.RawMessage(`{"prompt":"` + id + `"}`), Child: "task-" + id})
	}
	tr.Show(session.Delta{Kind: session.DeltaProgress, Call: "a", Text: "task-a: grep"})
	tr.Show(session.Delta{Kind: session.DeltaProgress, Call: "b", Text: "task-b: read"})
	if got := strings.Join(tr.Live(time.Now()), "\n"); !strings.Contains(got, "task a\n  ↳ grep") || !strings.Contains(got, "task b\n  ↳ read") {
		t.Error(got)
	}
}
