package store

import (
	"strings"
	"time"
	"unicode"

	"github.com/belay/belay/session"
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

// Summarize returns the fields of a summary that an event sets, if it sets any.
// A store keeps a session's first title, and the latest value of every other field.
func Summarize(e session.Event) (Summary, bool) {
	s := Summary{ID: e.Session, Updated: e.Time}
	switch b := e.Body.(type) {
	case session.Configured:
		s.Dir, s.Model, s.Parent, s.Served = b.Dir, b.Model, b.Parent, b.Served
	case session.Forked:
		s.Dir = b.Dir
	case session.WorkspacePlaced:
		s.Dir = b.Dir
	case session.WorkspaceMoved:
		s.Dir = b.Dir
	case session.Imported:
		s.Dir, s.Model, s.Served = b.Settings.Dir, b.Settings.Model, b.Settings.Served
	case session.TurnStarted:
		s.Status, s.Title = Running, title(b.Prompt)
	case session.TurnResumed:
		s.Status = Running
	case session.TurnParked:
		s.Status = Parked
	case session.TurnFinished:
		s.Status = string(b.Outcome)
	default:
		return s, false
	}
	return s, true
}

// Searchable returns the text of an event by which its session can be found: a prompt, or a turn's answer.
func Searchable(e session.Event) string {
	switch b := e.Body.(type) {
	case session.TurnStarted:
		return b.Prompt
	case session.InputDelivered:
		return b.Text
	case session.TurnFinished:
		return b.Output
	}
	return ""
}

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

func title(prompt string) string {
	const most = 80
	line, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
	n := 0
	for i := range line {
		n++
		if n > most {
			return line[:i] + "…"
		}
	}
	return strings.TrimSpace(line)
}
