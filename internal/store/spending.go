package store

import (
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Period is the grain of spending. Every time zone's hours and days are made of whole ones.
const Period = 15 * time.Minute

// Spending is what one model used in one [Period], in one workspace.
type Spending struct {
	Time  time.Time   `json:"time"` // the period's start
	Model string      `json:"model"`
	Dir   string      `json:"-"`
	Usage model.Usage `json:"usage"`
}

// Spent returns what an event adds to its session's own spending, if anything. An empty model stands
// for the session's. A store adds the same to the summaries of the session and of those that it works for.
func Spent(e session.Event) (Spending, bool) {
	s := Spending{Time: e.Time.Truncate(Period)}
	switch b := e.Body.(type) {
	case session.StepFinished:
		if b.Stop != model.StopAborted {
			s.Model, s.Usage = b.Model, b.Usage
		}
	case session.ContextCompacted:
		s.Usage = b.Usage
	case session.UsageRecorded:
		if b.For != "task" { // which the subagent's own steps have counted
			s.Model, s.Usage = b.Model, b.Usage
		}
	}
	return s, s.Usage != model.Usage{}
}
