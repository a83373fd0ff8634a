package state

import (
	"slices"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

var copyRules = []rule{
	derived((*State).applyForked),
	derived((*State).applyImported),
}

func (s *State) applyForked(b session.Forked) {
	if b.Dir != s.Settings.Dir {
		s.Place = Place{}
		s.Folder = ""
	}
	s.Settings.Dir = b.Dir
	s.Settings.Parent = ""
	s.Workspace = Workspace{Tree: s.Workspace.Tree}
	s.Grants = nil
	s.Queue = nil
	s.Agent = Agent{}
	s.Usage = model.Usage{}
	s.memory.Keys = nil
	s.note(b.Note)
}

func (s *State) applyImported(b session.Imported) {
	s.setSettings(b.Settings, b.Asked)
	s.Place = Place{}
	s.Folder = ""
	s.Seen = nil
	s.Grants = nil
	s.Queue = nil
	s.Agent = Agent{}
	s.Measured = Measurement{}

	s.Turn.Model = b.Settings.Model
	s.Turn.Hooks = nil
	s.Turn.memory.Woken = true // The approval that the turn was parked on may be gone.
	s.Turn.Calls = slices.Clone(s.Turn.Calls)
	for i, c := range s.Turn.Calls {
		wasDenied := c.Answer != nil && c.Answer.Decision == session.Deny
		if !wasDenied {
			s.Turn.Calls[i].Request, s.Turn.Calls[i].Answer = nil, nil
		}
	}
	s.note(b.Note)
}
