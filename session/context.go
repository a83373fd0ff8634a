package session

import "github.com/belay/belay/model"

// InstructionsLoaded gives the model its standing instructions. The first
// becomes the system prompt. A later one, as when AGENTS.md changes, reaches the model as
// a note, because changing the system prompt would throw away the provider's cache.
type InstructionsLoaded struct {
	Text string `json:"text"`

	// Warnings say what was left out.
	Warnings []string `json:"warnings,omitempty"`
}

// Type returns "instructions.loaded".
func (InstructionsLoaded) Type() string { return "instructions.loaded" }

// CompactionRequested has the context compacted before the model is next asked,
// in this turn or the next.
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

	// FirstKept is the seq of the first step that stays, or this event's own seq if no step does.
	FirstKept int64  `json:"first_kept"`
	Summary   string `json:"summary"`

	// Clip, if it is set, is the most bytes that stay of each result.
	Clip int `json:"clip,omitempty"`

	// TokensBefore is an estimate, as is the size after.
	TokensBefore int64 `json:"tokens_before"`
	TokensAfter  int64 `json:"tokens_after"`

	// Usage is what writing the summary took.
	Usage model.Usage `json:"usage"`
}

// Type returns "context.compacted".
func (ContextCompacted) Type() string { return "context.compacted" }

// Trigger says why a context was compacted.
type Trigger string

// A context is compacted for one of these reasons.
const (
	Threshold Trigger = "threshold" // The context was nearly as large as the window.
	Overflow  Trigger = "overflow"  // The provider refused the context as too long.
	Manual    Trigger = "manual"
)

// ReasoningDropped takes the reasoning so far out of the model's context, after
// the provider refused it. Otherwise every later request would fail.
type ReasoningDropped struct {
	Reason string `json:"reason"`
}

// Type returns "context.reasoning_dropped".
func (ReasoningDropped) Type() string { return "context.reasoning_dropped" }

// ImagesDropped takes the images so far out of the model's context, after the
// model refused one. Otherwise every later request would fail.
type ImagesDropped struct {
	Reason string `json:"reason"`
}

// Type returns "context.images_dropped".
func (ImagesDropped) Type() string { return "context.images_dropped" }

// DocumentsDropped takes PDFs out of the model's context, because the model does
// not take them or has no room for them. If any came after the last reply, only
// those go, since the others have been accepted. The note stands in place of each.
type DocumentsDropped struct {
	Reason string `json:"reason"`
	Note   string `json:"note"`
}

// Type returns "context.documents_dropped".
func (DocumentsDropped) Type() string { return "context.documents_dropped" }

// ContextRestored puts the model's context back as it once was, for an undo or
// a redo of the conversation. The log loses nothing.
type ContextRestored struct {
	// Keep is how many messages stay at the start of the context.
	Keep int `json:"keep"`

	// Messages follow those that stay.
	Messages []*model.Message `json:"messages,omitempty"`

	// Origins has the seq that added each of the new messages, or 0 for a summary.
	Origins []int64 `json:"origins,omitempty"`
	Plan    string  `json:"plan,omitempty"`

	// Notes were waiting for the next prompt.
	Notes []string `json:"notes,omitempty"`
}

// Type returns "context.restored".
func (ContextRestored) Type() string { return "context.restored" }
