package client

import (
	"context"
	"io"
	"slices"

	"github.com/belay/belay/internal/workspace/bundle"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/undo"
	"github.com/belay/belay/session"
)

// Export writes a session's log and its workspace's changes as one file. It
// returns the changed paths that it left out.
func (c *Client) Export(ctx context.Context, w io.Writer, id string, credentials bool) (leftOut []string, err error) {
	err = c.hold(ctx, id, func(h *undo.Held) error {
		if _, err := h.Take(ctx, "", nil); err != nil {
			return err
		}
		if len(h.Skipped) > 0 && h.Skipped[0].Seq < h.Steps[0].Seq {
			leftOut = append(leftOut, "all that changed while there were no checkpoints")
		}
		var events []session.Event
		for e, err := range c.Log(ctx, id) {
			if err != nil {
				return err
			}
			events = append(events, e)
		}
		b, changes, err := bundle.Plan(ctx, h.Objects, events, bundle.Choice{From: h.Steps[0].Seq, Shared: h.Shared(ctx), Credentials: credentials})
		if err != nil {
			return err
		}
		for _, change := range changes {
			leftOut = append(leftOut, checkpoint.Show(change.Name()))
		}
		return b.Write(ctx, w, h.Objects)
	})
	slices.Sort(leftOut)
	return slices.Compact(leftOut), err
}
