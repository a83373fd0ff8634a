package assemble

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/prompt/schema"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/resolve"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// Config reads a workspace's config, and gives its real path.
func (h *Home) Config(dir string) (*config.Config, string, error) {
	box, err := local.New(local.Options{Dir: dir})
	if err != nil {
		return nil, "", fmt.Errorf("%w %w", session.ErrInvalid, err)
	}
	cfg, err := config.Load(h.Paths, h.Env, box.Dir())
	return cfg, box.Dir(), err
}

// Create gives the settings of a session that is made with no prompt.
func (h *Home) Create(asked settings.Layer) (*config.Config, session.Configured, error) {
	return h.resolve(asked, resolve.Resolver.Create)
}

// Choose gives the settings of the turn that starts when a session gets a prompt.
func (h *Home) Choose(s state.State, asked settings.Layer) (*config.Config, session.Configured, error) {
	if len(s.Queue) > 0 { // The prompt's own turn is not assembled until later, when its schema could no longer be refused.
		if _, err := schema.Compile(asked.OutputSchema); err != nil {
			return nil, session.Configured{}, err
		}
	}
	s.Settings = withoutEditor(s.Settings)
	asked.Dir = cmp.Or(asked.Dir, s.Settings.Dir)
	return h.resolve(asked, func(r resolve.Resolver, asked settings.Layer) (session.Configured, error) { return r.Prompt(s, asked) })
}

// Import gives the settings of a session from another machine.
func (h *Home) Import(theirs session.Settings, asked settings.Layer) (*config.Config, session.Configured, error) {
	return h.resolve(asked, func(r resolve.Resolver, asked settings.Layer) (session.Configured, error) {
		return r.Import(theirs, asked)
	})
}

// Restore gives the settings with which a session goes on with its open turn, or else with its queue.
func (h *Home) Restore(s state.State) (*config.Config, session.Configured, error) {
	cfg, _, err := h.Config(s.Settings.Dir)
	if err != nil {
		return nil, session.Configured{}, err
	}
	next, err := h.resolver(cfg, true).Resume(s)
	return cfg, next, err
}

func (h *Home) resolver(cfg *config.Config, served bool) resolve.Resolver {
	r := resolve.Resolver{Config: cfg, CanConfine: h.CanConfine}
	if served && h.Host != nil {
		r.Server = &h.Host.Settings
	}
	return r
}

// resolve reads the config of the folder that is asked for, and refuses a result that cannot be logged.
func (h *Home) resolve(asked settings.Layer, decide func(resolve.Resolver, settings.Layer) (session.Configured, error)) (cfg *config.Config, next session.Configured, err error) {
	if cfg, asked.Dir, err = h.Config(cmp.Or(asked.Dir, ".")); err != nil {
		return nil, next, err
	}
	next, err = decide(h.resolver(cfg, asked.Served != ""), asked)
	// Settings are logged unmasked, since a masked value would lead a later process astray.
	result := settings.Of(next.Settings)
	for _, s := range settings.Table {
		for _, text := range slices.Concat(s.Texts(&result), s.Texts(&asked)) {
			if masked := h.Redactor.Text(text); masked != text {
				return cfg, next, fmt.Errorf("%w setting: %s holds a secret, and a session's settings are stored", session.ErrInvalid, masked)
			}
		}
	}
	return cfg, next, err
}
