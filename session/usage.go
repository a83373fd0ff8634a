package session

import (
	"github.com/belay/belay/model"
)

// UsageRecorded counts tokens that belong to no step or compaction.
type UsageRecorded struct {
	// For is "attempt", for a request that failed or was cut short; "summary",
	// for a compaction that was; "agent", for a prompt that was; or "task".
	For   string      `json:"for"`
	Usage model.Usage `json:"usage"`

	// Model was asked in an attempt. Guessed says that it did not report all
	// of that attempt's tokens, so that some of them are belay's estimate.
	Model   string `json:"model,omitempty"`
	Guessed bool   `json:"guessed,omitempty"`

	// For a task, the figures are its totals so far, so that recording them again adds nothing.
	Call  string `json:"call,omitempty"`
	Steps int    `json:"steps,omitempty"`
}

// Type returns "usage.recorded".
func (UsageRecorded) Type() string { return "usage.recorded" }
