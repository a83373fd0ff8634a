// Package undo takes back, puts back and shows what an agent changed, and reports what became of each path.
// It keeps the changes to files in step with the log, so that a crash can be recovered from.
// It may change files only by a plan from package checkpoint, and does not claim or release a session.
package undo

import (
	"context"
	"math"
	"time"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// Past is what is needed to tell what a session has changed.
type Past struct {
	*checkpoint.History
	Objects *checkpoint.Objects
	Rules   *checkpoint.Rules
}

// Dir is the workspace.
func (p Past) Dir() string { return p.State.Settings.Dir }

// Owner writes to a session's log.
type Owner interface {
	Do(context.Context, state.Command) error

	// Abandon ends a turn that has crashed.
	Abandon(context.Context) error
}

// Held is a session that is owned in order to work on its files, with no turn running.
type Held struct {
	Past

	store store.Store
	id    string
	owner Owner
	dry   bool // Commands are decided and not recorded.
}

// Hold takes a session's past up to its last event. The owner is the caller's to release.
func Hold(s store.Store, id string, owner Owner, p Past) *Held {
	return &Held{Past: p, store: s, id: id, owner: owner}
}

// Label names the place that the log has reached.
func (h *Held) Label(ctx context.Context, label string) error {
	return h.do(ctx, session.CheckpointTaken{By: session.ByPerson, Label: label})
}

// do records a command, and keeps the history in step.
func (h *Held) do(ctx context.Context, cmd state.Command) error {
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
	return h.AddUpTo(store.Events(ctx, h.store, h.id, h.State.Seq), math.MaxInt64)
}
