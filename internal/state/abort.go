package state

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Partial is what had been streamed, and was in no event yet, when a step was cut short.
type Partial struct {
	Text      string
	Reasoning string
	Outputs   map[string]string // Outputs has what each running call had printed.
}

// codeCancelled lets the model tell a cancelled call from a failed one.
const codeCancelled = "tool_execution_cancelled"

// abortStep records the partial reply and settles every open call. Calls that had started get the status.
func (s *State) abortStep(p Partial, status session.Status, why string) []session.Body {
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

// interruptStep is abortStep for a turn that will go on. A call that has not started, or is read-only,
// stays open and so runs later. If a reply was cut off, the note asks the model to give it again.
func (s *State) interruptStep(p Partial, cause, why string) (bodies []session.Body, note string) {
	bodies = s.partialReply(p)
	if len(bodies) > 0 && !blank(p.Text) {
		note = "Your last reply was cut off by " + cause + ". Carry on with the task, and give your answer in full."
	}
	for _, c := range s.Turn.Calls {
		wasRunning := c.Started != nil && c.Finished == nil
		if wasRunning && !c.Started.ReadOnly {
			bodies = append(bodies, aborted(c, p, session.Unknown, why))
		}
	}
	return bodies, note
}

// partialReply records what arrived of a reply. Calls in it are left out:
// they never ran, and their arguments may be cut.
func (s *State) partialReply(p Partial) []session.Body {
	parts := slices.DeleteFunc([]model.Part{
		{Kind: model.Reasoning, Text: p.Reasoning},
		{Kind: model.Text, Text: p.Text},
	}, isEmpty)
	if len(parts) == 0 {
		return nil
	}
	bodies, err := s.decideStepFinished(session.StepFinished{Model: s.Turn.Model, Parts: parts, Stop: model.StopAborted}, time.Time{})
	noReplyWasDue := err != nil && !errors.Is(err, session.ErrNoTurn)
	if noReplyWasDue {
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
	if printed := p.Outputs[c.ID]; !blank(printed) {
		output = strings.TrimRight(printed, "\n") + "\n\n" + output
	}
	return session.CallFinished{Call: c.ID, Tool: c.Tool, Status: status, Output: output}
}
