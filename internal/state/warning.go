package state

import (
	"slices"
	"time"

	"github.com/belay/belay/session"
)

var warningRules = []rule{
	reported((*State).decideWarned, (*State).applyWarned),
}

func (s *State) decideWarned(b session.Warned, _ time.Time) ([]session.Body, error) {
	if slices.Contains(s.Turn.my.Warned, b.Topic) {
		return nil, nil
	}
	return []session.Body{b}, nil
}

func (s *State) applyWarned(b session.Warned) {
	s.Turn.my.Warned = append(slices.Clip(s.Turn.my.Warned), b.Topic)
}
