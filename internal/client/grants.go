package client

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/belay/belay/internal/guard/policy/grants"
	"github.com/belay/belay/session"
)

// ProjectGrant is a grant that holds in every session of a workspace.
type ProjectGrant = grants.Grant

// project gives nil for a session that a server's callers drive. They neither write
// the operator's files, nor gain by what the operator once approved at a terminal.
func (c *Client) project(s session.Settings) *grants.Project {
	if s.Served != "" || c.opts.Host != nil {
		return nil
	}
	return grants.In(c.paths.Home).Project(s.Dir)
}

// ProjectGrants lists the grants that are kept for a workspace, oldest first.
// It gives those that it could read even with an error.
func (c *Client) ProjectGrants(dir string) ([]ProjectGrant, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("%w workspace: %w", session.ErrInvalid, err)
	}
	return grants.In(c.paths.Home).Project(dir).List()
}

// AllProjectGrants is [Client.ProjectGrants] for every workspace.
func (c *Client) AllProjectGrants() ([]ProjectGrant, error) { return grants.In(c.paths.Home).List() }

// InheritedGrants lists the grants of a session's project that hold in it.
func (c *Client) InheritedGrants(ctx context.Context, id string) ([]ProjectGrant, error) {
	log, err := c.load(ctx, id)
	if err != nil {
		return nil, err
	}
	return c.project(log.State().Settings).List()
}

// Revoke takes back a grant, by the ID of the approval that gave it. A server takes back only a session's.
func (c *Client) Revoke(ctx context.Context, approval, by string) error {
	if c.opts.Host == nil {
		if found, err := grants.In(c.paths.Home).Revoke(approval); found || err != nil {
			return err
		}
	}
	events, err := c.store.Approval(ctx, approval)
	if err == nil {
		_, err = c.command(ctx, events[0].Session, session.GrantRevoked{Approval: approval, By: by})
	}
	return err
}
