package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

var usageRules = []rule{
	reported((*State).decideUsageRecorded, (*State).applyUsageRecorded),
}

func (s *State) decideUsageRecorded(b session.UsageRecorded, _ time.Time) ([]session.Body, error) {
	if last := s.lastUsage(b.Call); b.Steps == last.Steps && minus(b.Usage, last.Usage, false) == (model.Usage{}) {
		return nil, nil
	}
	return []session.Body{b}, s.running()
}

func (s *State) applyUsageRecorded(b session.UsageRecorded) {
	last := s.lastUsage(b.Call)
	if b.Call != "" {
		s.Turn.my.Tasks = append(slices.DeleteFunc(slices.Clone(s.Turn.my.Tasks), func(u session.UsageRecorded) bool { return u.Call == b.Call }), b)
	}
	s.Turn.TaskSteps += b.Steps - last.Steps
	s.spend(minus(b.Usage, last.Usage, true))
}

func (s *State) lastUsage(call string) session.UsageRecorded {
	if i := slices.IndexFunc(s.Turn.my.Tasks, func(u session.UsageRecorded) bool { return u.Call == call }); i >= 0 {
		return s.Turn.my.Tasks[i]
	}
	return session.UsageRecorded{}
}

func minus(u, v model.Usage, withCost bool) model.Usage {
	d := model.Usage{Input: u.Input - v.Input, Output: u.Output - v.Output, CacheRead: u.CacheRead - v.CacheRead, CacheWrite: u.CacheWrite - v.CacheWrite}
	d.CacheWrite1h = u.CacheWrite1h - v.CacheWrite1h
	if withCost && u.Cost != nil {
		d.Cost, d.Estimated = new(*u.Cost-*cmp.Or(v.Cost, new(0.0))), u.Estimated
	}
	return d
}

func (s *State) spend(u model.Usage) {
	// The cost of nothing is nil too, and must not make a total unknown.
	add := func(total *model.Usage, spent *bool) {
		if *spent {
			*total = total.Plus(u)
		} else {
			*total, *spent = u, true
		}
	}
	add(&s.Turn.Usage, &s.Turn.my.Spent)
	add(&s.Usage, &s.my.Spent)
	if s.Agent.ID != "" {
		u.Cost = cmp.Or(u.Cost, new(0.0))
		s.Agent.Usage = s.Agent.Usage.Plus(u)
	}
}
