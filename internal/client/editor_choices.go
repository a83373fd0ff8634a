package client

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/session"
)

// Choices is how a session's next turn would run, and what else a person could pick.
type Choices struct {
	session.Settings
	Window   int      // of the model; 0 if it is not known
	Models   []string // its own among them
	Servers  []string // the MCP servers of the config
	Warnings []string
}

// Choices settles a turn's settings, and refuses those with which none could begin. It stores nothing.
func (c *Client) Choices(sofar, flags session.Settings) (Choices, error) {
	if err := Check(flags); err != nil {
		return Choices{}, err
	}
	cfg, s, err := c.choose(sofar, flags)
	if err != nil {
		return Choices{}, err
	}
	ch := Choices{Settings: s, Warnings: cfg.Warnings}
	for _, server := range cfg.Servers {
		if server.Off == "" {
			ch.Servers = append(ch.Servers, server.Name)
		}
	}
	if s.Agent != "" { // it has its own models and keys
		return ch, nil
	}
	ch.Models = c.reachable(cfg, s)
	models, _, err := c.models(cfg, s, outfit{})
	if err == nil {
		ch.Window = models[0].Window
	}
	return ch, err
}

// reachable lists the models that the person has named, and the catalogue's of each vendor whose key is here.
func (c *Client) reachable(cfg *config.Config, s session.Settings) []string {
	models := append([]string{s.Model}, s.Fallback...)
	keyed := cfg.Keyed()
	for _, e := range cfg.Catalog.All() {
		provider, _, _ := strings.Cut(e.Model, "/")
		otherServer := s.BaseURL != "" && strings.HasPrefix(provider, "openai") && strings.HasPrefix(s.Model, "openai")
		if hasKey, known := keyed[provider]; known && cfg.Catalog.Own(e.Model).Model != "" || hasKey && !otherServer {
			models = append(models, e.Model)
		}
	}
	slices.Sort(models)
	return slices.Compact(models)
}
