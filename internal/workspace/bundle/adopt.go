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
func Replay(events []session.Event) (_ *checkpoint.History, err error) {
	h := &checkpoint.History{}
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
			return nil, fmt.Errorf("its log: %w", err)
		} else if h.State.Turn.Number != len(h.Turns) {
			return nil, fmt.Errorf("event %d of its log has the wrong turn", e.Seq)
		}
	}
	if h.State.Settings.Dir == "" || h.State.Workspace.Undoing != nil {
		return nil, errors.New("its log is not that of a whole session")
	}
	return h, nil
}

// Adoption is what this machine puts in place of all that a log could use against it.
type Adoption struct {
	Settings session.Settings               // for all of the log's, since a fork could go back to any
	Changes  map[int64]session.FilesChanged // for each event that changed files, by its seq; and under 0, for none
	NewID    func() string                  // for an approval: an ID from outside could answer another session's
}

// Rewrite gives the bodies of a log as they may be stored here.
func (a Adoption) Rewrite(events []session.Event) (bodies []session.Body) {
	ids := map[string]string{}
	id := func(old string) string { return cmp.Or(ids[old], a.NewID()) }
	for _, e := range events {
		body := a.rewriteFiles(e)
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

// rewriteFiles has an event name nothing that stayed on the other machine: no tree, list, journal or folder.
func (a Adoption) rewriteFiles(e session.Event) session.Body {
	changed, hasChanges := a.Changes[e.Seq]
	switch b := e.Body.(type) {
	case session.FilesChanged:
		if !hasChanges {
			return a.Changes[0]
		}
		return changed
	case session.CheckpointTaken:
		if hasChanges && b.Label == "" {
			return changed
		}
		return session.CheckpointTaken{By: session.ByPerson, Label: b.Label}
	case session.UndoStarted:
		b.Changes, b.From, b.To = changed.Changes, "", ""
		return b
	case session.UndoFinished:
		b.Tree = ""
		return b
	case session.WorkspaceScanned:
		return session.WorkspaceScanned{}
	case session.WorkspaceMoved:
		return session.WorkspaceMoved{Dir: a.Settings.Dir}
	case session.WorkspacePlaced:
		b.Dir = a.Settings.Dir
		return b
	}
	return e.Body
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
