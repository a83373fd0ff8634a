package state

import (
	"time"

	"github.com/belay/belay/session"
)

var fallbackRules = []rule{
	reported((*State).decideModelSwitched, (*State).applyModelSwitched),
}

func (s *State) decideModelSwitched(b session.ModelSwitched, _ time.Time) ([]session.Body, error) {
	return []session.Body{b}, s.betweenSteps()
}

func (s *State) applyModelSwitched(b session.ModelSwitched) {
	s.Turn.Model, s.Measured = b.Model, Measurement{}
}
