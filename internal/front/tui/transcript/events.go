package transcript

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Ran comes between a prompt and the output of the person's own commands that goes with it.
const Ran = "\n\nI ran this myself, just before:\n\n"

// event sees the state as it was before the event.
func (t *Transcript) event(e session.Event) {
	switch b := e.Body.(type) {
	case session.TurnStarted:
		t.began, t.folded, t.inputs, t.previewed = e.Time, nil, map[string]json.RawMessage{}, map[string]string{}
		t.answers = map[string]session.ApprovalResolved{}
		t.prompt(b.Prompt, b.Images)
	case session.InputDelivered:
		t.prompt(b.Text, b.Images)
	case session.StepFinished:
		t.step(b)
	case session.CallStarted:
		t.running = append(t.running, &running{CallStarted: b})
	case session.CallFinished:
		t.finished(b)
	case session.ApprovalResolved:
		t.resolved(b)
	case session.TurnFinished:
		t.ended(b, e.Time)
	case session.StepRetried, session.ModelSwitched:
		t.endReply()
		t.Warn("%s", display.Setback(b))
	case session.ContextCompacted:
		t.endReply()
		t.context = b.TokensAfter
		t.Note("Compacted the context from about %s tokens to %s.", Count(b.TokensBefore), Count(t.context))
	case session.TurnResumed:
		if t.endReply(); b.Crashed {
			t.running = nil
			t.Note("Resumed after a crash.")
		}
	default:
		t.remark(e.Body)
	}
}

// remark shows the events that change nothing on the screen but for a line of their own.
func (t *Transcript) remark(body session.Body) {
	switch b := body.(type) {
	case session.InstructionsLoaded:
		t.Instructions = b.Text
		for _, warning := range b.Warnings {
			t.Warn("%s", warning)
		}
	case session.InputDropped:
		for _, in := range t.State.Queue {
			if slices.Contains(b.Inputs, in.Seq) {
				t.Note("Withdrawn: %s", display.Line(in.Text, 120))
			}
		}
	case session.CompactionRequested:
		t.Note("The conversation will be summarised before the model is next asked.")
	case session.GrantRevoked:
		t.Note("A grant was revoked by %s.", b.By)
	case session.BackgroundEnded:
		t.Note("Background commands ended with the last run.")
	case session.SandboxOpened:
		t.Note("Opening sandbox %s.", b.Sandbox)
	case session.AnswerRejected:
		t.Warn("The answer does not fit the output schema: %s", b.Error)
	case session.UndoFinished:
		if !t.OwnUndo && b.Note != "" {
			t.Note("The model is told: %s", b.Note)
		}
		t.OwnUndo = false
	case session.Forked:
		t.Note("Forked from %s after turn %d.", b.From, b.Turn)
	case session.Warned:
		t.Warn("%s", b.Message)
	default:
		if text := display.Setback(b); text != "" {
			t.Warn("%s", strings.ToUpper(text[:1])+text[1:])
		}
	}
}

func (t *Transcript) prompt(text string, images []model.Image) {
	text, ran, _ := strings.Cut(text, Ran)
	t.Block(t.Hang("› ", t.Theme.Accent, t.Theme.Accent.And(t.Theme.Bold), text)...)
	if ran != "" {
		t.add(t.Hang("  ↳ ", t.Theme.Dim, t.Theme.Dim, "with "+display.Plural(strings.Count(ran, "\n")+1, "line")+" from your own commands")...)
		t.folded = append(t.folded, func() { t.Block(t.output(ran, 0)...) })
	}
	t.images(images)
}

// resolved keeps an answer for its call's heading. Printed now, it could land under the preview of the next approval.
func (t *Transcript) resolved(b session.ApprovalResolved) {
	question := slices.ContainsFunc(t.State.Turn.Calls, func(c state.Call) bool { return c.ID == b.Call && c.Request != nil && c.Request.Kind != "" })
	if t.answers != nil && !question {
		t.answers[b.Call] = b
	}
}

func (t *Transcript) ended(b session.TurnFinished, at time.Time) {
	t.endReply()
	t.running = nil
	switch b.Outcome {
	case session.Failed:
		t.Fail("The turn failed: %s", cmp.Or(b.Error, string(b.Reason)))
		t.add(t.Hang("  ", t.Theme.Dim, t.Theme.Dim, "Everything so far is kept. Send a prompt to go on.")...)
	case session.Interrupted:
		why := map[session.Reason]string{session.ReasonCrashed: " by a crash", session.ReasonStopped: " when its process stopped"}
		t.Block(t.Hang("■ ", t.Theme.Warn, t.Theme.Warn, "Interrupted"+why[b.Reason]+".")...)
	default:
		facts := []string{"Done in " + elapsed(max(at.Sub(t.began), Beat)), display.Plural(t.State.Turn.Steps, "step")}
		if b.Usage.Cost != nil {
			facts = append(facts, Cost(b.Usage))
		}
		t.Block(t.Hang("✓ ", t.Theme.Dim, t.Theme.Dim, strings.Join(facts, " · "))...)
	}
}
