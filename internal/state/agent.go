package state

import (
	"slices"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

var agentRules = []rule{
	reported((*State).decideAgentPrompted, (*State).applyAgentPrompted),
}

func (s *State) decideAgentPrompted(b session.AgentPrompted, _ time.Time) ([]session.Body, error) {
	return []session.Body{b}, s.running()
}

func (s *State) applyAgentPrompted(b session.AgentPrompted) {
	if b.Fresh || b.ID != s.Agent.ID {
		s.Agent = Agent{ID: b.ID, Usage: model.Usage{Cost: new(0.0)}}
	}
	s.Agent.Seq = s.Seq
}

// maxOverlap is the calls in one of an agent's steps. It bounds an agent that never reports a result.
const maxOverlap = 32

// StepIsOver reports whether an external agent's next call begins a step. It does once
// the agent has a result to go on, however many of its calls are still open.
func (t Turn) StepIsOver() bool {
	step := t.stepCalls()
	return len(step) == 0 || len(step) >= maxOverlap || slices.ContainsFunc(step, func(c Call) bool { return !unfinished(c) })
}

// stepCalls leaves out those that an agent's earlier steps have left in Calls.
func (t Turn) stepCalls() []Call { return t.Calls[min(t.my.Earlier, len(t.Calls)):] }

// join adds the parts of a reply to the step whose calls are still open.
func (s *State) join(parts []model.Part) {
	last := len(s.Messages) - 1
	m := *s.Messages[last]
	m.Parts = slices.Concat(m.Parts, parts)
	s.Messages = append(slices.Clip(s.Messages[:last]), &m)
}
