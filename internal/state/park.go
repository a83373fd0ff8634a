package state

import (
	"errors"
	"time"

	"github.com/belay/belay/session"
)

var parkRules = []rule{
	command((*State).decidePark),
	command((*State).decideSuspend),
	derived((*State).applyTurnParked),
	command((*State).decideResume),
	derived((*State).applyTurnResumed),
}

// Park releases a turn that waits for a person. It does nothing if the log
// has grown past Seq, since the answer may be among the new events.
type Park struct {
	Seq   int64                       // Seq is that of the state in which the owner found nothing to do.
	Tasks []session.ApprovalRequested // The turn's subagents wait for these approvals.
}

func (s *State) decidePark(c Park, _ time.Time) ([]session.Body, error) {
	if c.Seq != s.Seq {
		return nil, nil
	}
	awaited := append(s.Pending(), c.Tasks...)
	if len(awaited) == 0 {
		return nil, errors.New("the turn waits for nothing")
	}
	return []session.Body{session.TurnParked{Approvals: approvalIDs(awaited)}}, s.running()
}

// Suspend parks a turn that need not wait for an answer, so that another process can
// carry it on: at once, or when it has been given the secrets that are missing.
type Suspend struct {
	Partial Partial
	Secrets []string
}

func (s *State) decideSuspend(c Suspend, _ time.Time) ([]session.Body, error) {
	bodies, note := s.interruptStep(c.Partial, "a restart", "belay was restarted")
	parked := session.TurnParked{Approvals: approvalIDs(s.Pending()), Suspended: true, Secrets: c.Secrets, Note: note}
	return append(bodies, parked), s.running()
}

func approvalIDs(requests []session.ApprovalRequested) []string {
	ids := make([]string, len(requests))
	for i, request := range requests {
		ids[i] = request.Approval
	}
	return ids
}

func (s *State) applyTurnParked(b session.TurnParked) {
	s.Turn.Parked = true
	s.Turn.Suspended = b.Suspended
	s.Turn.memory.Woken = b.Suspended
	if len(b.Secrets) > 0 { // The process that held the secrets has crashed.
		s.markUnrecordedIfWriting()
	}
	s.note(b.Note)
}

// maxCrashes bounds a turn that takes down every process that carries it on.
const maxCrashes = 3

// Resume takes over a parked or crashed turn. It ends the turn instead if that
// was cancelled, or has crashed three times with no call finishing in between.
type Resume struct {
	Partial Partial // Partial is what the last owner saved, if it crashed.
}

func (s *State) decideResume(c Resume, now time.Time) ([]session.Body, error) {
	switch t := s.Turn; {
	case !t.Open:
		return nil, session.ErrNoTurn
	case t.Cancelled:
		return s.decideEnd(End{Outcome: session.Interrupted, Reason: session.ReasonCancelled, Crashed: !t.Parked, Partial: c.Partial}, now)
	case t.Parked:
		return []session.Body{session.TurnResumed{}}, nil
	case t.memory.Crashes+1 >= maxCrashes:
		const why = "the turn crashed three times without progress"
		return s.decideEnd(End{Outcome: session.Failed, Reason: session.ReasonCrashed, Error: why, Crashed: true, Partial: c.Partial}, now)
	}
	bodies, note := s.interruptStep(c.Partial, "a crash", whyCrashed)
	return append(bodies, session.TurnResumed{Crashed: true, Note: note}), nil
}

func (s *State) applyTurnResumed(b session.TurnResumed) {
	s.Turn.Parked, s.Turn.Suspended = false, false
	if b.Crashed {
		s.Turn.memory.Crashes++
		s.markUnrecordedIfWriting()
	}
	s.note(b.Note)
}
