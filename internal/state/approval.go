package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/session"
)

var approvalRules = []rule{
	reported((*State).decideApprovalRequested, (*State).applyApprovalRequested),
	command((*State).decideAnswer),
	command((*State).decideExpire),
	derived((*State).applyApprovalResolved),
	reported((*State).decideGrantRevoked, (*State).applyGrantRevoked),
}

// Pending returns the approvals that wait for an answer.
func (s *State) Pending() []session.ApprovalRequested {
	var pending []session.ApprovalRequested
	for _, c := range s.Turn.Calls {
		if c.Undecided() {
			pending = append(pending, *c.Request)
		}
	}
	return pending
}

// Expired reports whether it is too late to answer a request.
func Expired(request session.ApprovalRequested, now time.Time) bool {
	return !request.Deadline.IsZero() && !now.Before(request.Deadline)
}

func (s *State) decideApprovalRequested(b session.ApprovalRequested, now time.Time) ([]session.Body, error) {
	c, err := s.openCall(b.Call)
	switch {
	case err != nil:
		return nil, err
	case s.Turn.Cancelled:
		return nil, ErrCancelled
	case c.Started != nil || c.Undecided():
		return nil, fmt.Errorf("call %q has started or been asked about", c.ID)
	}
	b.Tool, b.Input = c.Tool, c.Input
	if ms := s.Settings.ApprovalTimeoutMS; ms > 0 {
		b.Deadline = now.Add(time.Duration(ms) * time.Millisecond)
	}
	return []session.Body{b}, s.running()
}

func (s *State) applyApprovalRequested(b session.ApprovalRequested) {
	s.updateCall(b.Call, func(c *Call) { c.Request, c.Answer = &b, nil })
}

func (s *State) decideAnswer(a session.Answer, now time.Time) ([]session.Body, error) {
	if !a.Decision.Allows() && a.Decision != session.Deny {
		return nil, fmt.Errorf("%w decision %q: use allow, allow_session, allow_project or deny", session.ErrInvalid, a.Decision)
	}
	for _, request := range s.Pending() {
		if request.Approval != a.Approval || Expired(request, now) {
			continue
		}
		needsText := request.Kind == session.KindQuestion && a.Decision.Allows()
		switch {
		case needsText && blank(a.Reason):
			return nil, fmt.Errorf("%w answer: %s is a question, and needs text", session.ErrInvalid, a.Approval)
		case len(a.Reason) > MaxPrompt:
			return nil, fmt.Errorf("%w answer: it is over the limit of %d MiB", session.ErrInvalid, MaxPrompt>>20)
		case a.Decision.Allows() && len(request.Grants) == 0:
			a.Decision = session.Allow
		}
		return []session.Body{session.ApprovalResolved{Approval: a.Approval, Call: request.Call, Decision: a.Decision, By: a.By, Reason: a.Reason}}, nil
	}
	return nil, fmt.Errorf("approval %s: %w", a.Approval, session.ErrAnswered)
}

// Expire times out the approvals whose deadline has passed. Nothing runs while a
// turn is parked, so whoever next touches the session asks for it.
type Expire struct{}

func (s *State) decideExpire(_ Expire, now time.Time) ([]session.Body, error) {
	var bodies []session.Body
	for _, request := range s.Pending() {
		if Expired(request, now) {
			bodies = append(bodies, session.ApprovalResolved{Approval: request.Approval, Call: request.Call, Decision: session.Timeout, By: "belay"})
		}
	}
	return bodies, nil
}

func (s *State) cancelApprovals(by string) []session.Body {
	var bodies []session.Body
	for _, c := range s.Turn.Calls {
		if c.Undecided() {
			bodies = append(bodies, cancelApproval(c, by))
		}
	}
	return bodies
}

func cancelApproval(c Call, by string) session.ApprovalResolved {
	return session.ApprovalResolved{Approval: c.Request.Approval, Call: c.ID, Decision: session.Cancel, By: by}
}

func (s *State) applyApprovalResolved(b session.ApprovalResolved) {
	s.updateCall(b.Call, func(c *Call) {
		c.Answer = &b
		if b.Decision == session.AllowSession {
			s.Grants = append(slices.Clip(s.Grants), session.Grant{Approval: b.Approval, Covers: c.Request.Grants, By: b.By})
		}
	})
	s.Turn.memory.Woken = true
}

func (s *State) decideGrantRevoked(b session.GrantRevoked, _ time.Time) ([]session.Body, error) {
	if !slices.ContainsFunc(s.Grants, givenBy(b.Approval)) {
		return nil, fmt.Errorf("grant %s: %w", b.Approval, session.ErrNotFound)
	}
	return []session.Body{b}, nil
}

func (s *State) applyGrantRevoked(b session.GrantRevoked) {
	s.Grants = slices.DeleteFunc(slices.Clone(s.Grants), givenBy(b.Approval))
}

func givenBy(approval string) func(session.Grant) bool {
	return func(g session.Grant) bool { return g.Approval == approval }
}
