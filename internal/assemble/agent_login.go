package assemble

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/engine/acp"
	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// isLogin knows the token of a subscription, which is for one person's own use.
func isLogin(variable, value string) bool {
	return strings.Contains(variable, "OAUTH") || strings.Contains(value, "sk-ant-oat")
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
func (h hosted) withholdSecrets() {
	const shortest = 8 // A shorter secret, such as "1", would be found in most values.
	secrets := slices.Concat(h.cfg.Secrets, h.home.Env.Secrets(), redact.FromEnv(h.home.Env))
	maps.DeleteFunc(h.e.Profile.Env, func(variable, value string) bool {
		holds := func(secret string) bool { return len(secret) >= shortest && strings.Contains(value, secret) }
		return redact.IsCredential(variable, value) || slices.ContainsFunc(secrets, holds)
	})
	for _, variable := range h.env().passed() {
		h.e.Keys = append(h.e.Keys, variable+"=")
	}
}

// othersLogins lists the folders of the agents in config.toml, other than the session's own. The presets' are
// among [sandbox.Credentials]. A folder that is not one agent's alone, such as ~/.cache, is left out.
func (b build) othersLogins() (folders []string) {
	shared := []string{b.s.Dir, "/tmp", "/usr/bin", b.home.Env.Get("TMPDIR")}
	for _, name := range []string{".cache", ".config", ".local/share", ".local/state", ".local/bin", ".npm"} {
		shared = append(shared, filepath.Join(b.home.Env.Get("HOME"), name))
	}
	own := b.cfg.AgentFolders(b.s.Agent)
	for _, name := range b.cfg.CustomAgents() {
		for _, folder := range b.cfg.AgentFolders(name) {
			isShared := slices.ContainsFunc(shared, func(other string) bool { return sandbox.Holds(folder, other) })
			if !isShared && !sandbox.Holds(b.s.Dir, folder) && !overlaps(folder, own) {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}

func overlaps(folder string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool { return sandbox.Holds(folder, other) || sandbox.Holds(other, folder) })
}

// withholdLogins keeps the operator's logins from an agent that works for a server's request.
func (h hosted) withholdLogins() {
	maps.DeleteFunc(h.e.Profile.Env, isLogin)
	if h.e.Home != nil || h.e.Remote {
		return
	}
	// An agent keeps the folders that the operator has listed for it, unless a preset has its login there.
	for _, name := range agent.Names() {
		logins := h.cfg.MovableFolders(name)
		h.e.Profile.Folders = slices.DeleteFunc(h.e.Profile.Folders, func(folder string) bool { return overlaps(folder, logins) })
	}
	if !h.e.Profile.Known() {
		return
	}
	if dir := h.home.agentState(h.id); dir != "" && os.MkdirAll(filepath.Dir(dir), 0o700) == nil {
		moveState(&h.e.Profile, filepath.Join(dir, h.e.Profile.Name))
	} else { // It can do without, since it is given the history as text when it cannot load its own.
		h.e.Home = map[string]string{}
	}
}

// moveState points each variable that says where a preset keeps its state at a new folder.
func moveState(p *agent.Profile, dir string) {
	if p.Env == nil {
		p.Env = map[string]string{}
	}
	for _, folder := range agent.Find(p.Name, p.Command).State {
		if variable, movable := agent.StateVariable(folder); movable {
			p.Env[variable] = filepath.Join(dir, strings.ToLower(variable))
			p.Folders = append(p.Folders, p.Env[variable])
		}
	}
	if p.OwnRules[0] != "" {
		p.OwnRules[0] = filepath.Join(p.Folders[len(p.Folders)-1], filepath.Base(p.OwnRules[0]))
	}
}

// agentState is where a served session's agents keep their state, or "" if there is no place. It cannot be in belay's home, which no command may see.
func (h *Home) agentState(id string) string {
	base := h.Env.Get("XDG_STATE_HOME")
	if !filepath.IsAbs(base) {
		base = filepath.Join(h.Env.Get("HOME"), ".local/state")
	}
	if !filepath.IsAbs(base) || !h.mayShow(base) {
		return ""
	}
	return filepath.Join(base, sandbox.AgentStates, store.Hash([]byte(h.Paths.Home + "\x00" + id))[:16])
}
