package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/engine/native"
	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/anthropic"
	"github.com/belay/belay/internal/provider/gemini"
	"github.com/belay/belay/internal/provider/openai"
	"github.com/belay/belay/internal/provider/texttool"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Models lists the catalogue, with the user's entries.
func (c *Client) Models() ([]catalog.Entry, error) {
	cfg, _, err := c.config(".")
	if err != nil {
		return nil, err
	}
	return cfg.Catalog.All(), nil
}

// RefreshModels downloads the catalogue's source, and says how many models it has.
func (c *Client) RefreshModels(ctx context.Context) (int, error) {
	n, err := catalog.Refresh(ctx, c.paths.Home, strings.TrimSpace(c.env.Get("BELAY_MODELS_URL")))
	if err != nil {
		return 0, fmt.Errorf("the table of models was not refreshed, and stays as it was: %w", err)
	}
	return n, nil
}

// models gives a session's model and then its fallbacks, so that one that could
// never work is found now and not during an outage. release is for when the
// session rests.
func (c *Client) models(cfg *config.Config, s session.Settings, o outfit) (choices []native.Choice, release func(), _ error) {
	var releases []func()
	for _, name := range append([]string{s.Model}, s.Fallback...) {
		if slices.ContainsFunc(choices, func(c native.Choice) bool { return c.Name == name }) {
			continue
		}
		b, entry, err := c.backend(cfg, s, o.Endpoint, name)
		if err != nil {
			return nil, nil, err
		}
		choice := native.Choice{Name: name, Model: b.Model, Window: entry.CheapWindow(), Price: entry.Price, Connect: b.connect, LearnKey: b.learnKey}
		if s.NoCompaction {
			choice.Window = entry.ContextWindow
		}
		// A person's figure wins over the server's, and over the start of a dearer tier.
		if name == s.Model && s.ContextWindow > 0 {
			choice.Window, choice.Connect = s.ContextWindow, nil
		} else if own := cfg.Catalog.Own(name); own.ContextWindow > 0 {
			choice.Window, choice.Connect = own.ContextWindow, nil
		}
		if choices = append(choices, choice); b.release != nil {
			releases = append(releases, b.release)
		}
	}
	return choices, func() {
		for _, release := range releases {
			release()
		}
	}, nil
}

// backend is a model as one session's owner uses it.
type backend struct {
	model.Model
	connect  func(context.Context, func(model.Progress)) (window int, err error) // may be nil
	release  func()                                                              // likewise
	learnKey func(context.Context)                                               // likewise
}

func (c *Client) backend(cfg *config.Config, s session.Settings, e kit.Endpoint, name string) (b backend, _ catalog.Entry, _ error) {
	if strings.HasPrefix(name, config.Custom+"/") {
		if c.opts.Model == nil {
			return b, catalog.Entry{}, fmt.Errorf("%w model: %s belongs to the program that made this session", session.ErrInvalid, name)
		}
		return plain(c.opts.Model, s), cfg.Catalog.Find(name), nil
	}
	r, err := c.route(cfg, s, e, name)
	switch asks := c.opts.Key != nil || r.access.KeyCommand.Script != ""; {
	case err != nil:
		return b, catalog.Entry{}, err
	case asks && r.ownKey:
		b = c.rekeyed(cfg, r, s)
	default:
		b, err = c.adapt(r, s)
	}
	return b, r.entry, err
}

// adapt gives the model at the end of a route, in that route's wire format.
func (c *Client) adapt(r route, s session.Settings) (backend, error) {
	if err := r.checkKey(); err != nil {
		return backend{}, err
	}
	p, adapter, own := r.Config, openai.New, openai.BaseURL
	switch r.access.Format {
	case "llama":
		return c.llama(p, s)
	case "openai-responses":
		adapter = openai.NewResponses
	case "anthropic":
		adapter, own = anthropic.New, anthropic.BaseURL
	case "gemini":
		adapter, own = gemini.New, gemini.BaseURL
	case config.BedrockClaude:
		adapter = anthropic.NewBedrock
	case config.VertexClaude:
		adapter = anthropic.NewVertex
	case config.VertexGemini:
		adapter = gemini.NewVertex
	}
	p.BaseURL = cmp.Or(p.BaseURL, own)
	provider.Warm(p.BaseURL)
	switch {
	case r.vendor.API != "openai", r.vendor.Name == "openrouter":
		return plain(adapter(p), s), nil
	case r.vendor.Name == "ollama":
		return c.ollama(p, s), nil
	case openai.PrefersResponses(p):
		return plain(openai.NewResponses(p), s), nil
	}
	return c.unknownServer(p, s, r.entry.ContextWindow > 0), nil
}

// plain is a model that says nothing of itself.
func plain(m model.Model, s session.Settings) backend {
	if s.ToolCalls == "text" {
		m = texttool.Wrap(m)
	}
	return backend{Model: m}
}
