package session

import (
	"encoding/json"
)

// HookPoint says when a hook runs.
type HookPoint string

// The points.
const (
	BeforeCall       HookPoint = "before_call"
	AfterCall        HookPoint = "after_call"
	OnApproval       HookPoint = "approval"
	BeforeCompaction HookPoint = "before_compaction"
	TurnEnd          HookPoint = "turn_end"
)

// HookInput is what a hook is told.
type HookInput struct {
	On      HookPoint `json:"on"`
	Session string    `json:"session"`
	Turn    int       `json:"turn"`
	Dir     string    `json:"dir"`

	// These are set for a call and for its approval. Input has no secret masked.
	Call  string          `json:"call,omitempty"`
	Tool  string          `json:"tool,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`

	Approval string `json:"approval,omitempty"`
	Preview  string `json:"preview,omitempty"`

	Status  Status  `json:"status,omitempty"`  // after a call
	Outcome Outcome `json:"outcome,omitempty"` // at a turn's end
	Output  string  `json:"output,omitempty"`  // the call's, or the turn's
	Reason  string  `json:"reason,omitempty"`  // for asking, for compacting or for ending
}

// HookOutcome is what a hook wants. The zero value changes nothing.
type HookOutcome struct {
	// Block, which is a reason, stops a call or a compaction, withholds a call's
	// result, denies an approval, or sends a turn's answer back to the model.
	Block string `json:"block,omitempty"`

	// Allow answers an approval.
	Allow bool `json:"allow,omitempty"`

	Input  json.RawMessage `json:"input,omitempty"`  // before a call: its new arguments
	Output string          `json:"output,omitempty"` // after a call: its new result

	// Context is for the model: with a call's result, a summary or the next prompt.
	Context string `json:"context,omitempty"`
}

// HookFinished records an outcome, so that the hook is not run again for the same thing.
type HookFinished struct {
	Hook     string    `json:"hook"`
	On       HookPoint `json:"on"`
	Call     string    `json:"call,omitempty"`
	Approval string    `json:"approval,omitempty"`
	HookOutcome
	Error  string `json:"error,omitempty"`  // if it failed
	Masked bool   `json:"masked,omitempty"` // Input has secrets masked
}

// Type returns "hook.finished".
func (HookFinished) Type() string { return "hook.finished" }
