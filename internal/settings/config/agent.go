package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/session"
)

// agentTable is a table such as [agents.goose].
type agentTable struct {
	Command []string          `toml:"command"`
	Env     map[string]string `toml:"env"` // The values may hold ${VARIABLE}.
	Model   string            `toml:"model"`
	Asks    *[]string         `toml:"asks"`
	Tools   *bool             `toml:"tools"`
	Hosts   *[]string         `toml:"hosts"`
	Ports   []int             `toml:"ports"`
	State   []string          `toml:"state"`
	Timeout string            `toml:"timeout"`
	Wait    string            `toml:"wait"`
}

const agentForm = `write a table like [agents.NAME], with command = ["PROGRAM", "ARGUMENT"] and any of env = { NAME = "VALUE" }, ` +
	`model, asks, tools, hosts, ports, state, timeout and wait`

func (f *file) setAgent(name string, table any) error {
	var t agentTable
	err := decodeTable(table, &t, agentForm)
	if err == nil {
		f.agents[name], err = t.profile(name)
	}
	if err != nil {
		return fmt.Errorf("agent %q: %w", name, err)
	}
	return nil
}

func (t agentTable) profile(name string) (p agent.Profile, err error) {
	p = agent.Find(name, t.Command)
	p.Env, p.Model, p.Ports = t.Env, t.Model, t.Ports
	p.State = append(p.State, t.State...)
	p.Asks, p.NoTools = *cmp.Or(t.Asks, &p.Asks), !*cmp.Or(t.Tools, new(true))
	if t.Hosts != nil {
		p.Hosts = append(slices.DeleteFunc(p.Hosts, func(host string) bool { return host == "*" }), *t.Hosts...)
	}
	for _, what := range p.Asks {
		err = cmp.Or(err, settings.OneOf("each of asks", cmp.Or(what, " "), []string{agent.Changes, agent.Commands, agent.Reads}))
	}
	for _, folder := range t.State {
		if !path.IsAbs(folder) && !strings.HasPrefix(folder, "~/") && !strings.HasPrefix(folder, "${") {
			err = fmt.Errorf("state: %q must begin with /, ~/ or a ${VARIABLE}", folder)
		}
	}
	for variable := range t.Env {
		if !isVariableName(variable) {
			err = fmt.Errorf("env: %q is not the name of a variable", variable)
		}
	}
	switch {
	case name == settings.Native || settings.CheckAgent(name) != nil:
		return p, errors.New("its name must be letters, digits and ._-, and not " + settings.Native)
	case len(p.Command) == 0 || p.Command[0] == "":
		return p, fmt.Errorf(`it needs command = ["PROGRAM", "ARGUMENT"], since it is not one of %s`, strings.Join(agent.Names(), ", "))
	case slices.ContainsFunc(p.Hosts, badHost):
		return p, errors.New(`hosts are names, such as "api.example.com" or "*.example.com", with no scheme or port`)
	case slices.ContainsFunc(p.Ports, func(port int) bool { return port < 1 || port > 65535 }):
		return p, errors.New("ports are from 1 to 65535")
	}
	return p, cmp.Or(err, setDuration(&p.Timeout, t.Timeout), setDuration(&p.Wait, t.Wait))
}

func badHost(glob string) bool {
	_, err := path.Match(glob, "")
	return err != nil || glob == "" || strings.ContainsAny(glob, "/: ")
}

// Agent gives the profile of a name, with its variables filled in, and the secrets among them.
func (c *Config) Agent(name string) (p agent.Profile, secrets []string, _ error) {
	p = c.profile(name)
	if len(p.Command) == 0 {
		names := settings.Union(agent.Names(), append(slices.Collect(maps.Keys(c.agents)), settings.Native))
		return p, nil, Usage(fmt.Sprintf("there is no agent %q. The agents are %s; add one to config.toml as [agents.NAME]", name, strings.Join(names, ", ")))
	}
	var err error
	expand := func(text string) string {
		text, _, problem := c.env.Expand(text)
		err = cmp.Or(err, problem)
		return text
	}
	p.Command = append([]string{c.inHome(p.Command[0])}, p.Command[1:]...)
	p.OwnRules[0] = c.inHome(expand(p.OwnRules[0]))
	p.Env = maps.Clone(p.Env)
	for variable, value := range p.Env {
		p.Env[variable] = expand(value)
		secrets = append(secrets, redact.FromEnv([]string{variable + "=" + p.Env[variable]})...)
	}
	for _, folder := range p.State {
		p.Folders = append(p.Folders, c.inHome(expand(folder)))
	}
	if err != nil {
		return p, nil, fmt.Errorf("%w config: agent %s: %w", session.ErrInvalid, name, err)
	}
	return p, secrets, nil
}

// AgentModel returns the model that the user's config gives an agent, or "".
func (c *Config) AgentModel(name string) string { return c.agents[name].Model }

// CustomAgents names the agents in config.toml that are not presets.
func (c *Config) CustomAgents() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.agents)), func(name string) bool { return c.agents[name].Known() })
}

// AgentFolders gives the folders in which an agent keeps its state, less any whose variable is not set.
func (c *Config) AgentFolders(name string) []string { return c.folders(c.profile(name).State) }

func (c *Config) profile(name string) agent.Profile {
	if p, configured := c.agents[name]; configured || name == "" {
		return p
	}
	return agent.Find(name, nil)
}

// MovableFolders returns the folders of a preset that a variable can move. The agent's login is in one of them.
func (c *Config) MovableFolders(preset string) []string {
	return c.folders(slices.DeleteFunc(agent.Find(preset, nil).State, func(folder string) bool {
		_, movable := agent.StateVariable(folder)
		return !movable
	}))
}

func (c *Config) folders(state []string) (folders []string) {
	for _, folder := range state {
		if folder, _, err := c.env.Expand(folder); err == nil && path.IsAbs(c.inHome(folder)) {
			folders = append(folders, path.Clean(c.inHome(folder)))
		}
	}
	return folders
}

func (c *Config) inHome(text string) string {
	if strings.HasPrefix(text, "~/") {
		return c.env.Get("HOME") + text[1:]
	}
	return text
}
