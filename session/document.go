package session

import (
	"slices"
	"time"

	"github.com/belay/belay/internal/books"
	"github.com/belay/belay/model"
)

// DocumentsDropped takes documents out of the model's context, because it does
// not take them or has no room for them. Those that came after the last reply
// go alone if there are any, since the others have been accepted. As a command
// it does nothing if there are none at all.
type DocumentsDropped struct {
	Reason string `json:"reason"`
	Note   string `json:"note"` // for the model, in place of each
}

// Type returns "context.documents_dropped".
func (DocumentsDropped) Type() string { return "context.documents_dropped" }

func (b DocumentsDropped) decide(s *State, _ time.Time) ([]Body, error) {
	if !slices.ContainsFunc(s.Messages, hasDocuments) {
		return nil, nil
	}
	return []Body{b}, nil
}

func (b DocumentsDropped) apply(s *State) {
	from := len(s.Messages)
	for from > 0 && s.Messages[from-1].Role != model.RoleAssistant {
		from--
	}
	if !slices.ContainsFunc(s.Messages[from:], hasDocuments) {
		from = 0
		s.books().Measured = books.Measurement{} // the provider's count included them
	}
	s.Messages = slices.Clone(s.Messages)
	for i := from; i < len(s.Messages); i++ {
		if hasDocuments(s.Messages[i]) {
			s.Messages[i] = withoutDocuments(s.Messages[i], b.Note)
		}
	}
}

func withoutDocuments(m *model.Message, note string) *model.Message {
	results := slices.Clone(m.Results)
	for i := range results {
		if len(results[i].Documents) > 0 {
			results[i].Documents = nil
			results[i].Output += "\n" + note
		}
	}
	return &model.Message{Role: m.Role, Results: results}
}

func hasDocuments(m *model.Message) bool {
	return slices.ContainsFunc(m.Results, func(r model.Result) bool { return len(r.Documents) > 0 })
}
