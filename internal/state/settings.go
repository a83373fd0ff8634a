package state

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/belay/belay/session"
)

var settingsRules = []rule{
	reported((*State).decideConfigured, (*State).applyConfigured),
}

func (s *State) decideConfigured(b session.Configured, _ time.Time) ([]session.Body, error) {
	switch {
	case s.Turn.Open:
		return nil, session.ErrBusy
	case s.Workspace.Undoing != nil:
		return nil, session.ErrHalfUndone
	case s.Seq > 0 && sameJSON(b.Settings, s.Settings):
		return nil, nil
	}
	return []session.Body{b}, nil
}

func sameJSON(a, b session.Settings) bool {
	x, errA := json.Marshal(a)
	y, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(x, y)
}

func (s *State) applyConfigured(b session.Configured) {
	if b.Dir != s.Settings.Dir {
		s.Workspace, s.Place = Workspace{}, Place{}
		s.Folder = ""
		s.Grants = nil // "rm -rf build" means something else there
	}
	if b.Model != s.Settings.Model {
		s.Measured = Measurement{} // it counts otherwise
	}
	if b.Agent != s.Settings.Agent || b.Dir != s.Settings.Dir || b.Sandbox != s.Settings.Sandbox {
		s.Agent = Agent{}
	}
	s.Settings = b.Settings
}
