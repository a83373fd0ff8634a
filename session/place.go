package session

import (
	"strings"
	"time"

	"github.com/belay/belay/internal/books"
)

// WorkspacePlaced says which machine of a cluster has the session's files from here on.
type WorkspacePlaced struct {
	Home string `json:"home"` // names the machine's disk
	Dir  string `json:"dir"`

	// Visit is set if the files are wanted there for an undo or the like, and not for a turn.
	Visit bool `json:"visit,omitempty"`

	From      string   `json:"from,omitempty"`      // the home where turns last ran, if it is another
	Missing   []string `json:"missing,omitempty"`   // paths that checkpoints leave out, and so were not carried
	Conflicts []string `json:"conflicts,omitempty"` // paths that were left as they are there
	Note      string   `json:"note,omitempty"`      // for the model
}

// Type returns "workspace.placed".
func (WorkspacePlaced) Type() string { return "workspace.placed" }

func (b WorkspacePlaced) decide(*State, time.Time) ([]Body, error) { return []Body{b}, nil }

func (b WorkspacePlaced) apply(s *State) {
	s.relocate(b.Dir)
	if b.From != "" {
		s.books().Agent = books.Agent{} // which is in files there
	}
	s.books().Place = books.Place{Home: b.Home, Visit: b.Visit}
	s.note(b.Note)
}

// WorkspaceMoved says that the session's folder has been renamed.
type WorkspaceMoved struct {
	Dir string `json:"dir"`
}

// Type returns "workspace.moved".
func (WorkspaceMoved) Type() string { return "workspace.moved" }

func (b WorkspaceMoved) decide(*State, time.Time) ([]Body, error) { return []Body{b}, nil }

func (b WorkspaceMoved) apply(s *State) {
	s.note("The workspace has been renamed from " + s.Settings.Dir + " to " + b.Dir + ".")
	s.relocate(b.Dir)
	s.books().Agent = books.Agent{} // an agent files its sessions by folder
}

// relocate gives the workspace another path, and keeps what the model has seen of its files.
func (s *State) relocate(dir string) {
	if dir == s.Settings.Dir {
		return
	}
	seen := make(map[string]string, len(s.books().Seen))
	for path, fingerprint := range s.books().Seen {
		if rest, inside := strings.CutPrefix(path, s.Settings.Dir+"/"); inside {
			seen[dir+"/"+rest] = fingerprint
		}
	}
	s.books().Seen, s.Settings.Dir = seen, dir
}
