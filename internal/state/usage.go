package state

import (
	"cmp"
	"maps"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

var usageRules = []rule{
	reported((*State).decideUsageRecorded, (*State).applyUsageRecorded),
}

// Spent returns what the request behind an event used, and the model that was asked if the event names it.
// Every counter of tokens and cost adds up what Spent returns.
//
// A subagent's report spends nothing, because the subagent's own log has each of its requests.
// A counter that reads only the parent's log uses a [Meter].
func Spent(body session.Body) (used model.Usage, by string) {
	switch b := body.(type) {
	case session.StepFinished:
		// What an aborted request used is in the usage.recorded event before it.
		if b.Stop != model.StopAborted {
			return b.Usage, b.Model
		}
	case session.ContextCompacted:
		return b.Usage, ""
	case session.UsageRecorded:
		if b.For != "task" {
			return b.Usage, b.Model
		}
	}
	return model.Usage{}, ""
}

// Sum adds usage. Unlike [model.Usage.Plus], it does not take the zero value for an unknown cost.
func Sum(a, b model.Usage) model.Usage {
	if a == (model.Usage{}) || b == (model.Usage{}) {
		return cmp.Or(a, b)
	}
	return a.Plus(b)
}

// Meter counts what a session and its subagents spend, from the session's log alone. A subagent reports
// running totals, so the Meter remembers the last report for each call. The zero value suits the start
// of a log. A reader that joins an open turn starts from a copy of [Turn.Meter].
type Meter struct {
	Reports map[string]session.UsageRecorded `json:",omitempty"`
}

// Count returns what the log's next event adds: what it [Spent], or what is new in a subagent's report.
func (m *Meter) Count(body session.Body) model.Usage {
	switch b := body.(type) {
	case session.UsageRecorded:
		if b.For == "task" {
			added := minus(b.Usage, m.Reports[b.Call].Usage)
			if b.Call != "" {
				m.remember(b)
			}
			return added
		}
	case session.StepFinished:
		if !b.Continues {
			m.Reports = nil // The calls of the step before have all been settled.
		}
	}
	used, _ := Spent(body)
	return used
}

// remember makes a new map, since copies of the Meter share the old one.
func (m *Meter) remember(report session.UsageRecorded) {
	reports := map[string]session.UsageRecorded{}
	maps.Copy(reports, m.Reports)
	reports[report.Call] = report
	m.Reports = reports
}

func minus(total, earlier model.Usage) model.Usage {
	added := model.Usage{
		Input:        total.Input - earlier.Input,
		Output:       total.Output - earlier.Output,
		CacheRead:    total.CacheRead - earlier.CacheRead,
		CacheWrite:   total.CacheWrite - earlier.CacheWrite,
		CacheWrite1h: total.CacheWrite1h - earlier.CacheWrite1h,
	}
	if total.Cost != nil {
		added.Cost = new(*total.Cost - *cmp.Or(earlier.Cost, new(0.0)))
		added.Estimated = total.Estimated
	}
	return added
}

func (s *State) decideUsageRecorded(b session.UsageRecorded, _ time.Time) ([]session.Body, error) {
	last := s.Turn.Meter.Reports[b.Call]
	added := minus(b.Usage, last.Usage)
	noTokens := added == model.Usage{Cost: added.Cost, Estimated: added.Estimated}
	noCost := added.Cost == nil || *added.Cost == 0
	if noTokens && noCost && b.Steps == last.Steps {
		return nil, nil
	}
	return []session.Body{b}, s.running()
}

func (s *State) applyUsageRecorded(b session.UsageRecorded) {
	s.Turn.TaskSteps += b.Steps - s.Turn.Meter.Reports[b.Call].Steps
	s.spend(b)
}

// spend adds what an event spent to the totals of the turn, the session and the external agent.
func (s *State) spend(body session.Body) {
	used := s.Turn.Meter.Count(body)
	s.Turn.Usage = Sum(s.Turn.Usage, used)
	s.Usage = Sum(s.Usage, used)
	if s.Agent.ID != "" {
		used.Cost = cmp.Or(used.Cost, new(0.0))
		s.Agent.Usage = s.Agent.Usage.Plus(used)
	}
}
