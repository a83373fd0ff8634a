package session

// Warned tells a person of something that is wrong and stops nothing. As a
// command it does nothing if the turn has had a warning on its topic.
type Warned struct {
	Topic   string `json:"topic"`
	Message string `json:"message"`
}

// Type returns "warning".
func (Warned) Type() string { return "warning" }
