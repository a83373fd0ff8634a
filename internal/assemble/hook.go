package assemble

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/guard/hook"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/config"
)

// hooks gives the program's hooks and then the config's, and the sandbox in which the unconfined ones run.
func (b build) hooks(box sandbox.Sandbox, watch sandbox.Watcher) (hooks []hook.Hook, host sandbox.Sandbox, err error) {
	hooks, host = slices.Clone(b.home.Hooks), sandbox.Host(box)
	if slices.ContainsFunc(b.cfg.Hooks, func(h config.Hook) bool { return !h.Confined }) {
		if host, err = b.home.personalSandbox(b.cfg, host.Dir(), watch); err != nil {
			return nil, nil, err
		}
	}
	for _, h := range b.cfg.Hooks {
		where := host
		if h.Confined {
			where = box
		}
		hooks = append(hooks, hook.Hook{Name: h.Name, On: h.On, Tools: h.Tools, Timeout: h.Timeout, Run: hook.Command(h.Command, where), IsCommand: true})
	}
	// The log tells hooks apart by name, as it is after masking.
	taken := map[string]int{}
	for i, h := range hooks {
		name := b.home.Redactor.With(b.cfg.Secrets...).Text(h.Name)
		key := string(h.On) + name
		taken[key]++
		if taken[key] > 1 {
			name = fmt.Sprint(name, " #", taken[key])
		}
		hooks[i] = inStep(box, h)
		hooks[i].Name = name
	}
	return hooks, host, nil
}
