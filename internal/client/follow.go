package client

import (
	"context"
	"errors"
	"os"

	"github.com/belay/belay/internal/books"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/session"
)

// renamed gives the new path of a session's folder, if that has been renamed. Wanted is the folder that a caller has named, if any.
func (c *Client) renamed(s session.State, wanted string) (dir string, found bool) {
	old, identity := s.Settings.Dir, books.Of(&s).Folder
	if c.node != nil || s.Seq == 0 || identity != "" && workspace.Identity(old) == identity {
		return "", false
	}
	if wanted != "" {
		files, err := c.filesAt(wanted)
		if err != nil {
			return "", false
		}
		_, gone := os.Stat(old)
		same := identity != "" && workspace.Identity(files.Dir()) == identity
		// A log that does not say which folder it was has only the caller's word.
		return files.Dir(), same || identity == "" && errors.Is(gone, os.ErrNotExist)
	}
	if identity == "" {
		return "", false
	}
	cwd, _ := os.Getwd() // it is only a hint
	dir, found = workspace.FindRenamed(old, identity, realPaths([]string{cwd})...)
	return dir, found && (c.opts.Host == nil || c.Serves(*c.opts.Host, dir))
}

// follow has a session follow its folder, if that has been renamed.
func (c *Client) follow(ctx context.Context, owner *turn.Owner, wanted string) error {
	dir, found := c.renamed(owner.State(), wanted)
	if !found {
		return nil
	}
	return owner.Do(ctx, session.WorkspaceMoved{Dir: dir})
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
			if state := log.State(); books.Of(&state).Folder == workspace.Identity(dir) {
				return s.ID, nil
			}
		}
	}
	return "", err
}
