package state

import (
	"slices"
	"time"

	"github.com/belay/belay/session"
)

var hookRules = []rule{
	reported((*State).decideHookFinished, (*State).applyHookFinished),
}

func (s *State) decideHookFinished(b session.HookFinished, _ time.Time) ([]session.Body, error) {
	if b.Call != "" {
		if _, err := s.openCall(b.Call); err != nil {
			return nil, err
		}
	}
	return []session.Body{b}, s.running()
}

func (s *State) applyHookFinished(b session.HookFinished) {
	s.Turn.Hooks = append(slices.Clip(s.Turn.Hooks), b)
	switch {
	case b.On == session.BeforeCall && b.Input != nil:
		s.updateCall(b.Call, func(c *Call) {
			c.Input, c.Masked = b.Input, b.Masked
			c.Amended++
		})
	case b.On == session.BeforeCompaction && b.Block != "":
		s.CompactionDue = false
	case b.On == session.TurnEnd && b.Block != "":
		s.Turn.SentBack++
		s.note(b.Context)
		s.say("<belay>The turn is not finished: " + b.Block + "</belay>")
	case b.On == session.TurnEnd:
		s.note(b.Context)
	}
}
