package native

import (
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

const (
	maxNudges = 2 // in a row
	nudgeNote = "Your last reply had no text and no call. Go on with the task, or give your answer if it is done."
)

// nudge asks a model to go on that has fallen silent in the middle of its work,
// or has only reasoned. The same request would most likely get the same silence.
func nudge(t engine.Turn) error {
	s := t.State()
	turn := s.Turn
	atWork := s.Turn.Steps > 1 || turn.Reasoned
	if !endedEmpty(s) || !atWork || turn.Nudges >= maxNudges {
		return nil
	}
	return t.Record(session.StepNudged{Note: nudgeNote})
}

// endedEmpty reports whether the last reply had no text and no call, and so left no message.
func endedEmpty(s state.State) bool {
	return s.Turn.Stop == model.StopEnd && s.Messages[len(s.Messages)-1].Role != model.RoleAssistant
}
