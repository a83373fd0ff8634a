package session

import (
	"github.com/belay/belay/model"
)

// ContextRestored puts the model's context back as it once was: the first Keep
// messages stay, and Messages follow them. The log loses nothing.
type ContextRestored struct {
	Keep     int              `json:"keep"`
	Messages []*model.Message `json:"messages,omitempty"`
	Origins  []int64          `json:"origins,omitempty"` // for each of them, the seq that added it; 0 for a summary
	Plan     string           `json:"plan,omitempty"`
	Notes    []string         `json:"notes,omitempty"` // that were waiting for the next prompt
}

// Type returns "context.restored".
func (ContextRestored) Type() string { return "context.restored" }
