// Package config reads the user's and the projects' config.toml, .mcp.json and
// the environment, and says what they mean: the defaults of settings, providers,
// agents, sandboxes and MCP servers. It knows no session and starts no process.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/sandbox/limit"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/session"
)

// Config is what the files and the environment say for one workspace.
type Config struct {
	settings.Local
	Defaults settings.Layer // The defaults leave out the files' rules, which are in Rules with their lines.

	Catalog  catalog.Catalog
	Hooks    []Hook
	Servers  []Server
	Rules    []policy.Rule
	Projects []Project
	Warnings []string // Each tells of a setting that was ignored.
	Secrets  []string // These values are in the config or named by it, and must be masked.

	tables
	limits limit.Set
	env    Env
}

// Load reads the user's config.toml, then the projects', then the environment.
func Load(paths Paths, env Env, workspace string) (_ *Config, err error) {
	defer func() {
		if errors.Is(err, session.ErrInvalid) { // The error may quote a line into which a key was pasted.
			err = Usage(env.Mask(err.Error()))
		}
	}()
	user, err := readFile(filepath.Join(paths.Config, fileName))
	if err != nil {
		return nil, err
	}
	c := &Config{Defaults: settings.Initial(), Catalog: catalog.New(paths.Home, user.models), Secrets: env.headerSecrets(), tables: user.tables, env: env}
	for _, e := range c.endpoints {
		c.Secrets = append(c.Secrets, e.secrets(env)...)
	}
	for _, s := range c.sandboxes {
		token, used, _ := env.Expand(s.Token) // A missing variable matters only to a session that uses the sandbox.
		c.Secrets = append(append(c.Secrets, used...), token)
	}
	if err := c.add(user); err != nil {
		return nil, err
	}
	fromEnv, err := env.settings()
	if err != nil {
		return nil, err
	}
	if err := c.knownSandbox(fromEnv.Sandbox); err != nil {
		return nil, fmt.Errorf("%w BELAY_SANDBOX: %w", session.ErrInvalid, err)
	}
	if err := c.addProjects(paths, workspace, fromEnv); err != nil {
		return nil, err
	}
	c.Defaults = fromEnv.Over(c.Defaults)
	c.Local = c.Defaults.Local
	return c, c.addServers(paths, workspace)
}

// add lays a file over those that have been read.
func (c *Config) add(f file) error {
	if err := c.checkProviders(f.Model); err != nil {
		return f.errorAt(f.places["model"], err)
	}
	if err := c.checkProviders(f.Fallback...); err != nil {
		return f.errorAt(f.places["fallback"], err)
	}
	if err := c.knownSandbox(f.Sandbox); err != nil {
		return f.errorAt(f.places["sandbox"], err)
	}
	c.Defaults = f.Over(c.Defaults)
	c.Rules = slices.Concat(c.Rules, f.rules[policy.Allow], f.rules[policy.Ask], f.rules[policy.Deny])
	c.Hooks = append(c.Hooks, f.hooks...)
	c.limits = f.limits.Or(c.limits)
	return nil
}

// WithPolicy gives a layer the usual mode and sandbox, where it sets none.
func WithPolicy(l settings.Layer) settings.Layer {
	l.Approve, l.Sandbox = cmp.Or(l.Approve, "auto"), cmp.Or(l.Sandbox, "os")
	return l
}

// SessionRules parses the rules in a session's settings.
func SessionRules(s session.Settings) ([]policy.Rule, error) {
	var rules []policy.Rule
	for effect, texts := range [][]string{policy.Allow: s.Allow, policy.Ask: s.Ask, policy.Deny: s.Deny} {
		for _, text := range texts {
			rule, err := policy.ParseRule(policy.Effect(effect), text, "the session's settings")
			if err != nil {
				return nil, err
			}
			rules = append(rules, rule)
		}
	}
	return rules, nil
}

// Usage is a [session.ErrInvalid] with a message of its own.
type Usage string

func (u Usage) Error() string { return string(u) }
func (Usage) Unwrap() error   { return session.ErrInvalid }
