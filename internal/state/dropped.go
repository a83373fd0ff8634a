package state

import (
	"slices"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// These rules take what a provider has refused out of the context. Each command does nothing
// if there is nothing of its kind, which tells the engine that the refusal had another cause.
var droppedRules = []rule{
	reported((*State).decideReasoningDropped, (*State).applyReasoningDropped),
	reported((*State).decideImagesDropped, (*State).applyImagesDropped),
	reported((*State).decideDocumentsDropped, (*State).applyDocumentsDropped),
}

func (s *State) decideReasoningDropped(b session.ReasoningDropped, _ time.Time) ([]session.Body, error) {
	return onlyIf(slices.ContainsFunc(s.Messages, hasReasoning), b), nil
}

func (s *State) applyReasoningDropped(session.ReasoningDropped) {
	s.Messages = withoutReasoning(s.Messages)
}

func hasReasoning(m *model.Message) bool {
	return slices.ContainsFunc(m.Parts, func(p model.Part) bool { return isReasoning(p) || p.Opaque != "" })
}

// withoutReasoning takes reasoning and signatures out of replies, since providers may
// bind them to all the messages that came before.
func withoutReasoning(messages []*model.Message) []*model.Message {
	messages = slices.Clone(messages)
	for i, m := range messages {
		if !hasReasoning(m) {
			continue
		}
		bare := &model.Message{Role: m.Role, Model: m.Model}
		for _, p := range m.Parts {
			if !isReasoning(p) {
				p.Opaque = ""
				bare.Parts = append(bare.Parts, p)
			}
		}
		messages[i] = bare
	}
	return messages
}

func (s *State) decideImagesDropped(b session.ImagesDropped, _ time.Time) ([]session.Body, error) {
	return onlyIf(slices.ContainsFunc(s.Messages, hasImages), b), nil
}

func (s *State) applyImagesDropped(session.ImagesDropped) {
	const note = "\n[The image is not shown: this model does not accept it.]"
	s.Messages = slices.Clone(s.Messages)
	for i, m := range s.Messages {
		if !hasImages(m) {
			continue
		}
		bare := &model.Message{Role: m.Role, Parts: slices.Clone(m.Parts), Results: slices.Clone(m.Results)}
		if len(m.Images) > 0 {
			bare.Parts[0].Text += note
		}
		for j, r := range bare.Results {
			if len(r.Images) > 0 {
				bare.Results[j].Images = nil
				bare.Results[j].Output += note
			}
		}
		s.Messages[i] = bare
	}

	// A compaction repeats what the user has said in this turn, and must not bring the images back.
	said := slices.Clone(s.Turn.memory.Said)
	for i := range said {
		if len(said[i].Images) > 0 {
			said[i].Images = nil
			said[i].Text += note
		}
	}
	s.Turn.memory.Said = said
}

func hasImages(m *model.Message) bool {
	return len(m.Images) > 0 || slices.ContainsFunc(m.Results, func(r model.Result) bool { return len(r.Images) > 0 })
}

func (s *State) decideDocumentsDropped(b session.DocumentsDropped, _ time.Time) ([]session.Body, error) {
	return onlyIf(slices.ContainsFunc(s.Messages, hasDocuments), b), nil
}

func (s *State) applyDocumentsDropped(b session.DocumentsDropped) {
	from := len(s.Messages)
	for from > 0 && s.Messages[from-1].Role != model.RoleAssistant {
		from--
	}
	if !slices.ContainsFunc(s.Messages[from:], hasDocuments) {
		from = 0
		s.Measured = Measurement{} // The provider's count included the older documents.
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
