package client

import (
	"context"
	"io"
	"strings"

	"github.com/belay/belay/internal/workspace/bundle"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/undo"
	"github.com/belay/belay/session"
)

// Export says what goes into a bundle beside the usual.
type Export = bundle.Choice

// Export writes a session's log, its commits and its workspace's changes as one file. It
// returns the changed paths that it left out.
func (c *Client) Export(ctx context.Context, w io.Writer, id string, choice Export) (leftOut []string, err error) {
	err = c.hold(ctx, id, func(h *undo.Held) error {
		if _, err := c.filesAt(h.Dir()); err != nil {
			return err
		} else if h.State.Workspace.Undoing != nil {
			return session.ErrHalfUndone
		} else if len(h.Skipped) > 0 {
			leftOut = append(leftOut, "all that changed while there were no checkpoints")
		}
		source := bundle.Source{History: h.History, Objects: h.Objects, Rules: h.Rules, Repo: c.repo(h.Dir())}
		for e, err := range c.Log(ctx, id) {
			if err != nil {
				return err
			}
			source.Events = append(source.Events, e)
		}
		b, changes, err := bundle.Plan(ctx, source, choice)
		if err != nil {
			return err
		}
		for _, name := range undo.Outermost(changes) {
			leftOut = append(leftOut, checkpoint.Show(name))
		}
		if refs := b.MovedSince(); len(refs) > 0 && len(h.Skipped) == 0 {
			c.opts.Warn("the bundle has these as they are now, with any commits made since the agent left them: " + strings.Join(refs, ", "))
		}
		return b.Write(ctx, w, h.Objects, source.Repo)
	})
	return leftOut, err
}
