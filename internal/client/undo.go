package client

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/workspace/undo"
	"github.com/belay/belay/session"
)

type (
	// Undo says what to take back.
	Undo = undo.Options
	// Diff says what a patch is to hold.
	Diff = undo.DiffOptions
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

// Diff writes what the agent changed, as a patch for git apply. It returns what the patch leaves out, or mixes in.
func (c *Client) Diff(ctx context.Context, w io.Writer, id string, opts Diff) (left []File, _ error) {
	past, err := c.past(ctx, id)
	if err != nil {
		return nil, err
	}
	return past.Diff(ctx, w, opts)
}

// Checkpoint names the present place in a session, for an undo to go back to.
func (c *Client) Checkpoint(ctx context.Context, id, label string) error {
	if _, err := strconv.Atoi(label); err == nil || strings.TrimSpace(label) == "" || len(label) > 200 || strings.ContainsFunc(label, unicode.IsControl) {
		return fmt.Errorf("%w label: it is a line of up to 200 bytes, and not a number", session.ErrInvalid)
	}
	return c.hold(ctx, id, func(h *undo.Held) error { return h.Label(ctx, label) })
}
