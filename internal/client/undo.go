package client

import (
	"context"
	"io"
	"math"

	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/undo"
)

type (
	// Undo says what to take back.
	Undo = undo.Options
	// Undone is what an undo or a redo did, or would do.
	Undone = undo.Undone
	// File is what became of one path.
	File = undo.File
)

// The actions of a [File] that front ends give advice on.
const (
	Conflict  = undo.Conflict
	Uncertain = undo.Uncertain
)

// ErrNothingToUndo refuses an undo or a redo that has no work.
var ErrNothingToUndo = undo.ErrNothing

// Undo takes back what the agent changed.
func (c *Client) Undo(ctx context.Context, id string, u Undo) (r Undone, err error) {
	err = c.hold(ctx, id, func(h *undo.Held) error {
		r, err = h.Undo(ctx, u)
		return err
	})
	return r, err
}

// Redo takes back the last undo.
func (c *Client) Redo(ctx context.Context, id string, dryRun bool) (r Undone, err error) {
	err = c.hold(ctx, id, func(h *undo.Held) error {
		r, err = h.Redo(ctx, dryRun)
		return err
	})
	return r, err
}

// Diff writes, as a patch for git apply, what the agent changed in a turn or, for
// turn 0, what it has changed in the session and is not undone. It returns what the patch leaves out, or mixes in.
func (c *Client) Diff(ctx context.Context, w io.Writer, id string, turn int, uncertain bool) (left []File, _ error) {
	h, err := c.history(ctx, id, math.MaxInt64)
	var prefix string // git apply counts from the repository's top, wherever it is run
	if err == nil {
		if w, err := c.workspaceAt(id, h.State.Settings.Dir); err == nil {
			prefix = w.Prefix()
		}
	}
	if err == nil && turn != 0 {
		h, err = h.Turn(turn)
	}
	if err != nil {
		return nil, err
	}
	return undo.Diff(ctx, w, h, checkpoint.NewObjects(c.store, id), prefix, uncertain)
}
