package session

// Delta is a piece of something that is still being produced. Deltas are for
// showing progress: they have no place in the log, a slow watcher may miss
// some, and the event that follows holds the whole.
type Delta struct {
	Session string    `json:"session"`
	Kind    DeltaKind `json:"kind"`
	Phase   Phase     `json:"phase"`
	Part    int       `json:"part"`           // Part counts the parts of the reply, from 0.
	Call    string    `json:"call,omitempty"` // Call is set on output.
	Tool    string    `json:"tool,omitempty"` // Tool is set on arguments and on output.
	Text    string    `json:"text,omitempty"`

	// On progress, Text names the stage, and Done and Total say how far it is. Total is 0 if it is not known.
	Done  int64 `json:"done,omitempty"`
	Total int64 `json:"total,omitempty"`
}

// DeltaKind says what a [Delta] is a piece of.
type DeltaKind string

// The first three kinds of delta equal the kinds of a reply's parts.
const (
	DeltaText      DeltaKind = "text"
	DeltaReasoning DeltaKind = "reasoning"
	DeltaCall      DeltaKind = "call"     // The text is part of a call's arguments.
	DeltaOutput    DeltaKind = "output"   // The text is what a running call printed.
	DeltaProgress  DeltaKind = "progress" // A local model or a call says how far it is.
)

// Phase places a [Delta] within its part. Output and progress have only PhaseDelta.
type Phase string

// A part's deltas have these phases, in this order.
const (
	PhaseStart Phase = "start"
	PhaseDelta Phase = "delta"
	PhaseEnd   Phase = "end"
)

// MarshalJSON gives the delta's public form, whose type is "delta".
func (d Delta) MarshalJSON() ([]byte, error) {
	type fields Delta
	return marshal(struct {
		Type string `json:"type"`
		fields
	}{"delta", fields(d)})
}
