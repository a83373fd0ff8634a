package store

import (
	"strings"
	"time"
	"unicode"

	"github.com/belay/belay/model"
)

// Summary is a session's row in the index.
type Summary struct {
	ID      string    `json:"id"`
	Status  string    `json:"status"` // Status is New, Running, Parked or the last turn's outcome.
	Title   string    `json:"title"`  // Title is the start of the first prompt.
	Dir     string    `json:"dir"`
	Model   string    `json:"model"`
	Parent  string    `json:"parent,omitempty"` // This session is a fork or a subagent of Parent.
	Task    bool      `json:"task,omitempty"`   // Task is set for a subagent.
	Served  string    `json:"served,omitempty"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"` // Updated is when the status or the settings last changed.

	// Place orders lists. It is Updated, unless that would not put the session ahead of
	// all that were written before it, as when the clock has stepped back.
	Place time.Time `json:"-"`

	// Tokens and Cost are those of all turns, subagents included.
	Tokens int64    `json:"tokens"`
	Cost   *float64 `json:"cost"` // Cost is in dollars, or nil if any part has no price.
}

// These are the statuses of a session, besides the outcomes of turns.
const (
	New     = "new"
	Running = "running" // A turn is open and not parked, though its owner may have died.
	Parked  = "parked"
)

// AnyCase returns a pattern that matches a word in any case, with a class for each letter. A database's
// own folding would be of ASCII only, or depend on its locale. Quote makes any other character stand for itself.
func AnyCase(word string, quote func(string) string) string {
	var b strings.Builder
	for _, r := range word {
		cases := []rune{r}
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			cases = append(cases, other)
		}
		if len(cases) > 1 {
			b.WriteString("[" + string(cases) + "]")
		} else {
			b.WriteString(quote(string(r)))
		}
	}
	return b.String()
}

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
