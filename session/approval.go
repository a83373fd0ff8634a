package session

import (
	"encoding/json"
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

// Answer decides an approval. Any process may give one, and the first wins.
type Answer struct {
	Approval string
	Decision Decision // Allow, AllowSession, AllowProject or Deny
	Reason   string   // the model reads it after a denial
	By       string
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
