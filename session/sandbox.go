package session

// SandboxOpened is in the log before a remote sandbox is made, so that whoever
// comes after a crash can delete it.
type SandboxOpened struct {
	Sandbox string `json:"sandbox"` // as in [Settings]
	ID      string `json:"id"`      // its name at Daytona, or its folder on a daemon's machine
}

// Type returns "sandbox.opened".
func (SandboxOpened) Type() string { return "sandbox.opened" }

// SandboxClosed says that a remote sandbox is gone. As a command it does nothing unless that one is open.
type SandboxClosed struct {
	Sandbox string `json:"sandbox"`
	ID      string `json:"id"`
	Note    string `json:"note,omitempty"` // for the model
}

// Type returns "sandbox.closed".
func (SandboxClosed) Type() string { return "sandbox.closed" }

// SandboxDiverged says which changes in a remote sandbox did not reach the workspace.
// As a command it fills in the note, and does nothing if there are none.
type SandboxDiverged struct {
	Refused []string `json:"refused,omitempty"` // the person changed them too, or they are protected
	Large   []string `json:"large,omitempty"`
	Note    string   `json:"note"` // for the model
}

// Type returns "sandbox.diverged".
func (SandboxDiverged) Type() string { return "sandbox.diverged" }
