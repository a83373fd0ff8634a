package assemble

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/engine/native"
	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/anthropic"
	"github.com/belay/belay/internal/provider/gemini"
	"github.com/belay/belay/internal/provider/keycommand"
	"github.com/belay/belay/internal/provider/llamacpp"
	"github.com/belay/belay/internal/provider/openai"
	"github.com/belay/belay/internal/provider/texttool"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Models finds the way to each model, and holds the llama.cpp servers and printed keys that sessions share.
type Models struct {
	home        *Home
	llamas      llamacpp.Pool
	printedKeys keycommand.Cache
	smallWindow sync.Once // A small window is warned of once.
}

// NewModels starts nothing.
func NewModels(h *Home) *Models { return &Models{home: h} }

// Close stops the llama.cpp servers that were started.
func (ms *Models) Close() { ms.llamas.Close() }

// choices gives a session's model and then its fallbacks, so that a fallback that could
// never work is found now and not during an outage. The caller calls release when the session rests.
func (ms *Models) choices(cfg *config.Config, s session.Settings, e kit.Endpoint) (choices []native.Choice, release func(), _ error) {
	var releases []func()
	for _, name := range append([]string{s.Model}, s.Fallback...) {
		if slices.ContainsFunc(choices, func(other native.Choice) bool { return other.Name == name }) {
			continue
		}
		b, entry, err := ms.backend(cfg, s, e, name)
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
		choices = append(choices, choice)
		if b.release != nil {
			releases = append(releases, b.release)
		}
	}
	return choices, func() {
		for _, release := range releases {
			release()
		}
	}, nil
}

// backend is a model as one session's owner uses it. Each of its functions may be nil.
type backend struct {
	model.Model
	connect  func(context.Context, func(model.Progress)) (window int, err error)
	release  func()
	learnKey func(context.Context)
}

func (ms *Models) backend(cfg *config.Config, s session.Settings, e kit.Endpoint, name string) (b backend, _ catalog.Entry, _ error) {
	if strings.HasPrefix(name, config.Custom+"/") {
		if ms.home.Model == nil {
			return b, catalog.Entry{}, fmt.Errorf("%w model: %s belongs to the program that made this session", session.ErrInvalid, name)
		}
		return plain(ms.home.Model, s), cfg.Catalog.Find(name), nil
	}
	r, err := ms.route(cfg, s, e, name)
	switch asks := ms.home.Key != nil || r.access.KeyCommand.Script != ""; {
	case err != nil:
		return b, catalog.Entry{}, err
	case asks && r.ownKey:
		m := &rekeyed{models: ms, cfg: cfg, route: r, settings: s}
		b = backend{Model: m, connect: m.connect, release: m.release, learnKey: m.learnKey}
	default:
		b, err = ms.adapt(r, s)
	}
	return b, r.entry, err
}

// adapt gives the model at the end of a route, in that route's wire format.
func (ms *Models) adapt(r route, s session.Settings) (backend, error) {
	if r.Key == "" && r.access.KeyAdvice != "" { // The request is sure to be turned away.
		return backend{}, fmt.Errorf("%w model: %s needs %s", session.ErrInvalid, r.Name, r.access.KeyAdvice)
	}
	p, adapter, own := r.Config, openai.New, openai.BaseURL
	switch r.access.Format {
	case "llama":
		return ms.llama(p, s)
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
		return ms.ollama(p, s), nil
	case openai.PrefersResponses(p):
		return plain(openai.NewResponses(p), s), nil
	}
	return ms.unknownServer(p, s, r.entry.ContextWindow > 0), nil
}

// plain is a model that says nothing of itself.
func plain(m model.Model, s session.Settings) backend {
	if s.ToolCalls == "text" {
		m = texttool.Wrap(m)
	}
	return backend{Model: m}
}
