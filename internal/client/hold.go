package client

import (
	"context"
	"errors"
	"math"

	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/journal"
	"github.com/belay/belay/internal/workspace/undo"
	"github.com/belay/belay/session"
)

// history replays a session up to a seq.
func (c *Client) history(ctx context.Context, id string, upTo int64) (*checkpoint.History, error) {
	return checkpoint.Replay(c.Log(ctx, id), upTo)
}

// hold owns a session in order to work on its files, with no turn running.
func (c *Client) hold(ctx context.Context, id string, work func(*undo.Held) error) error {
	owner, err := turn.Own(ctx, c.store, c.redactor, id)
	if err != nil {
		return err
	}
	defer func() { _, _ = owner.Release(ctx) }() // with no turn running, nobody counts on us
	if s := owner.State(); s.Seq == 0 {
		return notFound(id)
	} else if s.Settings.Parent != "" {
		return subagentError(id, s)
	}
	c.reap(ctx, id, owner.Log)
	if err := c.follow(ctx, owner, ""); err != nil {
		return err
	}
	if err := c.bring(ctx, id, owner, true); err != nil {
		return err
	}
	// With no folder there is nothing to recover, and only the conversation can be undone.
	recorder, missing := c.recorder(id, owner.State().Settings.Dir)
	if missing == nil {
		defer recorder.Close(ctx, func() error { return nil }) // no turn has started, so it records nothing
		if err := recorder.Recover(ctx, owner.Recording(ctx)); err != nil {
			return err
		}
	}
	history, err := c.history(ctx, id, owner.State().Seq)
	if err != nil {
		return err
	}
	h := undo.Hold(c.store, id, owner, c.pastOf(ctx, id, history))
	if err = work(h); errors.Is(err, undo.ErrParked) {
		return &ParkedError{Session: id, Approvals: h.State.Pending()}
	} else if err != nil || missing != nil || len(history.Steps) == 0 || owner.State().Workspace.Undoing != nil {
		return err
	}
	if cfg, _, err := c.config(h.Dir()); err == nil {
		c.trim(cfg, h.Objects.Folder)
	}
	return recorder.Rescan(ctx, owner.Recording(ctx))
}

// past gives what a session has changed, which may be running. If its last owner died, that is first put in its log.
func (c *Client) past(ctx context.Context, id string) (undo.Past, error) {
	h, err := c.history(ctx, id, math.MaxInt64)
	if err != nil {
		return undo.Past{}, err
	}
	w := h.State.Workspace
	_, renamed := c.renamed(h.State, "")
	unscanned := c.node == nil && w.Tree != "" && w.Unsettled > 0
	if renamed || unscanned || journal.Pending(c.saved().Session(id).Journals()) {
		owned, err := c.store.Owned(ctx, id)
		if err == nil && !owned {
			err = c.hold(ctx, id, func(held *undo.Held) error { h = held.History; return nil })
		}
		if err != nil && !errors.Is(err, session.ErrBusy) {
			return undo.Past{}, err
		}
	}
	return c.pastOf(ctx, id, h), nil
}

// pastOf takes git's rules from the last whole tree, on a machine that does not have the workspace.
func (c *Client) pastOf(ctx context.Context, id string, h *checkpoint.History) undo.Past {
	p := undo.Past{History: h, Objects: c.objects(id)}
	elsewhere := c.node != nil && h.State.Place.Home != c.node.home
	if files, err := c.filesAt(p.Dir()); err == nil && !elsewhere {
		p.Rules = c.rules(files)
	} else {
		tree, _ := checkpoint.ParseHash(h.State.Workspace.Tree) // with none, there are no rules
		p.Rules = c.rules(p.Objects.FilesOf(ctx, tree, p.Dir()))
	}
	return p
}
