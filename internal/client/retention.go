package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/session"
)

// Delete removes a session that has no owner, and all that only it needed. It
// does not replay the log, so it works on a damaged one.
func (c *Client) Delete(ctx context.Context, id string) error {
	root, err := c.root(ctx, id)
	if err == nil && root != id { // its parent would start it again
		err = fmt.Errorf("%w session: %s is a subagent, and is deleted with %s", session.ErrInvalid, id, root)
	}
	if err != nil {
		return err
	}
	return c.deleteIf(ctx, id, always)
}

func always(store.Summary) bool { return true }

func (c *Client) deleteIf(ctx context.Context, id string, due func(store.Summary) bool) error {
	release, err := turn.Lock(ctx, c.store, id)
	if err != nil {
		return err
	}
	defer release()
	found, err := c.store.Sessions(ctx, store.Filter{ID: id})
	switch {
	case err != nil:
		return err
	case len(found) == 0:
		return notFound(id)
	case !due(found[0]):
		return nil
	}
	c.reapLocked(ctx, id)
	tasks, err := c.store.Sessions(ctx, store.Filter{TasksOf: id})
	for _, task := range tasks {
		if err == nil {
			err = c.deleteIf(ctx, task.ID, always)
		}
	}
	if err != nil {
		return err
	}
	if err = c.erase(ctx, id); err != nil && !errors.Is(err, store.ErrNotErased) {
		return err
	}
	if c.vault.Delete(id); found[0].Task {
		return err
	}
	return errors.Join(err, c.leaveFolder(ctx, found[0].Dir))
}

// erase removes a session from the store and then, if it is gone from there, its saved bytes.
func (c *Client) erase(ctx context.Context, id string) error {
	err := c.store.Delete(ctx, id)
	if err != nil && !errors.Is(err, store.ErrNotErased) {
		return err
	}
	return errors.Join(err, c.saved().Session(id).Remove(), c.removeAgentState(id))
}

// leaveFolder removes what was kept of a deleted session's workspace. The scans hold its files as they
// once were, so they go unless a turn may need them; and a workspace of belay's own goes with its last session.
func (c *Client) leaveFolder(ctx context.Context, dir string) error {
	const recent = 100
	others, err := c.store.Sessions(ctx, store.Filter{Dir: dir, Limit: recent})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(others, func(s store.Summary) bool { return s.Status == store.Running }) {
		c.scansFolder(dir).RemoveIfIdle()
	}
	if len(others) == 0 && filepath.Dir(dir) == c.ownWorkspaces() {
		return removeAll(dir)
	}
	return nil
}

// removeAll also removes folders that were made read-only, as Go's module cache does.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = os.Chmod(path, 0o700) // the second removal reports what is left
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// prune deletes sessions that have been at rest for longer than the retention
// setting. It follows a turn, which has kept nobody waiting for it.
func (c *Client) prune(ctx context.Context, retention time.Duration, current string) (more bool) {
	const most = 100 // at a time
	if retention == 0 {
		return false
	}
	old, err := c.store.Sessions(ctx, store.Filter{Before: time.Now().Add(-retention), Limit: most})
	for _, s := range old {
		if s.ID != current && (err == nil || errors.Is(err, session.ErrBusy) || errors.Is(err, session.ErrNotFound)) {
			err = c.deleteIf(ctx, s.ID, func(now store.Summary) bool { return now.Updated.Equal(s.Updated) })
		}
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, session.ErrBusy) && !errors.Is(err, session.ErrNotFound) {
		c.opts.Warn(fmt.Sprint("old sessions could not be deleted: ", err))
	}
	return err == nil && len(old) == most
}
