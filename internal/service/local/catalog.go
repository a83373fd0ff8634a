package local

import (
	"context"

	"github.com/belay/belay/internal/assemble"
	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// offerings implements [service.Catalog].
type offerings struct {
	owner *owner.Owner
	parts assemble.Assembler
}

func (c offerings) Models() ([]catalog.Entry, error) {
	cfg, _, err := c.parts.Home.Config(".")
	if err != nil {
		return nil, err
	}
	return cfg.Catalog.All(), nil
}

// Tools implements [service.Catalog]. If the session's kit brings MCP servers, the vault must have their secrets.
func (c offerings) Tools(ctx context.Context, id string) ([]model.Tool, error) {
	log, err := c.owner.Registry.Load(ctx, id)
	if err != nil {
		return nil, err
	}
	return c.ToolsWith(ctx, id, log.State().Settings)
}

// ToolsWith is [offerings.Tools] for a session that need not exist yet.
func (c offerings) ToolsWith(ctx context.Context, id string, s session.Settings) (_ []model.Tool, err error) {
	s.Dir = c.owner.Placement.StandIn(s.Dir)
	order := owner.Order{Session: id, Settings: s}
	if order.Private.Secrets, err = c.owner.Registry.Vault.Secrets(ctx, id); err != nil {
		return nil, err
	}
	if k, _ := kit.Parse(s.Kit); len(k.Servers) > 0 && order.Private.Lacks(s) != nil {
		return nil, order.Private.Lacks(s)
	}
	if order.Config, _, err = c.parts.Home.Config(s.Dir); err != nil {
		return nil, err
	}
	depth := 0
	for parent := s.Parent; parent != ""; depth++ {
		log, err := c.owner.Registry.Load(ctx, parent)
		if err != nil {
			return nil, err
		}
		parent = log.State().Settings.Parent
	}
	return c.parts.Tools(ctx, order, depth)
}
