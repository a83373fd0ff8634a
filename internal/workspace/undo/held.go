// Package undo takes back, puts back and shows what an agent changed, and reports
// what became of each path. Package checkpoint plans the changes to files; this
// one keeps them in step with the log, so that a crash can be recovered from.
package undo

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// Held is a session that is owned in order to work on its files, with no turn running.
type Held struct {
	*checkpoint.History
	*checkpoint.Workspace // nil until look

	store   store.Store
	id      string
	owner   *turn.Owner
	open    func(dir string) (*checkpoint.Workspace, error)
	partial bool // look could see only some paths
	dry     bool // commands are decided and not recorded
}

// Hold takes a session's history up to its last event. It calls open only if files are wanted.
func Hold(s store.Store, id string, owner *turn.Owner, h *checkpoint.History, open func(dir string) (*checkpoint.Workspace, error)) *Held {
	return &Held{History: h, store: s, id: id, owner: owner, open: open}
}

// Close saves what was learned of the files. The owner is the caller's to release.
func (h *Held) Close() {
	if h.Workspace != nil {
		h.SaveCache()
	}
}

// do records a command, and keeps the history in step.
func (h *Held) do(ctx context.Context, cmd session.Command) error {
	if !h.dry {
		if err := h.owner.Do(ctx, cmd); err != nil {
			return err
		}
		return h.catchUp(ctx)
	}
	bodies, err := h.State.Decide(cmd, time.Now())
	for _, b := range bodies {
		if err == nil {
			err = h.Add(session.Event{Seq: h.State.Seq + 1, Body: b})
		}
	}
	return err
}

func (h *Held) catchUp(ctx context.Context) error {
	for e, err := range store.Events(ctx, h.store, h.id, h.State.Seq) {
		if err == nil {
			err = h.Add(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// look scans the workspace, taking in the paths of some changes even if they are ignored by now.
func (h *Held) look(ctx context.Context, changes []checkpoint.Change) (_ checkpoint.Hash, err error) {
	if h.Workspace, err = h.open(h.State.Settings.Dir); err != nil {
		return checkpoint.Hash{}, err
	}
	h.Need(changes)
	tree, err := h.Scan(ctx, "")
	if last, parseErr := checkpoint.ParseHash(h.State.Workspace.Tree); errors.Is(err, checkpoint.ErrUncovered) && len(changes) > 0 && parseErr == nil {
		h.partial = true
		return h.Refresh(ctx, last, changes)
	}
	return tree, err
}

// Take is look, and records the checkpoint.
func (h *Held) Take(ctx context.Context, label string, changes []checkpoint.Change) (checkpoint.Hash, error) {
	tree, err := h.look(ctx, changes)
	if err != nil {
		return tree, err
	}
	b := session.CheckpointTaken{Tree: tree.String(), By: session.ByPerson, Label: label, Unsettled: h.partial}
	cutShort := func(c session.Call) bool { return c.Started.Writes() && c.Finished == nil }
	if h.State.Workspace.Unsettled > 0 || slices.ContainsFunc(h.State.Turn.Calls, cutShort) {
		b.By = session.Uncertain
	}
	return tree, h.do(ctx, b)
}
