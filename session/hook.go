package session

import "encoding/json"

// HookPoint says when a hook runs.
type HookPoint string

// A hook runs at one of these points.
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

	Status  Status  `json:"status,omitempty"`  // Status is set after a call.
	Outcome Outcome `json:"outcome,omitempty"` // Outcome is set at a turn's end.
	Output  string  `json:"output,omitempty"`  // Output is the call's or the turn's.
	Reason  string  `json:"reason,omitempty"`  // Reason says why belay asks, compacts or ends the turn.
}

// HookOutcome is what a hook wants. The zero value changes nothing.
type HookOutcome struct {
	// Block gives a reason to stop a call or a compaction, withhold a call's
	// result, deny an approval, or send a turn's answer back to the model.
	Block string `json:"block,omitempty"`

	// Allow answers an approval.
	Allow bool `json:"allow,omitempty"`

	// Input replaces a call's arguments, before the call.
	Input json.RawMessage `json:"input,omitempty"`

	// Output replaces a call's result, after the call.
	Output string `json:"output,omitempty"`

	// Context goes to the model, with a call's result, a summary or the next prompt.
	Context string `json:"context,omitempty"`
}

// HookFinished records a hook's outcome, so that the hook is not run again for the same thing.
type HookFinished struct {
	Hook     string    `json:"hook"`
	On       HookPoint `json:"on"`
	Call     string    `json:"call,omitempty"`
	Approval string    `json:"approval,omitempty"`
	HookOutcome

	// Error is set if the hook failed.
	Error string `json:"error,omitempty"`

	// Masked is set if secrets were masked in the new arguments.
	Masked bool `json:"masked,omitempty"`
}

// Type returns "hook.finished".
func (HookFinished) Type() string { return "hook.finished" }
