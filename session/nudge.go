package session

import "time"

// StepNudged asks the model to go on, after a reply that was empty or that lost its call.
type StepNudged struct {
	Note string `json:"note"` // for the model
}

// Type returns "step.nudged".
func (StepNudged) Type() string { return "step.nudged" }

func (b StepNudged) decide(s *State, _ time.Time) ([]Body, error) {
	return []Body{b}, s.betweenSteps()
}

func (b StepNudged) apply(s *State) {
	s.Turn.books().Nudges++
	s.Turn.Stop = ""
	s.note(b.Note)
}
