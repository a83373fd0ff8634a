package store

import (
	"time"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Period is the grain of spending. Every time zone's hours and days are made of whole periods.
const Period = 15 * time.Minute

// Spending is what one model used in one [Period], in one workspace.
// Tokens with a price and tokens with none never share a Spending, since their sum would have no cost.
type Spending struct {
	Time  time.Time   `json:"time"`
	Model string      `json:"model"`
	Dir   string      `json:"-"`
	Usage model.Usage `json:"usage"`
}

// Joins reports whether two rows differ only in their workspace and their figures, and so may be added up.
func (s Spending) Joins(other Spending) bool {
	return s.Time.Equal(other.Time) && s.Model == other.Model && (s.Usage.Cost == nil) == (other.Usage.Cost == nil)
}

// SpendingOf returns the row that an event adds to the index of spending, if it spent anything. An empty
// model stands for the session's. A store also adds the row to the totals of the session and of those that it works for.
//
// Rows are keyed by session, time and model, and the nodes of an older release rely on that key during an
// upgrade. So tokens with no price get a row of their own by going one microsecond into their period.
func SpendingOf(e session.Event) (row Spending, ok bool) {
	row.Usage, row.Model = state.Spent(e.Body)
	row.Time = e.Time.Truncate(Period)
	if row.Usage.Cost == nil {
		row.Time = row.Time.Add(time.Microsecond)
	}
	return row, row.Usage != model.Usage{}
}
