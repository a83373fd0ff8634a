package session

import (
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/books"
	"github.com/belay/belay/model"
)

// ToolsLoaded names the tools that the model is shown from now on, of those that are
// too many to show at once. It replaces the last such list, and has the newest first.
type ToolsLoaded struct {
	Tools []string `json:"tools"`
}

// Type returns "tools.loaded".
func (ToolsLoaded) Type() string { return "tools.loaded" }

func (b ToolsLoaded) decide(s *State, _ time.Time) ([]Body, error) {
	if slices.Equal(b.Tools, s.books().Loaded) {
		return nil, nil
	}
	return []Body{b}, nil
}

func (b ToolsLoaded) apply(s *State) { s.books().Loaded = b.Tools }

// ToolsNoted tells the model something about an MCP server, such as its instructions.
// The note outlasts compactions, until another about that server replaces it. An empty
// one only ends the last. As a command it does nothing if the model has been told already.
type ToolsNoted struct {
	Server string `json:"server"`
	Note   string `json:"note"`
}

// Type returns "tools.noted".
func (ToolsNoted) Type() string { return "tools.noted" }

func (b ToolsNoted) decide(s *State, _ time.Time) ([]Body, error) {
	last := ""
	if i := slices.IndexFunc(s.books().ServerNotes, b.replaces); i >= 0 {
		last = s.books().ServerNotes[i].Note
	}
	if b.Note == last {
		return nil, nil
	}
	return []Body{b}, nil
}

func (b ToolsNoted) replaces(n books.ServerNote) bool { return n.Server == b.Server }

func (b ToolsNoted) apply(s *State) {
	s.books().ServerNotes = slices.DeleteFunc(slices.Clone(s.books().ServerNotes), b.replaces)
	if b.Note != "" {
		s.books().ServerNotes = append(s.books().ServerNotes, books.ServerNote(b))
		s.note(b.Note)
	}
}

// serverNotesBeyond gives the notes about servers that a context of only these messages would lose.
func (s *State) serverNotesBeyond(kept []*model.Message) (text string) {
	for _, n := range s.books().ServerNotes {
		if !s.tells(kept, n.Note) {
			text += "\n\n" + n.Note
		}
	}
	return text
}

// forgetLostServerNotes follows a rewinding of the context, so that the notes that it took are given again.
func (s *State) forgetLostServerNotes() {
	isLost := func(n books.ServerNote) bool { return !s.tells(s.Messages, n.Note) }
	s.books().ServerNotes = slices.DeleteFunc(slices.Clone(s.books().ServerNotes), isLost)
}

// tells reports whether a note is in one of the messages, or is waiting for the next.
func (s *State) tells(messages []*model.Message, note string) bool {
	holds := func(text string) bool { return strings.Contains(text, note) }
	return slices.ContainsFunc(s.my.Notes, holds) || slices.ContainsFunc(messages, func(m *model.Message) bool {
		return m.Role == model.RoleUser && slices.ContainsFunc(m.Parts, func(p model.Part) bool { return holds(p.Text) })
	})
}
