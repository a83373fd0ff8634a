package state

import (
	"time"

	"github.com/belay/belay/session"
)

var nudgeRules = []rule{
	reported((*State).decideStepNudged, (*State).applyStepNudged),
}

func (s *State) decideStepNudged(b session.StepNudged, _ time.Time) ([]session.Body, error) {
	return []session.Body{b}, s.betweenSteps()
}

func (s *State) applyStepNudged(b session.StepNudged) {
	s.Turn.Nudges++
	s.Turn.Stop = ""
	s.note(b.Note)
}
