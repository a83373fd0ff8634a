package session

import (
	"slices"

	"github.com/belay/belay/internal/books"
	"github.com/belay/belay/model"
)

// Forked is a fork's first event of its own. Those before it are its parent's,
// whose grants, queue and usage it does not inherit.
type Forked struct {
	From string `json:"from"`
	Turn int    `json:"turn"` // the last that it shares
	Dir  string `json:"dir"`
	Note string `json:"note,omitempty"` // for the model

	// Git is the way from the original workspace to its git folder, if that lay outside it and Dir has a copy of it as .git.
	Git string `json:"git,omitempty"`
}

// Type returns "session.forked".
func (Forked) Type() string { return "session.forked" }

func (b Forked) apply(s *State) {
	if b.Dir != s.Settings.Dir {
		s.books().Place, s.books().Folder = books.Place{}, ""
	}
	s.Settings.Dir, s.Grants, s.Queue, s.Workspace = b.Dir, nil, nil, Workspace{Tree: s.Workspace.Tree}
	s.Settings.Parent, s.my.Keys, s.books().Agent = "", nil, books.Agent{}
	s.Usage, s.my.Spent = model.Usage{}, false
	s.note(b.Note)
}

// Imported follows the events that came from another machine. Nothing that
// they allowed holds here, and calls that have not run are judged afresh.
type Imported struct {
	Settings Settings `json:"settings"`
	Note     string   `json:"note"` // for the model
}

// Type returns "session.imported".
func (Imported) Type() string { return "session.imported" }

func (b Imported) apply(s *State) {
	s.Settings, s.Grants, s.Queue, s.books().Measured, s.books().Seen = b.Settings, nil, nil, books.Measurement{}, nil
	s.Turn.Model, s.Turn.Calls, s.Turn.Hooks = b.Settings.Model, slices.Clone(s.Turn.Calls), nil
	s.books().Agent, s.books().Place = books.Agent{}, books.Place{}
	s.books().Folder = ""
	s.Turn.my.Woken = true // what it was parked on may be gone
	for i, c := range s.Turn.Calls {
		if c.Answer == nil || c.Answer.Decision != Deny {
			s.Turn.Calls[i].Request, s.Turn.Calls[i].Answer = nil, nil
		}
	}
	s.note(b.Note)
}
