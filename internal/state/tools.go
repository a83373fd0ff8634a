package state

import (
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

var toolsRules = []rule{
	reported((*State).decideToolsLoaded, (*State).applyToolsLoaded),
	reported((*State).decideToolsNoted, (*State).applyToolsNoted),
}

func (s *State) decideToolsLoaded(b session.ToolsLoaded, _ time.Time) ([]session.Body, error) {
	if slices.Equal(b.Tools, s.Loaded) {
		return nil, nil
	}
	return []session.Body{b}, nil
}

func (s *State) applyToolsLoaded(b session.ToolsLoaded) { s.Loaded = b.Tools }

func (s *State) decideToolsNoted(b session.ToolsNoted, _ time.Time) ([]session.Body, error) {
	last := ""
	if i := slices.IndexFunc(s.ServerNotes, noteAbout(b.Server)); i >= 0 {
		last = s.ServerNotes[i].Note
	}
	if b.Note == last {
		return nil, nil
	}
	return []session.Body{b}, nil
}

func noteAbout(server string) func(ServerNote) bool {
	return func(n ServerNote) bool { return n.Server == server }
}

func (s *State) applyToolsNoted(b session.ToolsNoted) {
	s.ServerNotes = slices.DeleteFunc(slices.Clone(s.ServerNotes), noteAbout(b.Server))
	if b.Note != "" {
		s.ServerNotes = append(s.ServerNotes, ServerNote(b))
		s.note(b.Note)
	}
}

// serverNotesBeyond gives the notes about servers that a context of only these messages would lose.
func (s *State) serverNotesBeyond(kept []*model.Message) (text string) {
	for _, n := range s.ServerNotes {
		if !s.tells(kept, n.Note) {
			text += "\n\n" + n.Note
		}
	}
	return text
}

// forgetLostServerNotes follows a rewinding of the context, so that the notes that it took are given again.
func (s *State) forgetLostServerNotes() {
	isLost := func(n ServerNote) bool { return !s.tells(s.Messages, n.Note) }
	s.ServerNotes = slices.DeleteFunc(slices.Clone(s.ServerNotes), isLost)
}

// tells reports whether a note is in one of the messages, or is waiting for the next.
func (s *State) tells(messages []*model.Message, note string) bool {
	holds := func(text string) bool { return strings.Contains(text, note) }
	return slices.ContainsFunc(s.my.Notes, holds) || slices.ContainsFunc(messages, func(m *model.Message) bool {
		return m.Role == model.RoleUser && slices.ContainsFunc(m.Parts, func(p model.Part) bool { return holds(p.Text) })
	})
}
