package session

// InstructionsLoaded gives the model its standing instructions. The first
// becomes the system prompt. A later one reaches the model as a note, because
// changing the system prompt would throw away the provider's cache.
type InstructionsLoaded struct {
	Text     string   `json:"text"`
	Warnings []string `json:"warnings,omitempty"` // about what was left out
}

// Type returns "instructions.loaded".
func (InstructionsLoaded) Type() string { return "instructions.loaded" }

// BackgroundEnded tells the model that the processes which it left running
// went with the session's last owner. As a command it does nothing if there
// were none.
type BackgroundEnded struct {
	Note string `json:"note"`
}

// Type returns "background.ended".
func (BackgroundEnded) Type() string { return "background.ended" }
