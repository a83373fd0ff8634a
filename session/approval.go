package session

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// Decision is the answer to an approval.
type Decision string

// The decisions. People give the first four.
const (
	Allow        Decision = "allow"
	AllowSession Decision = "allow_session"
	AllowProject Decision = "allow_project" // its grant is kept outside the log, for every session in the workspace
	Deny         Decision = "deny"
	Timeout      Decision = "timeout"
	Cancel       Decision = "cancelled"
)

// Allows reports whether the call may run.
func (d Decision) Allows() bool { return d == Allow || d == AllowSession || d == AllowProject }

// RequestKind says what an [ApprovalRequested] wants in place of a yes or a no.
type RequestKind string

// The kinds.
const (
	KindQuestion RequestKind = "question" // a person's answer to the question in Preview
	KindTool     RequestKind = "tool"     // the result of a call that the client runs; to deny it is to say that it failed
)

// ApprovalRequested asks a person whether a call may run.
type ApprovalRequested struct {
	Approval string          `json:"approval"` // unique among all sessions
	Call     string          `json:"call"`
	Tool     string          `json:"tool"`
	Input    json.RawMessage `json:"input"`
	Preview  string          `json:"preview"` // what the call would do
	Reason   string          `json:"reason"`  // why it needs approval

	// Kind is empty for an approval. Otherwise the call wants text, which is
	// given as the reason of an answer that allows it, and is its result.
	Kind RequestKind `json:"kind,omitempty"`

	// Basis fingerprints what the preview was made from. If that has changed by
	// the time the call is to run, the answer does not count and belay asks again.
	Basis string `json:"basis,omitempty"`

	// Grants is all that an answer of [AllowSession] or [AllowProject] would let run from then on.
	// If it is empty, such an answer is recorded as [Allow].
	Grants []string `json:"grants,omitempty"`

	// Deadline, unless it is zero, is when the request times out.
	Deadline time.Time `json:"deadline,omitzero"`
}

// Expired reports whether it is too late to answer.
func (b ApprovalRequested) Expired(now time.Time) bool {
	return !b.Deadline.IsZero() && !now.Before(b.Deadline)
}

// Type returns "approval.requested".
func (ApprovalRequested) Type() string { return "approval.requested" }

func (b ApprovalRequested) decide(s *State, now time.Time) ([]Body, error) {
	c, err := s.call(b.Call)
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
	return []Body{b}, s.running()
}

func (b ApprovalRequested) apply(s *State) {
	s.updateCall(b.Call, func(c *Call) { c.Request, c.Answer = &b, nil })
}

// Answer decides an approval. Any process may give one, and the first wins.
type Answer struct {
	Approval string
	Decision Decision // Allow, AllowSession, AllowProject or Deny
	Reason   string   // the model reads it after a denial
	By       string
}

func (a Answer) decide(s *State, now time.Time) ([]Body, error) {
	if !a.Decision.Allows() && a.Decision != Deny {
		return nil, fmt.Errorf("%w decision %q: use allow, allow_session, allow_project or deny", ErrInvalid, a.Decision)
	}
	for _, c := range s.Turn.Calls {
		if c.Undecided() && c.Request.Approval == a.Approval && !c.Request.Expired(now) {
			if c.Request.Kind == KindQuestion && a.Decision.Allows() && blank(a.Reason) {
				return nil, fmt.Errorf("%w answer: %s is a question, and needs text", ErrInvalid, a.Approval)
			} else if len(a.Reason) > MaxPrompt {
				return nil, fmt.Errorf("%w answer: it is over the limit of %d MiB", ErrInvalid, MaxPrompt>>20)
			}
			if a.Decision.Allows() && len(c.Request.Grants) == 0 {
				a.Decision = Allow
			}
			return []Body{ApprovalResolved{a.Approval, c.ID, a.Decision, a.By, a.Reason}}, nil
		}
	}
	return nil, fmt.Errorf("approval %s: %w", a.Approval, ErrAnswered)
}

// Expire times out the approvals whose deadline has passed. Nothing runs while a
// turn is parked, so whoever next touches the session asks for it.
type Expire struct{}

func (Expire) decide(s *State, now time.Time) ([]Body, error) {
	var bodies []Body
	for _, request := range s.Pending() {
		if request.Expired(now) {
			bodies = append(bodies, ApprovalResolved{Approval: request.Approval, Call: request.Call, Decision: Timeout, By: "belay"})
		}
	}
	return bodies, nil
}

// ApprovalResolved records the decision on an approval.
type ApprovalResolved struct {
	Approval string   `json:"approval"`
	Call     string   `json:"call"`
	Decision Decision `json:"decision"`
	By       string   `json:"by"`
	Reason   string   `json:"reason,omitempty"`
}

// Type returns "approval.resolved".
func (ApprovalResolved) Type() string { return "approval.resolved" }

func (b ApprovalResolved) apply(s *State) {
	s.updateCall(b.Call, func(c *Call) {
		if c.Answer = &b; b.Decision == AllowSession {
			s.Grants = append(slices.Clip(s.Grants), Grant{b.Approval, c.Request.Grants, b.By})
		}
	})
	s.Turn.my.Woken = true
}

func (s *State) cancelApprovals(by string) []Body {
	var bodies []Body
	for _, c := range s.Turn.Calls {
		if c.Undecided() {
			bodies = append(bodies, cancelApproval(c, by))
		}
	}
	return bodies
}

func cancelApproval(c Call, by string) ApprovalResolved {
	return ApprovalResolved{Approval: c.Request.Approval, Call: c.ID, Decision: Cancel, By: by}
}
