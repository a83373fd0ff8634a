package state

import (
	"reflect"
	"slices"

	"github.com/belay/belay/session"
)

var restoreRules = []rule{
	derived((*State).applyContextRestored),
}

func (s *State) restore(to *State) session.ContextRestored {
	keep := 0
	for keep < min(len(s.Messages), len(to.Messages)) && s.Origins[keep] == to.Origins[keep] && reflect.DeepEqual(s.Messages[keep], to.Messages[keep]) {
		keep++
	}
	return session.ContextRestored{Keep: keep, Messages: to.Messages[keep:], Origins: to.Origins[keep:], Plan: to.my.Plan, Notes: to.my.Notes}
}

func (s *State) applyContextRestored(b session.ContextRestored) {
	s.Messages, s.Origins = slices.Concat(s.Messages[:b.Keep], b.Messages), slices.Concat(s.Origins[:b.Keep], b.Origins)
	s.my.Plan, s.my.Notes, s.Seen, s.Agent = b.Plan, b.Notes, nil, Agent{}
	s.System, s.Measured = s.systemPrompt(), Measurement{} // the note that changed them may have gone
	s.forgetSurveyFacts()
	s.forgetLostServerNotes()
}
