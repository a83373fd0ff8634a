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

// decideConfigured lets a server tighten the policy of an open turn. The turn's workspace and engine cannot change.
func (s *State) decideConfigured(b session.Configured, _ time.Time) ([]session.Body, error) {
	sameEngine := b.Dir == s.Settings.Dir && b.Model == s.Settings.Model && b.Agent == s.Settings.Agent
	switch {
	case s.Turn.Open && !sameEngine:
		return nil, session.ErrBusy
	case s.Workspace.Undoing != nil:
		return nil, session.ErrHalfUndone
	case s.Seq > 0 && s.HasSettings(b.Settings) && (b.Asked == nil || bytes.Equal(b.Asked, s.Asked)):
		return nil, nil
	}
	return []session.Body{b}, nil
}

// HasSettings reports whether the session's settings are these.
func (s *State) HasSettings(other session.Settings) bool {
	a, errA := json.Marshal(s.Settings)
	b, errB := json.Marshal(other)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

func (s *State) applyConfigured(b session.Configured) {
	if b.Dir != s.Settings.Dir {
		s.Workspace, s.Place = Workspace{}, Place{}
		s.Folder = ""
		s.Grants = nil // "rm -rf build" means something else there.
	}
	if b.Model != s.Settings.Model {
		s.Measured = Measurement{} // Another model counts tokens in another way.
	}
	if b.Agent != s.Settings.Agent || b.Dir != s.Settings.Dir || b.Sandbox != s.Settings.Sandbox {
		s.Agent = Agent{}
	}
	s.setSettings(b.Settings, b.Asked)
}

// setSettings takes the whole result as asked for if the event does not say what was, as in older logs.
// There, an output schema outlasts its turn only if a request created the session with it.
func (s *State) setSettings(result session.Settings, asked json.RawMessage) {
	s.Settings = result
	if asked == nil {
		if createdByRequest := s.Seq == 1 && result.Served == "api"; !createdByRequest {
			var before session.Settings
			_ = json.Unmarshal(s.Asked, &before) // If nothing was asked for, there is no schema.
			result.OutputSchema = before.OutputSchema
		}
		result.Dir, result.Kit = "", nil
		asked, _ = json.Marshal(result) // Settings that were decoded can be encoded.
	}
	s.Asked = asked
}
