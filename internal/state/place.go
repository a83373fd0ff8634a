package state

import (
	"strings"

	"github.com/belay/belay/session"
)

var placeRules = []rule{
	reported(always, (*State).applyWorkspacePlaced),
	reported(always, (*State).applyWorkspaceMoved),
}

func (s *State) applyWorkspacePlaced(b session.WorkspacePlaced) {
	s.relocate(b.Dir)
	if b.From != "" {
		s.Agent = Agent{} // which is in files there
	}
	s.Place = Place{Home: b.Home, Visit: b.Visit}
	s.note(b.Note)
}

func (s *State) applyWorkspaceMoved(b session.WorkspaceMoved) {
	s.note("The workspace has been renamed from " + s.Settings.Dir + " to " + b.Dir + ".")
	s.relocate(b.Dir)
	s.Agent = Agent{} // an agent files its sessions by folder
}

// relocate gives the workspace another path, and keeps what the model has seen of its files.
func (s *State) relocate(dir string) {
	if dir == s.Settings.Dir {
		return
	}
	seen := make(map[string]string, len(s.Seen))
	for path, fingerprint := range s.Seen {
		if rest, inside := strings.CutPrefix(path, s.Settings.Dir+"/"); inside {
			seen[dir+"/"+rest] = fingerprint
		}
	}
	s.Seen, s.Settings.Dir = seen, dir
}
