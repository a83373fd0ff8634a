package state

import (
	"time"

	"github.com/belay/belay/session"
)

var suspendRules = []rule{
	command((*State).decideSuspend),
}

// Suspend parks a turn that waits for no answer, so that another process can
// carry it on: at once, or when it has been given the secrets that are missing.
type Suspend struct {
	Partial Partial
	Secrets []string
}

func (s *State) decideSuspend(c Suspend, _ time.Time) ([]session.Body, error) {
	parked := session.TurnParked{Approvals: []string{}, Suspended: true, Secrets: c.Secrets}
	for _, a := range s.Pending() {
		parked.Approvals = append(parked.Approvals, a.Approval)
	}
	bodies := s.partialReply(c.Partial)
	if len(bodies) > 0 && !blank(c.Partial.Text) {
		parked.Note = "Your last reply was cut off by a restart. Carry on with the task, and give your answer in full."
	}
	return append(append(bodies, s.unknown(c.Partial, "belay was restarted")...), parked), s.running()
}

// unknown settles the calls that were running. A read-only one stays open, and so runs again.
func (s *State) unknown(p Partial, why string) (bodies []session.Body) {
	for _, call := range s.Turn.Calls {
		if call.Started != nil && call.Finished == nil && !call.Started.ReadOnly {
			bodies = append(bodies, aborted(call, p, session.Unknown, why))
		}
	}
	return bodies
}
