package state

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

var endRules = []rule{
	derived((*State).applyTurnFinished),
	command((*State).decideEnd),
}

// Partial is what had been streamed, and was in no event yet, when a step was
// cut short.
type Partial struct {
	Text      string
	Reasoning string
	Outputs   map[string]string // by call
}

// End ends the turn, and is the only way to. It first records the partial
// reply, cancels pending approvals and gives every open call a result.
type End struct {
	Outcome session.Outcome
	Reason  session.Reason
	Error   string
	Partial Partial

	// Crashed says that the turn's owner died, so that nobody knows what its
	// running calls did.
	Crashed bool
}

const whyCrashed = "belay stopped unexpectedly"

func (s *State) decideEnd(c End, _ time.Time) ([]session.Body, error) {
	if !s.Turn.Open {
		return nil, session.ErrNoTurn
	}
	end := session.TurnFinished{
		Turn: s.Turn.Number, Outcome: c.Outcome, Reason: c.Reason, Error: c.Error,
		Output: s.Turn.Text, Usage: s.Turn.Usage, SessionUsage: s.Usage,
	}
	if c.Outcome == session.Completed {
		return []session.Body{end}, s.betweenSteps()
	}

	status, why := session.Cancelled, "the user interrupted the turn"
	switch {
	case c.Crashed:
		status, why = session.Unknown, whyCrashed
	case c.Reason == session.ReasonTimeout:
		why = "the turn ran out of time"
	case c.Outcome == session.Failed:
		status, why = session.Unknown, "the turn failed ("+string(c.Reason)+")"
	}
	end.Output = cmp.Or(c.Partial.Text, end.Output)
	end.Note = "The previous turn did not finish: " + why + ". A call that was running may have partly run. " +
		"Take that work up again only if you are asked to."
	return append(s.abort(c.Partial, status, why), end), nil
}

// abort settles the current step. Calls that had started get the status.
func (s *State) abort(p Partial, status session.Status, why string) []session.Body {
	bodies := append(s.partialReply(p), s.cancelApprovals("belay")...)
	for _, c := range s.Turn.Calls {
		switch {
		case c.Finished != nil:
		case c.Started != nil:
			bodies = append(bodies, aborted(c, p, status, why))
		default:
			output := codeCancelled + ": This call did not run, because " + why + "."
			bodies = append(bodies, session.CallFinished{Call: c.ID, Tool: c.Tool, Status: session.Cancelled, Output: output})
		}
	}
	return bodies
}

// partialReply records what arrived of a reply. Calls in it are left out:
// they never ran, and their arguments may be cut.
func (s *State) partialReply(p Partial) []session.Body {
	parts := slices.DeleteFunc([]model.Part{
		{Kind: model.Reasoning, Text: p.Reasoning},
		{Kind: model.Text, Text: p.Text},
	}, empty)
	if len(parts) == 0 {
		return nil
	}
	bodies, err := s.decideStepFinished(session.StepFinished{Model: s.Turn.Model, Parts: parts, Stop: model.StopAborted}, time.Time{})
	if err != nil && !errors.Is(err, session.ErrNoTurn) { // there is no reply under way
		return nil
	}
	return bodies
}

// aborted is the result of a call that started and did not finish.
func aborted(c Call, p Partial, status session.Status, why string) session.CallFinished {
	output := "This call was aborted, because " + why + ". It may have partly run: check before you repeat it."
	if status == session.Cancelled {
		output = codeCancelled + ": " + output
	}
	if sofar := p.Outputs[c.ID]; !blank(sofar) {
		output = strings.TrimRight(sofar, "\n") + "\n\n" + output
	}
	return session.CallFinished{Call: c.ID, Tool: c.Tool, Status: status, Output: output}
}

func (s *State) applyTurnFinished(b session.TurnFinished) {
	if b.Reason == session.ReasonCrashed {
		s.unsettleIfWriting()
	}
	taskSteps := s.Turn.TaskSteps
	s.Turn = Turn{Number: b.Turn, Steps: s.Turn.Steps, Usage: b.Usage, Result: b}
	s.Turn.TaskSteps = taskSteps
	s.Queue = slices.Clone(s.Queue)
	for i := range s.Queue {
		s.Queue[i].Delivery = session.NextTurn // steering must not abort a turn that it was not meant for
	}
	s.note(b.Note)
}
