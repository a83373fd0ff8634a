package client

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/session"
)

// renamed gives the new path of a session's folder, if that has been renamed. Wanted is the folder that a caller has named, if any.
func (c *Client) renamed(s state.State, wanted string) (dir string, found bool) {
	old, identity := s.Settings.Dir, s.Folder
	if c.node != nil || s.Seq == 0 || identity != "" && workspace.Identity(old) == identity {
		return "", false
	}
	_, err := os.Stat(old)
	gone := errors.Is(err, os.ErrNotExist)
	if wanted != "" {
		files, err := c.filesAt(wanted)
		if err != nil {
			return "", false
		}
		same := identity != "" && workspace.Identity(files.Dir()) == identity
		// A move to another file system makes a new folder, so there is only the caller's word. An undo checks the contents anyway.
		return files.Dir(), same || gone
	}
	if identity == "" {
		return "", false
	}
	cwd, _ := os.Getwd() // it is only a hint
	dir, found = workspace.FindAbove(identity, realPaths([]string{cwd})...)
	if !found && workspace.Identity(old) == "" { // a folder that has taken the old one's place keeps the session
		dir, found = workspace.FindRenamed(old, identity)
	}
	return dir, found && (c.opts.Host == nil || c.Serves(*c.opts.Host, dir))
}

// follow has a session follow its folder, if that has been renamed.
func (c *Client) follow(ctx context.Context, owner *turn.Owner, wanted string) error {
	dir, found := c.renamed(owner.State(), wanted)
	if !found {
		return nil
	}
	old := owner.State().Settings.Dir
	if err := owner.Do(ctx, session.WorkspaceMoved{Dir: dir}); err != nil {
		return err
	}
	c.opts.Warn(fmt.Sprintf("the session's folder has moved from %s, so it now works in %s", old, dir))
	return nil
}

// latestRenamed finds the last session whose folder has been renamed to a real path, among the recent ones.
func (c *Client) latestRenamed(ctx context.Context, dir string) (id string, _ error) {
	const recent = 200
	list, err := c.store.Sessions(ctx, store.Filter{Limit: recent})
	for _, s := range list {
		if _, err := os.Stat(s.Dir); err == nil || s.Task {
			continue
		}
		if log, err := c.load(ctx, s.ID); err == nil {
			if current := log.State(); current.Folder == workspace.Identity(dir) {
				return s.ID, nil
			}
		}
	}
	return "", err
}
