package client

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/engine/acp"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/store"
)

// withholdLogins keeps the operator's logins from an agent that works for a server's request.
func (c *Client) withholdLogins(id string, e *acp.Engine, cfg *config.Config) {
	maps.DeleteFunc(e.Profile.Env, isLogin)
	if e.Home != nil || e.Remote {
		return
	}
	// An agent keeps the folders that the operator has listed for it, unless a preset has its login there.
	for _, name := range agent.Names() {
		logins := cfg.MovableFolders(name)
		e.Profile.Folders = slices.DeleteFunc(e.Profile.Folders, func(folder string) bool { return overlaps(folder, logins) })
	}
	if !e.Profile.Known() {
		return
	}
	if dir := c.agentState(id); dir != "" && os.MkdirAll(filepath.Dir(dir), 0o700) == nil {
		moveState(&e.Profile, filepath.Join(dir, e.Profile.Name))
	} else { // It can do without, since it is given the history as text when it cannot load its own.
		e.Home = map[string]string{}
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
func (c *Client) agentState(id string) string {
	base := c.env.Get("XDG_STATE_HOME")
	if !filepath.IsAbs(base) {
		base = filepath.Join(c.env.Get("HOME"), ".local/state")
	}
	if !filepath.IsAbs(base) || !c.mayShow(base) {
		return ""
	}
	return filepath.Join(base, sandbox.AgentStates, store.Hash([]byte(c.paths.Home + "\x00" + id))[:16])
}

// removeAgentState is for a session that has been deleted.
func (c *Client) removeAgentState(id string) error {
	if dir := c.agentState(id); dir != "" {
		if _, err := os.Stat(dir); err == nil {
			return removeAll(dir)
		}
	}
	return nil
}
