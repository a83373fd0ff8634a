package bundle

import (
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// Replay gives the history of an untrusted log, and refuses a log that makes no sense.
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
		}
		if h.State.Turn.Number != len(h.Turns) {
			return nil, fmt.Errorf("event %d of its log has the wrong turn", e.Seq)
		}
	}
	if h.State.Settings.Dir == "" || h.State.Workspace.Undoing != nil {
		return nil, errors.New("its log is not that of a whole session")
	}
	return h, nil
}

// Adoption holds what this machine substitutes for the parts of a log that could be used against it.
type Adoption struct {
	Settings session.Configured             // They replace all of the log's settings, since a fork could go back to any.
	Changes  map[int64]session.FilesChanged // The key is the seq of an event that changed files. Key 0 has an empty change.
}

// Rewrite gives the bodies of a log as they may be stored here.
// It renames every approval, since an ID from outside could answer another session's.
func (a Adoption) Rewrite(events []session.Event) (bodies []session.Body) {
	ids := map[string]string{}
	id := func(old string) string {
		if known := ids[old]; known != "" {
			return known
		}
		return store.NewApprovalID()
	}
	for _, e := range events {
		body := a.rewriteFiles(e)
		switch b := body.(type) {
		case session.Configured:
			body = a.Settings
		case session.Imported:
			body = session.Imported{Settings: a.Settings.Settings, Asked: a.Settings.Asked, Note: b.Note}
		case session.Forked:
			b.Dir = a.Settings.Dir
			body = b
		case session.ApprovalRequested:
			ids[b.Approval] = store.NewApprovalID()
			b.Approval, b.Grants = ids[b.Approval], nil
			body = b
		case session.ApprovalResolved:
			b.Approval = id(b.Approval)
			body = b
		case session.CallStarted:
			// A subagent's log stays behind, and its ID could name any session here.
			b.Approval, b.ReadOnly, b.Child = ids[b.Approval], b.ReadOnly && b.Child == "", ""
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

// rewriteFiles removes from an event all that names something on the other machine: a tree, list, journal or folder.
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

// withdrawals cancels every request that has no answer, since its preview came from another machine and is not trusted.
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
