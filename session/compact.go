package session

import (
	"github.com/belay/belay/model"
)

// Trigger says why a context was compacted.
type Trigger string

// The triggers.
const (
	Threshold Trigger = "threshold" // it was nearly as large as the window
	Overflow  Trigger = "overflow"  // the provider refused it
	Manual    Trigger = "manual"
)

// CompactionRequested has the context compacted before the model is next asked,
// in this turn or the next. Any process may ask for it.
type CompactionRequested struct {
	By string `json:"by"`
}

// Type returns "compaction.requested".
func (CompactionRequested) Type() string { return "compaction.requested" }

// ContextCompacted replaces the older part of the model's context with a
// summary. The log loses nothing. What the user has said in the current turn,
// and the plan, stay in the context word for word.
type ContextCompacted struct {
	Reason Trigger `json:"reason"`

	// FirstKept is the seq of the first step that stays, or this event's own if
	// none does. Cutting at a step never parts a call from its result.
	FirstKept int64  `json:"first_kept"`
	Summary   string `json:"summary"`

	// Clip, unless it is 0, is the most bytes that stay of each result.
	Clip int `json:"clip,omitempty"`

	// The sizes are estimates. Usage is that of writing the summary.
	TokensBefore int64       `json:"tokens_before"`
	TokensAfter  int64       `json:"tokens_after"`
	Usage        model.Usage `json:"usage"`
}

// Type returns "context.compacted".
func (ContextCompacted) Type() string { return "context.compacted" }

// ReasoningDropped takes the reasoning so far out of the model's context after
// the provider refused it, which would otherwise fail every later request. As a
// command it does nothing if there is none.
type ReasoningDropped struct {
	Reason string `json:"reason"`
}

// Type returns "context.reasoning_dropped".
func (ReasoningDropped) Type() string { return "context.reasoning_dropped" }
