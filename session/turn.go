package session

import (
	"github.com/belay/belay/model"
)

// Origin says where a prompt came from.
type Origin struct {
	// Key makes a prompt safe to send twice: it is refused with [ErrRepeated] if one of the session's last thousand had it.
	Key string `json:"key,omitempty"`

	// Traceparent is the caller's span, in the form of the W3C header.
	Traceparent string `json:"traceparent,omitempty"`
}

// TurnStarted opens a turn.
type TurnStarted struct {
	Turn   int           `json:"turn"`
	Prompt string        `json:"prompt"`
	Images []model.Image `json:"images,omitempty"`
	Input  int64         `json:"input,omitempty"` // the seq of its input.queued, if it was queued
	Origin

	Commit string `json:"commit,omitempty"` // that was checked out
	Folder string `json:"folder,omitempty"` // tells the workspace from any other folder, whatever it is renamed to
}

// Type returns "turn.started".
func (TurnStarted) Type() string { return "turn.started" }

// TurnParked records that the owner let go of a turn that waits for a person.
type TurnParked struct {
	Approvals []string `json:"approvals"`

	// Suspended is set if the owner could not go on, and any other may: at once, or given the Secrets of these names.
	Suspended bool     `json:"suspended,omitempty"`
	Secrets   []string `json:"secrets,omitempty"`
	Note      string   `json:"note,omitempty"` // for the model
}

// Type returns "turn.parked".
func (TurnParked) Type() string { return "turn.parked" }

// TurnResumed records that a new owner carries a turn on.
type TurnResumed struct {
	Crashed bool   `json:"crashed"`        // else it was parked
	Note    string `json:"note,omitempty"` // for the model
}

// Type returns "turn.resumed".
func (TurnResumed) Type() string { return "turn.resumed" }

// CancelRequested asks the owner to end the turn. Any process may ask for it.
// The turn's pending approvals are cancelled with it, so that no later answer
// can allow them, and its steering is dropped. Between turns, the command drops
// the queue.
type CancelRequested struct {
	By string `json:"by"`
}

// Type returns "cancel.requested".
func (CancelRequested) Type() string { return "cancel.requested" }
