package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// Replay folds the log, which may say anything at all.
func Replay(events []session.Event) (state session.State, err error) {
	var h checkpoint.History
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("event %d of its log cannot follow those before it", h.State.Seq)
		}
	}()
	for i, e := range events {
		if _, configured := e.Body.(session.Configured); i == 0 && !configured {
			break
		}
		if err := h.Add(e); err != nil {
			return state, fmt.Errorf("its log: %w", err)
		} else if h.State.Turn.Number != len(h.Turns) {
			return state, fmt.Errorf("event %d of its log has the wrong turn", e.Seq)
		}
	}
	if h.State.Settings.Dir == "" || h.State.Workspace.Undoing != nil {
		return state, errors.New("its log is not that of a whole session")
	}
	return h.State, nil
}

// Adoption is what this machine puts in place of all that a log could use against it.
type Adoption struct {
	Settings session.Settings  // for all of the log's, since a fork could go back to any
	Trees    map[string]string // from [Bundle.Rebuild]
	NewID    func() string     // for an approval: an ID from outside could answer another session's
}

// Rewrite gives the bodies of a log as they may be stored here.
func (a Adoption) Rewrite(events []session.Event) (bodies []session.Body) {
	ids := map[string]string{}
	id := func(old string) string { return cmp.Or(ids[old], a.NewID()) }
	for _, e := range events {
		body := Trees(e.Body, func(tree *string) { *tree = cmp.Or(a.Trees[*tree], a.Trees[""]) })
		switch b := body.(type) {
		case session.Configured:
			body = session.Configured{Settings: a.Settings}
		case session.Imported:
			body = session.Imported{Settings: a.Settings, Note: b.Note}
		case session.Forked:
			b.Dir = a.Settings.Dir
			body = b
		case session.ApprovalRequested:
			ids[b.Approval] = a.NewID()
			b.Approval, b.Grants = id(b.Approval), nil
			body = b
		case session.ApprovalResolved:
			b.Approval = id(b.Approval)
			body = b
		case session.CallStarted:
			// A subagent's log stays behind, and its ID could name any session here.
			b.Approval, b.ReadOnly, b.Child = ids[b.Approval], !b.Writes(), ""
			body = b
		case session.TurnParked:
			b.Approvals = slices.Clone(b.Approvals)
			for i, old := range b.Approvals {
				b.Approvals[i] = id(old)
			}
			body = b
		}
		bodies = append(bodies, body)
	}
	return append(bodies, withdrawals(bodies)...)
}

// withdrawals cancels every request that has no answer, since its preview is another machine's word.
func withdrawals(bodies []session.Body) (cancelled []session.Body) {
	answered := map[string]bool{}
	for _, body := range slices.Backward(bodies) {
		switch b := body.(type) {
		case session.ApprovalResolved:
			answered[b.Approval] = true
		case session.ApprovalRequested:
			if !answered[b.Approval] {
				cancelled = append(cancelled, session.ApprovalResolved{Approval: b.Approval, Call: b.Call, Decision: session.Cancel, By: "import"})
			}
		}
	}
	return cancelled
}
