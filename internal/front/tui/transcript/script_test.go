package transcript_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/front/tui/transcript"
	"github.com/belay/belay/internal/testkit/viewtest"
	"github.com/belay/belay/session"
)

// After each delta the script shows what is live, behind a tilde. After each turn it unfolds what the turn has folded.
func TestScripts(t *testing.T) {
	viewtest.Run(t, "terminal", func(log []session.Update) string {
		var b strings.Builder
		tr := &transcript.Transcript{Layout: transcript.Layout{Width: 80}}
		for _, u := range log {
			tr.Show(u)
			b.WriteString(printed(tr))
			e, _ := u.(session.Event)
			switch body := e.Body.(type) {
			case nil:
				live := append(tr.Live(viewtest.Epoch), tr.Activity(viewtest.Epoch))
				b.WriteString("~ " + strings.Join(strings.Fields(strings.Join(live, " ")), " ") + "\n")
			case session.ApprovalRequested:
				tr.Preview(body)
			case session.TurnFinished:
				tr.Unfold()
				b.WriteString("~ " + strings.Join(strings.Fields(tr.Status("status", 0)), " ") + "\n" + printed(tr))
				tr.Unfold()
			}
		}
		return b.String()
	})
}
