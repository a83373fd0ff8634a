package client

import (
	"cmp"
	"context"
	"strings"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/session"
)

// examineModel says where a session's requests would go and which key they would carry. It runs a key command, and calls no model.
func (c *Client) examineModel(ctx context.Context, cfg *config.Config, s session.Settings) (string, error) {
	if s.Model == "" {
		return "", config.ErrNoModel
	}
	if _, _, err := c.models(cfg, s, outfit{}); err != nil || strings.HasPrefix(s.Model, config.Custom+"/") {
		return "", err
	}
	r, err := c.route(cfg, s, kit.Endpoint{}, s.Model)
	if err != nil {
		return "", err
	}
	source := r.access.KeyVariable
	if r.access.KeyCommand.Script != "" {
		source = "key_command"
		_, err = c.printedKey(ctx, cfg, r.vendor, "")
	}
	place, _, _ := strings.Cut(r.BaseURL, "?") // A query may hold a key.
	return strings.TrimSpace(place + " (key: " + cmp.Or(source, "none") + ")"), err
}
