package turn

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/tool/output"
	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/session"
)

// Relay turns the drafts that another process saves into deltas. It must be
// given each event, and only drafts that were read while the log ended at the last of them.
type Relay struct {
	Session string

	reasoning, text string         // This much of each has been passed on.
	open            *session.Delta // This part has had its start and no end.
	parts           int
	outputs         map[string]string // The keys of both maps are the IDs of calls.
	tools           map[string]string
}

// Event gives the deltas that go before an event.
func (r *Relay) Event(body session.Body) (deltas []session.Delta) {
	switch b := body.(type) {
	case session.CallStarted:
		if r.tools == nil {
			r.tools = map[string]string{}
		}
		r.tools[b.Call] = b.Tool
	case session.CallFinished:
		delete(r.tools, b.Call)
		delete(r.outputs, b.Call)
	case session.TurnResumed, session.TurnParked, session.TurnFinished:
		deltas = r.end()
		*r = Relay{Session: r.Session}
	default:
		if _, finished := b.(session.StepFinished); finished || view.Abandons(b) {
			deltas = r.end()
			r.reasoning, r.text, r.parts = "", "", 0
		}
	}
	return deltas
}

// Drafts gives what is new in a session's drafts.
func (r *Relay) Drafts(saved map[string]string) (deltas []session.Delta) {
	now, _ := partialOf(saved)
	if _, abandoned := saved[retriedKey]; !abandoned {
		if r.text == "" {
			deltas = r.prose(session.DeltaReasoning, &r.reasoning, now.Reasoning)
		}
		deltas = append(deltas, r.prose(session.DeltaText, &r.text, now.Text)...)
	}
	for _, id := range slices.Sorted(maps.Keys(now.Outputs)) {
		if text := outputSince(r.outputs[id], now.Outputs[id]); text != "" {
			deltas = append(deltas, session.Delta{Session: r.Session, Kind: session.DeltaOutput, Phase: session.PhaseDelta, Call: id, Tool: r.tools[id], Text: text})
		}
	}
	r.outputs = now.Outputs
	return deltas
}

func (r *Relay) prose(kind session.DeltaKind, shown *string, now string) (deltas []session.Delta) {
	rest, continues := strings.CutPrefix(now, *shown)
	if !continues || rest == "" {
		return nil
	}
	*shown = now
	if r.open == nil || r.open.Kind != kind {
		deltas = r.end()
		r.open = &session.Delta{Session: r.Session, Kind: kind, Phase: session.PhaseStart, Part: r.parts}
		deltas = append(deltas, *r.open)
		r.parts++
	}
	piece := *r.open
	piece.Phase, piece.Text = session.PhaseDelta, rest
	return append(deltas, piece)
}

func (r *Relay) end() []session.Delta {
	if r.open == nil {
		return nil
	}
	end := *r.open
	end.Phase = session.PhaseEnd
	r.open = nil
	return []session.Delta{end}
}

// outputSince gives what has been added to a call's output. A long output has lost its middle, so this searches
// for its old end. Where output repeats itself, the search errs towards leaving some out.
func outputSince(before, now string) string {
	if strings.HasPrefix(now, before) || len(now) < output.MaxShown/2 {
		return redraw(before, now)
	}
	const endBytes = 256
	end := before[max(0, len(before)-endBytes):]
	if i := strings.LastIndex(now, end); i >= 0 {
		return now[i+len(end):]
	}
	return "\n[...]\n" + strings.ToValidUTF8(now[max(0, len(now)-output.MaxShown/8):], "")
}
