package session

import (
	"encoding/json"
)

// Forked is a fork's first event of its own. The events before it are its parent's,
// but the fork does not inherit the parent's grants, queue or usage.
type Forked struct {
	From string `json:"from"`

	// Turn is the last turn that the fork shares with its parent.
	Turn int    `json:"turn"`
	Dir  string `json:"dir"`
	Note string `json:"note,omitempty"`

	// Git is the path from the original workspace to its git folder, if that lay outside it and the fork has a copy as .git.
	Git string `json:"git,omitempty"`
}

// Type returns "session.forked".
func (Forked) Type() string { return "session.forked" }

// Imported follows the events that came from another machine. Nothing that
// was allowed there holds here, and calls that have not run are judged afresh.
type Imported struct {
	Settings Settings        `json:"settings"`
	Asked    json.RawMessage `json:"asked,omitempty"` // Asked is as in [Configured].
	Note     string          `json:"note"`
}

// Type returns "session.imported".
func (Imported) Type() string { return "session.imported" }
