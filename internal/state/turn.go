package state

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

var turnRules = []rule{
	command((*State).decideBegin),
	derived((*State).applyTurnStarted),
	reported((*State).decideCancelRequested, (*State).applyCancelRequested),
	reported((*State).decideWarned, (*State).applyWarned),
	command((*State).decideEnd),
	derived((*State).applyTurnFinished),
}

// Begin starts a turn, and only an owner may ask for it. Queued input goes
// first: if there is any, the oldest starts the turn and Prompt, which may
// then be empty, joins the queue.
type Begin struct {
	Prompt string
	Images []model.Image
	Asked  json.RawMessage // Asked goes with the prompt if that joins the queue.
	session.Origin

	Commit, Folder string // These are as in [session.TurnStarted].
}

func (s *State) decideBegin(c Begin, _ time.Time) ([]session.Body, error) {
	if s.Repeats(c.Key) {
		return nil, ErrRepeated
	}
	if err := cmp.Or(s.betweenTurns(), s.notHalfUndone()); err != nil {
		return nil, err
	}
	started := session.TurnStarted{Turn: s.Turn.Number + 1, Commit: c.Commit, Folder: c.Folder}
	if len(s.Queue) == 0 {
		if c.Prompt == "" {
			return nil, session.ErrNoTurn
		}
		started.Prompt, started.Images, started.Origin = c.Prompt, c.Images, c.Origin
		return []session.Body{started}, CheckPrompt(c.Prompt)
	}

	oldest := s.Queue[0]
	started.Prompt, started.Images, started.Traceparent = oldest.Text, oldest.Images, oldest.Traceparent
	started.Input = oldest.Seq
	if c.Prompt == "" {
		return []session.Body{started}, nil
	}
	queued := session.InputQueued{Text: c.Prompt, Images: c.Images, Delivery: session.NextTurn, Asked: c.Asked, Origin: c.Origin}
	return []session.Body{queued, started}, CheckPrompt(c.Prompt)
}

func (s *State) applyTurnStarted(b session.TurnStarted) {
	s.Turn = Turn{Number: b.Turn, Open: true, Model: s.Settings.Model}
	s.Folder = b.Folder
	s.dequeue(b.Input)
	s.rememberKey(b.Key)
	prompt := b.Prompt
	if schema := s.Settings.OutputSchema; schema != "" {
		prompt += "\n\n<belay>When the work is done, your final reply must be JSON alone, valid for this JSON Schema:\n" + schema + "</belay>"
	}
	s.say(prompt, b.Images...)
}

// decideCancelRequested also cancels the turn's pending approvals, so that no later answer
// can allow them, and drops its steering. Between turns, it drops the queue.
func (s *State) decideCancelRequested(b session.CancelRequested, _ time.Time) ([]session.Body, error) {
	switch {
	case !s.Turn.Open && len(s.Queue) == 0:
		return nil, session.ErrNoTurn
	case !s.Turn.Open:
		return drop(s.Queue, b.By), nil
	case s.Turn.Cancelled:
		return drop(s.steering(), b.By), nil
	}
	return slices.Concat([]session.Body{b}, s.cancelApprovals(b.By), drop(s.steering(), b.By)), nil
}

func (s *State) applyCancelRequested(session.CancelRequested) {
	s.Turn.Cancelled = true
	s.Turn.memory.Woken = true
}

func (s *State) decideWarned(b session.Warned, _ time.Time) ([]session.Body, error) {
	return onlyIf(!slices.Contains(s.Turn.memory.Warned, b.Topic), b), nil
}

func (s *State) applyWarned(b session.Warned) {
	s.Turn.memory.Warned = append(slices.Clip(s.Turn.memory.Warned), b.Topic)
}

// End ends the turn, and is the only way to. It first records the partial
// reply, cancels pending approvals and gives every open call a result.
type End struct {
	Outcome session.Outcome
	Reason  session.Reason
	Error   string
	Partial Partial

	// Crashed says that the turn's owner died, so that nobody knows what its running calls did.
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
	return append(s.abortStep(c.Partial, status, why), end), nil
}

func (s *State) applyTurnFinished(b session.TurnFinished) {
	if b.Reason == session.ReasonCrashed {
		s.markUnrecordedIfWriting()
	}
	s.Turn = Turn{Number: b.Turn, Steps: s.Turn.Steps, TaskSteps: s.Turn.TaskSteps, Usage: b.Usage, Result: b}

	// Steering must not abort a turn that it was not meant for.
	s.Queue = slices.Clone(s.Queue)
	for i := range s.Queue {
		s.Queue[i].Delivery = session.NextTurn
	}
	s.note(b.Note)
}
