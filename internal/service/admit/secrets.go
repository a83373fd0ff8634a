package admit

import (
	"cmp"
	"context"
	"maps"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/wire"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/session"
)

// Create makes a session with no turn yet, and gives its ID.
func (c *Service) Create(ctx context.Context, body wire.Create) (string, error) {
	id := cmp.Or(body.ID, service.NewID())
	asked, secrets, err := c.admit(ctx, id, body.Settings, body.Secrets)
	if err != nil {
		return id, err
	}
	if err := c.owner.Create(ctx, id, asked); err != nil {
		return id, err
	}
	return id, c.keep(ctx, id, secrets)
}

// Supply keeps secrets that are sent again, and carries their session on.
func (c *Service) Supply(ctx context.Context, id string, body wire.Secrets) error {
	secrets, err := c.conceal(ctx, id, body.Kit, body.Secrets)
	if err == nil {
		err = c.keep(ctx, id, secrets)
	}
	if err == nil {
		c.Follow(ctx, service.Receipt{Session: id})
	}
	return err
}

// MissingSecrets lists what must be sent again before a turn with some settings can run.
func (c *Service) MissingSecrets(ctx context.Context, id string, s session.Settings) ([]string, error) {
	kept, err := c.withKept(ctx, id, nil)
	return service.Private{Secrets: kept}.Missing(s), err
}

// admit gives what a request asks for once that is admitted, and the secrets that came with it.
func (c *Service) admit(ctx context.Context, id string, asked wire.Settings, secrets map[string]string) (settings.Layer, map[string]string, error) {
	secrets, err := c.conceal(ctx, id, asked.Kit, secrets)
	if err != nil {
		return settings.Layer{}, nil, err
	}
	admitted, err := c.Admit(ctx, id, service.ServedAPI, asked.Asked, asked.Kit)
	return admitted, secrets, err
}

// conceal takes the secrets out of a kit, which may name those that are held already, and adds them to the rest.
func (c *Service) conceal(ctx context.Context, id string, k *kit.Kit, secrets map[string]string) (map[string]string, error) {
	if k == nil {
		return secrets, nil
	}
	all, err := c.withKept(ctx, id, secrets)
	k.Conceal(all)
	return all, err
}

// withKept gives a copy of the secrets that are kept for a session, with some more added.
func (c *Service) withKept(ctx context.Context, id string, secrets map[string]string) (map[string]string, error) {
	kept, err := c.owner.Registry.Vault.Secrets(ctx, id)
	all := map[string]string{}
	maps.Copy(all, kept)
	maps.Copy(all, secrets)
	return all, err
}

// keep adds secrets to those that are kept for a session.
func (c *Service) keep(ctx context.Context, id string, secrets map[string]string) error {
	if len(secrets) == 0 {
		return nil
	}
	all, err := c.withKept(ctx, id, secrets)
	if err != nil {
		return err
	}
	return c.owner.Registry.Vault.Keep(ctx, id, all)
}
