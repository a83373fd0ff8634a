// Package machine has what a person can do only on the machine that they are at: examine it, set it up, try its MCP
// servers, and move its sessions to a cluster. It runs no turn, and no server offers it.
package machine

import (
	"context"

	"github.com/belay/belay/internal/assemble"
	"github.com/belay/belay/internal/guard/policy/grants"
	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/workspace/place"
)

// Machine gathers those services.
type Machine struct {
	Doctor   Doctor
	Setup    Setup
	Terminal Terminal
	Grants   Grants
	MCP      assemble.MCP
	Migrator Migrator
}

// Choices and Server are among the results of those services.
type (
	Choices = assemble.Choices
	Server  = assemble.Server
)

// ServerConnected is the state of an MCP server that works.
const ServerConnected = assemble.ServerConnected

// New starts nothing.
func New(parts assemble.Assembler, registry *owner.Registry) Machine {
	home := parts.Home
	return Machine{Doctor{parts, registry}, Setup{home, parts.Models}, Terminal{home}, Grants{home, registry}, assemble.MCP{Home: home}, Migrator{home, registry}}
}

// ProjectGrant is a grant that holds in every session of a workspace.
type ProjectGrant = grants.Grant

// Grants lists the grants that are kept for workspaces, oldest first. Beside an error, it gives those that it could read.
type Grants struct {
	home     *assemble.Home
	registry *owner.Registry
}

// All lists the grants of every workspace.
func (g Grants) All() ([]ProjectGrant, error) { return grants.In(g.home.Paths.Home).List() }

// In lists the grants of one workspace.
func (g Grants) In(dir string) ([]ProjectGrant, error) {
	dir, err := place.Real(dir)
	if err != nil {
		return nil, err
	}
	return grants.In(g.home.Paths.Home).Project(dir).List()
}

// Inherited lists the grants of a session's workspace that hold in the session.
func (g Grants) Inherited(ctx context.Context, id string) ([]ProjectGrant, error) {
	log, err := g.registry.Load(ctx, id)
	if err != nil {
		return nil, err
	}
	return g.home.Project(log.State().Settings).List()
}
