package session

// ModelSwitched gives the rest of a turn to a fallback model. The next turn
// starts with the session's own again.
type ModelSwitched struct {
	Model string `json:"model"`
	Error string `json:"error"` // of the model before it
}

// Type returns "model.switched".
func (ModelSwitched) Type() string { return "model.switched" }
