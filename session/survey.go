package session

import (
	"time"

	"github.com/belay/belay/internal/books"
)

// WorkspaceSurveyed records how the workspace stands as a turn begins, or as one that made calls ends.
type WorkspaceSurveyed struct {
	// Briefing tells the model where it is. The first ends the system prompt, and stays, because changing
	// that would throw away the provider's cache. A later one is shown only after a compaction.
	Briefing string `json:"briefing"`

	// Note tells the model what has changed since the last survey.
	Note string `json:"note,omitempty"`

	// Survey is what the next one is compared with. It is for belay's own use.
	Survey books.Survey `json:"survey"`
}

// Type returns "workspace.surveyed".
func (WorkspaceSurveyed) Type() string { return "workspace.surveyed" }

func (b WorkspaceSurveyed) decide(*State, time.Time) ([]Body, error) { return []Body{b}, nil }

func (b WorkspaceSurveyed) apply(s *State) {
	s.my.LatestBriefing = b.Briefing
	s.books().Survey = b.Survey
	s.books().WorkedSinceSurvey = false
	if len(s.Messages) == 0 {
		s.my.Briefing = b.Briefing
		s.System = s.systemPrompt()
	} else {
		s.note(b.Note)
	}
}

// systemPrompt makes one from the latest instructions and the first briefing.
func (s *State) systemPrompt() string {
	if s.my.Briefing == "" || s.Settings.Agent != "" {
		return s.my.Instructions
	}
	return s.my.Instructions + "\n\n" + s.my.Briefing
}
