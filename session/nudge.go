package session

// StepNudged asks the model to go on, after a reply that was empty or that lost its call.
type StepNudged struct {
	Note string `json:"note"` // for the model
}

// Type returns "step.nudged".
func (StepNudged) Type() string { return "step.nudged" }
