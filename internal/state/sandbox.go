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
	s.Sandboxes = append(s.sandboxesWithout(b), b)
}

func (s *State) sandboxesWithout(b session.SandboxOpened) (rest []session.SandboxOpened) {
	for _, other := range s.Sandboxes {
		if other != b {
			rest = append(rest, other)
		}
	}
	return rest
}

func (s *State) decideSandboxClosed(b session.SandboxClosed, _ time.Time) ([]session.Body, error) {
	return onlyIf(slices.Contains(s.Sandboxes, session.SandboxOpened{Sandbox: b.Sandbox, ID: b.ID}), b), nil
}

func (s *State) applySandboxClosed(b session.SandboxClosed) {
	s.Sandboxes = s.sandboxesWithout(session.SandboxOpened{Sandbox: b.Sandbox, ID: b.ID})
	s.note(b.Note)
}

// decideSandboxDiverged shortens the lists of paths and fills in the note. It does nothing if there are no paths.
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
	b.Note = strings.Join(notes, " ")
	return onlyIf(len(notes) > 0, b), nil
}

func (s *State) applySandboxDiverged(b session.SandboxDiverged) { s.note(b.Note) }
