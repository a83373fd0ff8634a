package session

// Forked is a fork's first event of its own. Those before it are its parent's,
// whose grants, queue and usage it does not inherit.
type Forked struct {
	From string `json:"from"`
	Turn int    `json:"turn"` // the last that it shares
	Dir  string `json:"dir"`
	Note string `json:"note,omitempty"` // for the model

	// Git is the way from the original workspace to its git folder, if that lay outside it and Dir has a copy of it as .git.
	Git string `json:"git,omitempty"`
}

// Type returns "session.forked".
func (Forked) Type() string { return "session.forked" }

// Imported follows the events that came from another machine. Nothing that
// they allowed holds here, and calls that have not run are judged afresh.
type Imported struct {
	Settings Settings `json:"settings"`
	Note     string   `json:"note"` // for the model
}

// Type returns "session.imported".
func (Imported) Type() string { return "session.imported" }
