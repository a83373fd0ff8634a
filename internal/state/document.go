package state

import (
	"slices"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

var documentRules = []rule{
	reported((*State).decideDocumentsDropped, (*State).applyDocumentsDropped),
}

func (s *State) decideDocumentsDropped(b session.DocumentsDropped, _ time.Time) ([]session.Body, error) {
	if !slices.ContainsFunc(s.Messages, hasDocuments) {
		return nil, nil
	}
	return []session.Body{b}, nil
}

func (s *State) applyDocumentsDropped(b session.DocumentsDropped) {
	from := len(s.Messages)
	for from > 0 && s.Messages[from-1].Role != model.RoleAssistant {
		from--
	}
	if !slices.ContainsFunc(s.Messages[from:], hasDocuments) {
		from = 0
		s.Measured = Measurement{} // the provider's count included them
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
