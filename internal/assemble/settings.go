package assemble

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/settings/config"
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

// Choose gives the settings of a session's next turn.
func (h *Home) Choose(sofar, flags session.Settings) (cfg *config.Config, s session.Settings, err error) {
	if cfg, flags.Dir, err = h.Config(cmp.Or(flags.Dir, sofar.Dir, ".")); err != nil {
		return nil, s, err
	}
	s, noModel := cfg.Settings(withoutEditor(sofar), flags)
	s, warning, err := config.Confine(s, h.CanConfine)
	if err == nil {
		s, err = cfg.Place(s)
	}
	if warning != "" && noModel == nil {
		cfg.Warnings = append(cfg.Warnings, warning)
	}
	// Settings are logged, and a masked value would lead a later process astray.
	for _, value := range slices.Concat([]string{s.Dir, s.Model, s.BaseURL, s.OutputSchema}, s.Fallback, s.LlamaArgs, s.Allow, s.Ask, s.Deny) {
		if masked := h.Redactor.Text(value); masked != value {
			err = fmt.Errorf("%w setting: %s holds a secret, and a session's settings are stored", session.ErrInvalid, masked)
		}
	}
	return cfg, s, cmp.Or(err, noModel)
}

// Restore gives the settings with which a turn goes on, from those in its log.
func (h *Home) Restore(s session.Settings) (*config.Config, session.Settings, error) {
	cfg, _, err := h.Config(s.Dir)
	if err == nil && h.Host != nil && s.Served != "" { // The server may have been restarted with a stricter policy.
		s, err = cfg.Bound(h.Host.Settings, s, h.CanConfine)
	}
	if err == nil {
		_, _, err = config.Confine(s, h.CanConfine)
	}
	return cfg, s, err
}
