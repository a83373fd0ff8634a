package session

import (
	"reflect"
	"slices"

	"github.com/belay/belay/internal/books"
	"github.com/belay/belay/model"
)

// ContextRestored puts the model's context back as it once was: the first Keep
// messages stay, and Messages follow them. The log loses nothing.
type ContextRestored struct {
	Keep     int              `json:"keep"`
	Messages []*model.Message `json:"messages,omitempty"`
	Origins  []int64          `json:"origins,omitempty"` // for each of them, the seq that added it; 0 for a summary
	Plan     string           `json:"plan,omitempty"`
	Notes    []string         `json:"notes,omitempty"` // that were waiting for the next prompt
}

// Type returns "context.restored".
func (ContextRestored) Type() string { return "context.restored" }

func (s *State) restore(to *State) ContextRestored {
	keep := 0
	for keep < min(len(s.Messages), len(to.Messages)) && s.books().Origins[keep] == to.books().Origins[keep] && reflect.DeepEqual(s.Messages[keep], to.Messages[keep]) {
		keep++
	}
	return ContextRestored{keep, to.Messages[keep:], to.books().Origins[keep:], to.my.Plan, to.my.Notes}
}

func (b ContextRestored) apply(s *State) {
	s.Messages, s.books().Origins = slices.Concat(s.Messages[:b.Keep], b.Messages), slices.Concat(s.books().Origins[:b.Keep], b.Origins)
	s.my.Plan, s.my.Notes, s.books().Seen, s.books().Agent = b.Plan, b.Notes, nil, books.Agent{}
	s.System, s.books().Measured = s.systemPrompt(), books.Measurement{} // the note that changed them may have gone
	s.books().Survey.Untell()
	s.forgetLostServerNotes()
}
