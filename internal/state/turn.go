package state

import (
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

var turnRules = []rule{
	derived((*State).applyTurnStarted),
	derived((*State).applyTurnParked),
	derived((*State).applyTurnResumed),
	reported((*State).decideCancelRequested, (*State).applyCancelRequested),
	command((*State).decideBegin),
	command((*State).decidePark),
	command((*State).decideResume),
}

// Begin starts a turn, and only an owner may ask for it. Queued input goes
// first: if there is any, the oldest starts the turn and Prompt, which may
// then be empty, joins the queue.
type Begin struct {
	Prompt string
	Images []model.Image
	session.Origin

	Commit, Folder string // as in [session.TurnStarted]
}

const maxKeys = 1000

// Repeats reports whether the session has had a prompt with this key.
func (s *State) Repeats(key string) bool { return key != "" && slices.Contains(s.my.Keys, key) }

func (s *State) remember(key string) {
	if key != "" {
		s.my.Keys = append(slices.Clone(s.my.Keys[max(0, len(s.my.Keys)-maxKeys+1):]), key)
	}
}

func (s *State) decideBegin(c Begin, _ time.Time) ([]session.Body, error) {
	number := s.Turn.Number + 1
	switch {
	case s.Repeats(c.Key):
		return nil, session.ErrRepeated
	case s.Turn.Parked:
		return nil, session.ErrParked
	case s.Turn.Open:
		return nil, session.ErrBusy
	case s.Workspace.Undoing != nil:
		return nil, session.ErrHalfUndone
	case len(s.Queue) == 0 && c.Prompt == "":
		return nil, session.ErrNoTurn
	case len(s.Queue) == 0:
		return []session.Body{session.TurnStarted{Turn: number, Prompt: c.Prompt, Images: c.Images, Origin: c.Origin, Commit: c.Commit, Folder: c.Folder}}, CheckPrompt(c.Prompt)
	}
	next := session.TurnStarted{Turn: number, Prompt: s.Queue[0].Text, Images: s.Queue[0].Images, Input: s.Queue[0].Seq, Origin: session.Origin{Traceparent: s.Queue[0].Traceparent}}
	next.Commit, next.Folder = c.Commit, c.Folder
	if c.Prompt == "" {
		return []session.Body{next}, nil
	}
	return []session.Body{session.InputQueued{Text: c.Prompt, Images: c.Images, Delivery: session.NextTurn, Origin: c.Origin}, next}, CheckPrompt(c.Prompt)
}

func (s *State) applyTurnStarted(b session.TurnStarted) {
	s.Turn = Turn{Number: b.Turn, Open: true, Model: s.Settings.Model}
	s.Folder = b.Folder
	s.dequeue(b.Input)
	s.remember(b.Key)
	s.say(withSchema(b.Prompt, s.Settings.OutputSchema), b.Images...)
}

// Park lets go of a turn that waits for a person. It does nothing if the log
// has grown past Seq, since the answer may be among the new events.
type Park struct {
	Seq int64 // of the state in which the owner found nothing to do

	Tasks []session.ApprovalRequested // that its subagents wait for
}

func (s *State) decidePark(c Park, _ time.Time) ([]session.Body, error) {
	if c.Seq != s.Seq {
		return nil, nil
	}
	var parked session.TurnParked
	for _, a := range append(s.Pending(), c.Tasks...) {
		parked.Approvals = append(parked.Approvals, a.Approval)
	}
	if len(parked.Approvals) == 0 {
		return nil, errors.New("the turn waits for nothing")
	}
	return []session.Body{parked}, s.running()
}

func (s *State) applyTurnParked(b session.TurnParked) {
	s.Turn.Parked, s.Turn.Suspended, s.Turn.my.Woken = true, b.Suspended, b.Suspended
	if len(b.Secrets) > 0 { // it had crashed
		s.unsettleIfWriting()
	}
	s.note(b.Note)
}

// maxCrashes bounds a turn that takes down every process that carries it on.
const maxCrashes = 3

// Resume takes over a parked or crashed turn. It ends the turn instead if that
// was cancelled, or has crashed three times with no call finishing in between.
type Resume struct {
	Partial Partial // what the last owner saved, if it crashed
}

func (s *State) decideResume(c Resume, now time.Time) ([]session.Body, error) {
	switch t := s.Turn; {
	case !t.Open:
		return nil, session.ErrNoTurn
	case t.Cancelled:
		return s.decideEnd(End{Outcome: session.Interrupted, Reason: session.ReasonCancelled, Crashed: !t.Parked, Partial: c.Partial}, now)
	case t.Parked:
		return []session.Body{session.TurnResumed{}}, nil
	case t.my.Crashes+1 >= maxCrashes:
		const why = "the turn crashed three times without progress"
		return s.decideEnd(End{Outcome: session.Failed, Reason: session.ReasonCrashed, Error: why, Crashed: true, Partial: c.Partial}, now)
	}

	resumed := session.TurnResumed{Crashed: true}
	bodies := s.partialReply(c.Partial)
	if len(bodies) > 0 && !blank(c.Partial.Text) {
		resumed.Note = "Your last reply was cut off by a crash. Carry on with the task, and give your answer in full."
	}
	return append(append(bodies, s.unknown(c.Partial, whyCrashed)...), resumed), nil
}

func (s *State) applyTurnResumed(b session.TurnResumed) {
	s.Turn.Parked, s.Turn.Suspended = false, false
	if b.Crashed {
		s.Turn.my.Crashes++
		s.unsettleIfWriting()
	}
	s.note(b.Note)
}

func (s *State) decideCancelRequested(b session.CancelRequested, _ time.Time) ([]session.Body, error) {
	switch {
	case !s.Turn.Open && len(s.Queue) == 0:
		return nil, session.ErrNoTurn
	case !s.Turn.Open || s.Turn.Cancelled:
		return s.drop(b.By), nil
	}
	return slices.Concat([]session.Body{b}, s.cancelApprovals(b.By), s.drop(b.By)), nil
}

func (s *State) applyCancelRequested(_ session.CancelRequested) {
	s.Turn.Cancelled, s.Turn.my.Woken = true, true
}
