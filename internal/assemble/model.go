package assemble

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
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
	"github.com/belay/belay/internal/provider/window"
	"github.com/belay/belay/internal/sandbox"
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

// route is the way from a session to one of its models.
type route struct {
	provider.Config
	vendor config.Vendor
	access config.Access
	entry  catalog.Entry

	ownKey bool // The key is that of whoever runs belay, and not a request's.
}

// route decides where a model's requests go, and whose key and headers go with them.
func (ms *Models) route(cfg *config.Config, s session.Settings, e kit.Endpoint, name string) (r route, err error) {
	if r.vendor, err = cfg.Vendor(name); err != nil {
		return r, err
	}
	var baseURL string
	if name == s.Model || config.SameProvider(name, s.Model) && !config.LoadsFile(name) {
		baseURL = s.BaseURL
	}
	r.ownKey = !e.Foreign || baseURL == ""
	if r.ownKey {
		r.access, err = cfg.Access(r.vendor, name, baseURL)
	} else {
		r.access, err = r.vendor.ForeignAccess(name, baseURL)
	}
	if err != nil {
		return r, err
	}
	r.Config = provider.Config{
		Name: name, ID: strings.TrimPrefix(name, r.vendor.Name+"/"), BaseURL: r.access.BaseURL,
		Key: r.access.Key, Headers: r.access.Headers, FirstByte: cfg.FirstByteTimeout, Silence: cfg.SilenceTimeout,
	}
	if given := ms.home.Keys[r.vendor.Name]; given != "" && r.ownKey {
		r.Key, r.access.KeyCommand = given, config.KeyCommand{}
	}
	e.Bind(s.Model)
	if e.Provider == r.vendor.Name && !config.LoadsFile(name) {
		r.Key, r.Headers = cmp.Or(e.Key, r.Key), mergeHeaders(r.Headers, e.Headers)
		r.ownKey = r.ownKey && e.Key == ""
	}
	if r.ownKey {
		r.Headers = mergeHeaders(r.access.Account, r.Headers)
	}
	r.KeyHeaders, r.entry = r.access.KeyHeaders(r.Key, false), r.catalogEntry(cfg.Catalog)
	return r, nil
}

func mergeHeaders(under, over map[string]string) map[string]string {
	merged := map[string]string{}
	for _, headers := range []map[string]string{under, over} {
		for name, value := range headers {
			merged[http.CanonicalHeaderKey(name)] = value
		}
	}
	return merged
}

// catalogEntry gives the window and the prices of the route's model.
func (r route) catalogEntry(models catalog.Catalog) catalog.Entry {
	listed := r.Name
	if r.vendor.IsCloud() { // The person may have given it a name of their own.
		listed = r.vendor.API + "/" + r.ID
	}
	if r.access.Regional {
		return models.FindAs(r.Name, listed).InRegion()
	}
	return models.FindAs(r.Name, listed)
}

// llama gives a model named llama/ID.
func (ms *Models) llama(p provider.Config, s session.Settings) (backend, error) {
	if p.BaseURL != "" {
		return served(ms.llamas.Existing(ms.llamaOptions(p, s))), nil
	}
	if b, ok, err := ms.inProcess(p, s); ok {
		return b, err
	}
	files, err := ms.home.Archive.Open(s.Dir)
	if err != nil {
		return backend{}, err
	}
	m, err := ms.llamas.Spawn(ms.llamaOptions(p, s), llamacpp.Launch{
		Args: s.LlamaArgs, Files: files, Getenv: ms.home.Env.Get,
		Sandbox: func() (sandbox.Sandbox, error) { return ms.serverSandbox(s.Dir) },
	})
	if err != nil {
		return backend{}, fmt.Errorf("%w model: %w", session.ErrInvalid, err)
	}
	return served(m), nil
}

func served(m *llamacpp.Model) backend {
	return backend{Model: m, connect: m.Connect, release: m.Release}
}

func (ms *Models) llamaOptions(p provider.Config, s session.Settings) llamacpp.Options {
	k, _ := kit.Parse(s.Kit) // The kit has been checked.
	return llamacpp.Options{
		Lent:   k.Endpoint.Key != "" || len(k.Endpoint.Headers) > 0,
		Config: p, Slots: filepath.Join(ms.home.Paths.Home, "slots"), Warn: ms.home.Warn,
		Adapt: func(m model.Model, nativeTools bool) model.Model {
			if s.ToolCalls == "text" || s.ToolCalls == "" && !nativeTools {
				return texttool.Wrap(m)
			}
			return m
		},
	}
}

// serverSandbox confines nothing, and has none of our keys in its environment.
func (ms *Models) serverSandbox(dir string) (sandbox.Sandbox, error) {
	cfg, _, err := ms.home.Config(dir)
	if err != nil {
		return nil, err
	}
	return ms.home.personalSandbox(cfg, dir, nil)
}

// ollama gives a model whose window the server is asked for.
func (ms *Models) ollama(p provider.Config, s session.Settings) backend {
	const tight = 8192 // With less, the system prompt and the tools leave little room for work.
	b, ask := plain(openai.New(p), s), window.Ollama(p)
	b.connect = func(ctx context.Context, show func(model.Progress)) (int, error) {
		tokens := ask(ctx, show)
		if tokens > 0 && tokens < tight {
			ms.smallWindow.Do(func() {
				ms.home.Warn(fmt.Sprintf("Ollama loaded %s with a context of only %d tokens; start it with OLLAMA_CONTEXT_LENGTH=64000, or as much as fits", p.ID, tokens))
			})
		}
		return tokens, nil
	}
	return b
}

// unknownServer gives a model behind a Chat Completions server of unknown make. If that turns out to
// be one of the other local servers, and the model is in no catalogue, it too is asked for the window.
func (ms *Models) unknownServer(p provider.Config, s session.Settings, listed bool) backend {
	m := ms.llamas.Unknown(ms.llamaOptions(p, s))
	b := served(m)
	var ask window.Func
	b.connect = func(ctx context.Context, show func(model.Progress)) (int, error) {
		if tokens, err := m.Connect(ctx, show); listed || m.Refusal() == "" {
			return tokens, err
		}
		if ask == nil {
			ask = window.ByRefusal(p, m.Refusal())
		}
		return ask(ctx, show), nil
	}
	return b
}
