package state

import (
	"slices"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

var originRules = []rule{
	derived((*State).applyForked),
	derived((*State).applyImported),
}

func (s *State) applyForked(b session.Forked) {
	if b.Dir != s.Settings.Dir {
		s.Place, s.Folder = Place{}, ""
	}
	s.Settings.Dir, s.Grants, s.Queue, s.Workspace = b.Dir, nil, nil, Workspace{Tree: s.Workspace.Tree}
	s.Settings.Parent, s.my.Keys, s.Agent = "", nil, Agent{}
	s.Usage = model.Usage{}
	s.note(b.Note)
}

func (s *State) applyImported(b session.Imported) {
	s.Settings, s.Grants, s.Queue, s.Measured, s.Seen = b.Settings, nil, nil, Measurement{}, nil
	s.Turn.Model, s.Turn.Calls, s.Turn.Hooks = b.Settings.Model, slices.Clone(s.Turn.Calls), nil
	s.Agent, s.Place = Agent{}, Place{}
	s.Folder = ""
	s.Turn.my.Woken = true // what it was parked on may be gone
	for i, c := range s.Turn.Calls {
		if c.Answer == nil || c.Answer.Decision != session.Deny {
			s.Turn.Calls[i].Request, s.Turn.Calls[i].Answer = nil, nil
		}
	}
	s.note(b.Note)
}
