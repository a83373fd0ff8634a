package session

import "github.com/belay/belay/model"

// UsageRecorded counts tokens that belong to no step or compaction.
type UsageRecorded struct {
	// For is "attempt" for a request that failed or was cut short, "summary" for such a compaction,
	// "agent" for an external agent's prompt that gave no answer, or "task" for a subagent.
	For   string      `json:"for"`
	Usage model.Usage `json:"usage"`

	// Model is the model that an attempt asked.
	Model string `json:"model,omitempty"`

	// Guessed is set if the model did not report all of an attempt's tokens, so that some are belay's estimate.
	Guessed bool `json:"guessed,omitempty"`

	// Call is the call that runs a subagent. The figures are then its totals so far, so that recording them again adds nothing.
	Call  string `json:"call,omitempty"`
	Steps int    `json:"steps,omitempty"`
}

// Type returns "usage.recorded".
func (UsageRecorded) Type() string { return "usage.recorded" }
