package state

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/session"
)

var sandboxRules = []rule{
	reported(always, (*State).applySandboxOpened),
	reported((*State).decideSandboxClosed, (*State).applySandboxClosed),
	reported((*State).decideSandboxDiverged, (*State).applySandboxDiverged),
}

func (s *State) applySandboxOpened(b session.SandboxOpened) {
	s.Sandboxes = append(s.sandboxesBut(b), b)
}

func (s *State) sandboxesBut(b session.SandboxOpened) []session.SandboxOpened {
	rest := slices.DeleteFunc(slices.Clone(s.Sandboxes), func(other session.SandboxOpened) bool { return other == b })
	if len(rest) == 0 {
		return nil
	}
	return rest
}

func (s *State) decideSandboxClosed(b session.SandboxClosed, _ time.Time) ([]session.Body, error) {
	if !slices.Contains(s.Sandboxes, session.SandboxOpened{Sandbox: b.Sandbox, ID: b.ID}) {
		return nil, nil
	}
	return []session.Body{b}, nil
}

func (s *State) applySandboxClosed(b session.SandboxClosed) {
	s.Sandboxes = s.sandboxesBut(session.SandboxOpened{Sandbox: b.Sandbox, ID: b.ID})
	s.note(b.Note)
}

func (s *State) decideSandboxDiverged(b session.SandboxDiverged, _ time.Time) ([]session.Body, error) {
	const most = 20
	var notes []string
	tell := func(paths []string, what string) []string {
		paths = slices.Sorted(slices.Values(paths))
		if len(paths) > most {
			what += fmt.Sprintf(" (%d, of which these are the first)", len(paths))
			paths = paths[:most]
		}
		if len(paths) > 0 {
			notes = append(notes, fmt.Sprintf("%s: %q.", what, paths))
		}
		return paths
	}
	b.Refused = tell(b.Refused, "Changes to these paths were taken back, because the user changed them meanwhile or they are protected")
	b.Large = tell(b.Large, "These files are too large to be copied to the user's machine, and will go with the sandbox")
	if b.Note = strings.Join(notes, " "); b.Note == "" {
		return nil, nil
	}
	return []session.Body{b}, nil
}

func (s *State) applySandboxDiverged(b session.SandboxDiverged) { s.note(b.Note) }
