package client

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/engine/acp"
	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/session"
)

// isServed reports whether a turn is run for a server's request, and not for the person whose machine this is.
func (c *Client) isServed(s session.Settings) bool { return s.Served != "" || c.opts.Host != nil }

// isLogin knows the token of a subscription, which is for one person's own use.
func isLogin(variable, value string) bool {
	return strings.Contains(variable, "OAUTH") || strings.Contains(value, "sk-ant-oat")
}

// keptFromAgent reports whether a variable stays out of an agent's environment even if the person passes it on.
func (c *Client) keptFromAgent(cfg *config.Config, s session.Settings, variable, value string) bool {
	_, key := c.keyIn(cfg, variable, value)
	return key != "" || c.isServed(s) && isLogin(variable, value)
}

// needKey refuses a server's request for a preset that could use nothing but a login.
func needKey(e *acp.Engine) error {
	p, hasCredential := e.Profile, false
	for variable, value := range p.Env {
		hasCredential = hasCredential || redact.IsCredential(variable, value)
	}
	if !p.Known() || !e.KeyRelay.Idle() || e.Choice.BaseURL != "" || hasCredential || len(e.Home) > 0 {
		return nil
	}
	return fmt.Errorf("%w agent: on a server %s needs an API key, such as %s, since requests never use the operator's login", session.ErrInvalid, p.Name, p.Keys[0])
}

// withholdSecrets keeps the operator's out of an agent's environment, since it would send them to
// whatever endpoint it is given. They are in its table, or have been passed on to commands.
func (c *Client) withholdSecrets(e *acp.Engine, cfg *config.Config, s session.Settings) {
	const shortest = 8 // or a token of "1" would be found in most values
	secrets := slices.Concat(cfg.Secrets, c.env.Secrets(), redact.FromEnv(c.env))
	maps.DeleteFunc(e.Profile.Env, func(variable, value string) bool {
		holds := func(secret string) bool { return len(secret) >= shortest && strings.Contains(value, secret) }
		return redact.IsCredential(variable, value) || slices.ContainsFunc(secrets, holds)
	})
	for _, variable := range c.passed(cfg, s) {
		e.Keys = append(e.Keys, variable+"=")
	}
}

// othersLogins lists the folders of the agents in config.toml, other than the session's own. The presets' are
// among [sandbox.Credentials]. A folder that is not one agent's alone, such as ~/.cache, is left out.
func (c *Client) othersLogins(cfg *config.Config, s session.Settings) (folders []string) {
	shared := []string{s.Dir, "/tmp", "/usr/bin", c.env.Get("TMPDIR")}
	for _, name := range []string{".cache", ".config", ".local/share", ".local/state", ".local/bin", ".npm"} {
		shared = append(shared, filepath.Join(c.env.Get("HOME"), name))
	}
	own := cfg.AgentFolders(s.Agent)
	for _, name := range cfg.CustomAgents() {
		for _, folder := range cfg.AgentFolders(name) {
			isShared := slices.ContainsFunc(shared, func(other string) bool { return sandbox.Holds(folder, other) })
			if !isShared && !sandbox.Holds(s.Dir, folder) && !overlaps(folder, own) {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}

func overlaps(folder string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool { return sandbox.Holds(folder, other) || sandbox.Holds(other, folder) })
}
