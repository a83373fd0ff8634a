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
	return onlyIf(!slices.Equal(b.Tools, s.Loaded), b), nil
}

func (s *State) applyToolsLoaded(b session.ToolsLoaded) { s.Loaded = b.Tools }

// ServerNote is what the model was last told about an MCP server.
type ServerNote struct {
	Server string
	Note   string
}

func (s *State) decideToolsNoted(b session.ToolsNoted, _ time.Time) ([]session.Body, error) {
	last := ""
	for _, n := range s.ServerNotes {
		if n.Server == b.Server {
			last = n.Note
		}
	}
	return onlyIf(b.Note != last, b), nil
}

func (s *State) applyToolsNoted(b session.ToolsNoted) {
	s.ServerNotes = slices.DeleteFunc(slices.Clone(s.ServerNotes), func(n ServerNote) bool { return n.Server == b.Server })
	if b.Note != "" {
		s.ServerNotes = append(s.ServerNotes, ServerNote(b))
		s.note(b.Note)
	}
}

// hasNote reports whether a note is in one of the messages, or is waiting for the next.
func (s *State) hasNote(messages []*model.Message, note string) bool {
	inText := func(text string) bool { return strings.Contains(text, note) }
	inPart := func(p model.Part) bool { return inText(p.Text) }
	inMessage := func(m *model.Message) bool { return m.Role == model.RoleUser && slices.ContainsFunc(m.Parts, inPart) }
	return slices.ContainsFunc(s.memory.Notes, inText) || slices.ContainsFunc(messages, inMessage)
}
