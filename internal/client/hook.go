package client

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/guard/hook"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/settings/config"
)

// Hook is what [Options.Hooks] takes.
type Hook = hook.Hook

// CheckHook refuses a hook that could never run.
func CheckHook(h Hook) error { return hook.Check(h.On, h.Tools) }

// hooks gives the program's and then the config's, and the sandbox in which those run that are not confined.
func (c *Client) hooks(cfg *config.Config, box sandbox.Sandbox, watch sandbox.Watcher) (hooks []hook.Hook, host sandbox.Sandbox, err error) {
	hooks, host = slices.Clone(c.opts.Hooks), sandbox.Host(box)
	if slices.ContainsFunc(cfg.Hooks, func(h config.Hook) bool { return !h.Confined }) {
		if host, err = local.New(local.Options{Dir: host.Dir(), Env: c.personalEnv.Without(cfg.Secrets), Watcher: watch}); err != nil {
			return nil, nil, err
		}
	}
	for _, h := range cfg.Hooks {
		where := host
		if h.Confined {
			where = box
		}
		hooks = append(hooks, hook.Hook{Name: h.Name, On: h.On, Tools: h.Tools, Timeout: h.Timeout, Run: hook.Command(h.Command, where), IsCommand: true})
	}
	// The log tells hooks apart by name, as it is after masking.
	taken := map[string]int{}
	for i, h := range hooks {
		name := c.redactor.With(cfg.Secrets...).Text(h.Name)
		if taken[string(h.On)+name]++; taken[string(h.On)+name] > 1 {
			name = fmt.Sprint(name, " #", taken[string(h.On)+name])
		}
		hooks[i] = inStep(box, h)
		hooks[i].Name = name
	}
	return hooks, host, nil
}
