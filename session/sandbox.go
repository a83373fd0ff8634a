package session

// SandboxOpened is in the log before a remote sandbox is made, so that the next
// owner can delete it after a crash.
type SandboxOpened struct {
	Sandbox string `json:"sandbox"`

	// ID is the sandbox's name at Daytona, or its folder on a daemon's machine.
	ID string `json:"id"`
}

// Type returns "sandbox.opened".
func (SandboxOpened) Type() string { return "sandbox.opened" }

// SandboxClosed says that a remote sandbox is gone. It follows the turn's ending or parking.
type SandboxClosed struct {
	Sandbox string `json:"sandbox"`
	ID      string `json:"id"`
	Note    string `json:"note,omitempty"`
}

// Type returns "sandbox.closed".
func (SandboxClosed) Type() string { return "sandbox.closed" }

// SandboxDiverged says which changes in a remote sandbox did not reach the workspace.
type SandboxDiverged struct {
	// Refused lists the paths that the person changed too, or that are protected.
	Refused []string `json:"refused,omitempty"`

	// Large lists the files that are too large to copy.
	Large []string `json:"large,omitempty"`
	Note  string   `json:"note"`
}

// Type returns "sandbox.diverged".
func (SandboxDiverged) Type() string { return "sandbox.diverged" }
