package bundle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/session"
)

// MovedSince names the refs that the bundle has elsewhere than the agent left them, as when the person has committed since.
func (b *Bundle) MovedSince() (names []string) {
	if !b.Git.moved() {
		return nil
	}
	var last session.TurnStarted
	var lastAt int64
	for _, e := range b.Events {
		if started, ok := e.Body.(session.TurnStarted); ok {
			last, lastAt = started, e.Seq
		}
	}
	left, inLastTurn := refState{}, map[string]bool{}
	for _, s := range b.Steps {
		for _, m := range s.Refs {
			left[m.Name], inLastTurn[m.Name] = m.After, s.Seq > lastAt
		}
	}
	checkedOut := head
	if branch, isSymbolic := strings.CutPrefix(b.Git.Moves[len(b.Git.Moves)-1].After, symbolic); isSymbolic {
		checkedOut = branch
	}
	if last.Folder != "" && !inLastTurn[head] && !inLastTurn[checkedOut] { // Older logs do not say where a turn began.
		delete(left, head)
		left[checkedOut] = last.Commit
	}
	for _, m := range slices.Backward(b.Git.Moves) {
		if was, known := left[m.Name]; known && was != m.After && m.After != "" {
			at := fmt.Sprintf("at %.12s", m.After)
			if branch, isSymbolic := strings.CutPrefix(m.After, symbolic); isSymbolic {
				at = "on " + branch
			}
			names = append(names, m.Name+" "+at)
		}
	}
	return names
}
