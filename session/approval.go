package session

import (
	"encoding/json"
	"time"
)

// ApprovalRequested asks a person whether a call may run.
type ApprovalRequested struct {
	// Approval is unique among all sessions.
	Approval string          `json:"approval"`
	Call     string          `json:"call"`
	Tool     string          `json:"tool"`
	Input    json.RawMessage `json:"input"`

	// Preview shows what the call would do.
	Preview string `json:"preview"`

	// Reason says why the call needs approval.
	Reason string `json:"reason"`

	// Kind is set if the call wants text in place of a yes or a no. The text is
	// given as the reason of an answer that allows the call, and becomes its result.
	Kind RequestKind `json:"kind,omitempty"`

	// Basis is a fingerprint of what the preview was made from. If that has changed by
	// the time the call is to run, the answer does not count and belay asks again.
	Basis string `json:"basis,omitempty"`

	// Grants is all that an answer of [AllowSession] or [AllowProject] would let run from then on.
	// If it is empty, such an answer is recorded as [Allow].
	Grants []string `json:"grants,omitempty"`

	// Deadline, if it is set, is when the request times out.
	Deadline time.Time `json:"deadline,omitzero"`
}

// Type returns "approval.requested".
func (ApprovalRequested) Type() string { return "approval.requested" }

// RequestKind says what an [ApprovalRequested] wants in place of a yes or a no.
type RequestKind string

// A request for text is of one of these kinds.
const (
	KindQuestion RequestKind = "question" // The request wants a person's answer to the question in its preview.
	KindTool     RequestKind = "tool"     // The request wants the result of a call that the client runs. A denial says that it failed.
)

// Answer decides an approval. Any process may give one, and the first wins.
type Answer struct {
	Approval string
	Decision Decision // Decision is Allow, AllowSession, AllowProject or Deny.
	Reason   string   // The model reads the reason after a denial.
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

// Decision is the answer to an approval.
type Decision string

// People give the first four decisions, and belay gives the others.
const (
	Allow        Decision = "allow"
	AllowSession Decision = "allow_session"
	AllowProject Decision = "allow_project" // The grant is kept outside the log, for every session in the workspace.
	Deny         Decision = "deny"
	Timeout      Decision = "timeout"
	Cancel       Decision = "cancelled"
)

// Allows reports whether the call may run.
func (d Decision) Allows() bool { return d == Allow || d == AllowSession || d == AllowProject }

// Grant is what an answer of [AllowSession] lets run without asking again. It
// lasts until it is revoked or the session moves to another workspace.
type Grant struct {
	Approval string   `json:"approval"` // The approval that gave the grant is also its ID.
	Covers   []string `json:"covers"`   // Covers is that approval's [ApprovalRequested.Grants].
	By       string   `json:"by"`
}

// GrantRevoked takes back the grant that an approval gave.
type GrantRevoked struct {
	Approval string `json:"approval"`
	By       string `json:"by"`
}

// Type returns "grant.revoked".
func (GrantRevoked) Type() string { return "grant.revoked" }
