package session

import (
	"cmp"
	"slices"
	"time"

	"github.com/belay/belay/model"
)

// UsageRecorded counts tokens that belong to no step or compaction.
type UsageRecorded struct {
	// For is "attempt", for a request that failed or was cut short; "summary",
	// for a compaction that was; "agent", for a prompt that was; or "task".
	For   string      `json:"for"`
	Usage model.Usage `json:"usage"`

	// Model was asked in an attempt. Guessed says that it did not report all
	// of that attempt's tokens, so that some of them are belay's estimate.
	Model   string `json:"model,omitempty"`
	Guessed bool   `json:"guessed,omitempty"`

	// For a task, the figures are its totals so far, so that recording them again adds nothing.
	Call  string `json:"call,omitempty"`
	Steps int    `json:"steps,omitempty"`
}

// Type returns "usage.recorded".
func (UsageRecorded) Type() string { return "usage.recorded" }

func (b UsageRecorded) decide(s *State, _ time.Time) ([]Body, error) {
	if last := s.lastUsage(b.Call); b.Steps == last.Steps && minus(b.Usage, last.Usage, false) == (model.Usage{}) {
		return nil, nil
	}
	return []Body{b}, s.running()
}

func (b UsageRecorded) apply(s *State) {
	last := s.lastUsage(b.Call)
	if b.Call != "" {
		s.Turn.my.Tasks = append(slices.DeleteFunc(slices.Clone(s.Turn.my.Tasks), func(u UsageRecorded) bool { return u.Call == b.Call }), b)
	}
	s.Turn.books().TaskSteps += b.Steps - last.Steps
	s.spend(minus(b.Usage, last.Usage, true))
}

func (s *State) lastUsage(call string) UsageRecorded {
	if i := slices.IndexFunc(s.Turn.my.Tasks, func(u UsageRecorded) bool { return u.Call == call }); i >= 0 {
		return s.Turn.my.Tasks[i]
	}
	return UsageRecorded{}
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
	if s.books().Agent.ID != "" {
		u.Cost = cmp.Or(u.Cost, new(0.0))
		s.books().Agent.Usage = s.books().Agent.Usage.Plus(u)
	}
}
