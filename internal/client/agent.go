package client

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/engine/acp"
	"github.com/belay/belay/internal/prompt/schema"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool/plan"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// withAgent is [Client.withEngine] for an external agent.
func (c *Client) withAgent(id string, parts turn.Parts, cfg *config.Config, s session.Settings, o outfit) (turn.Parts, error) {
	e := &acp.Engine{
		Profile: o.agent, Sandbox: parts.Sandbox, Remote: config.IsRemote(s.Sandbox), KeyRelay: c.newKeyRelay(), Plan: plan.Tool(), Home: o.AgentFiles,
	}
	if e.Home == nil && (o.Endpoint.Key != "" || o.Endpoint.Foreign) { // a request that pays its own way gets nothing of the operator's
		e.Home = map[string]string{}
	}
	if e.Home != nil {
		c.withholdSecrets(e, cfg, s)
	}
	if c.isServed(s) {
		c.withholdLogins(id, e, cfg)
	}
	err := chooseModel(e, cfg, s, o)
	if err == nil {
		err = c.lendKeys(e, cfg, s, o)
	}
	if err == nil && !e.Remote {
		err = c.findProgram(e.Profile)
		e.Access = c.agentAccess(e)
	}
	if err != nil {
		return parts, err
	}
	e.Prepare = func() error { return makeFolders(e.Access.WritePaths) }
	if err := c.fitAgent(&parts, s, o, e); err != nil {
		return parts, err
	}
	if c.isServed(s) {
		if err := needKey(e); err != nil {
			return parts, err
		}
	}
	e.Price = func(name string, u model.Usage) model.Usage {
		if !strings.Contains(name, "/") && len(e.Profile.Speaks) > 0 {
			name = e.Profile.Speaks[0] + "/" + name
		}
		entry := cfg.Catalog.Find(name)
		entry.Tiers = nil // An agent's figures add up many requests, so they do not say how long each prompt was.
		return entry.Price(u)
	}
	e.Schema, err = schema.Compile(s.OutputSchema)
	parts.Engine, parts.Patience, parts.Attended = e, e.Profile.Wait, s.Served == ServedAPI && c.opts.Host != nil
	return parts, err
}

// chooseModel gives an agent the session's model.
func chooseModel(e *acp.Engine, cfg *config.Config, s session.Settings, o outfit) error {
	p, choice := e.Profile, agent.Choice{ID: s.Model, BaseURL: s.BaseURL, Window: cmp.Or(s.ContextWindow, cfg.Catalog.Find(s.Model).ContextWindow)}
	if provider, id, qualified := strings.Cut(s.Model, "/"); qualified {
		choice.Provider, choice.ID = provider, id
	} else if len(p.Speaks) > 0 {
		choice.Provider = p.Speaks[0]
	}
	switch vendor, err := cfg.Vendor(choice.Provider + "/"); {
	case choice.Provider == "" || err != nil || vendor.IsCloud(): // it may be one that only the agent knows
		if p.Known() && (p.Speaks != nil || s.BaseURL != "") {
			return fmt.Errorf("%w model: for the agent %s, write PROVIDER/ID with a provider that belay knows", session.ErrInvalid, p.Name)
		}
	case p.Speaks != nil && !slices.Contains(p.Speaks, vendor.API) || config.LoadsFile(s.Model) || vendor.Name == config.Custom:
		return fmt.Errorf("%w model: the agent %s cannot use %s", session.ErrInvalid, p.Name, s.Model)
	case len(vendor.Headers)+len(o.Endpoint.Headers) > 0:
		return fmt.Errorf("%w model: an endpoint's headers cannot be passed on to the agent %s", session.ErrInvalid, p.Name)
	default:
		choice.API, choice.BaseURL = vendor.API, cmp.Or(s.BaseURL, vendor.BaseURL)
	}
	choice.Thinks = s.Thinking != "" && s.Thinking != "off"
	e.Choice = choice
	return nil
}

// findProgram says how to install an agent that is missing.
func (c *Client) findProgram(p agent.Profile) error {
	for _, program := range append(p.Command[:1:1], p.Needs...) {
		runnable := func(dir string) bool {
			info, err := os.Stat(filepath.Join(dir, program))
			return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
		}
		if filepath.IsAbs(program) && runnable("/") || !filepath.IsAbs(program) && strings.Contains(program, "/") ||
			slices.ContainsFunc(filepath.SplitList(cmp.Or(p.Env["PATH"], c.env.Get("PATH"))), runnable) {
			continue
		}
		advice := "Its command is in config.toml"
		if p.Install != "" {
			advice = "Install it with: " + p.Install
		}
		return fmt.Errorf("%w agent: %s needs the program %s, which was not found. %s", session.ErrInvalid, p.Name, program, advice)
	}
	return nil
}

// agentAccess is what an agent needs beyond the sandbox: its model, its state, and the files that its config names.
func (c *Client) agentAccess(e *acp.Engine) (a sandbox.Access) {
	p := e.Profile
	if a.HostPorts = slices.Clone(p.Ports); e.Home == nil {
		a.WritePaths = p.Folders
	}
	if e.Choice.BaseURL == "" || !p.Known() {
		a.Hosts = slices.Clone(p.Hosts)
	} else { // only those that the user has added
		a.Hosts = slices.Clone(p.Hosts[len(agent.Find(p.Name, p.Command).Hosts):])
	}
	named := slices.Concat([]string{e.Choice.BaseURL}, p.Command, slices.Collect(maps.Values(p.Env)))
	for _, variable := range []string{"OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"} {
		if e.Choice.BaseURL == "" {
			named = append(named, c.env.Get(variable))
		}
	}
	for _, text := range slices.DeleteFunc(named, e.KeyRelay.Carries) {
		if u, err := url.Parse(text); err == nil && (u.Scheme == "http" || u.Scheme == "https") {
			reach(&a, u)
		} else if _, err := os.Stat(text); err == nil && filepath.IsAbs(text) && !slices.Contains(p.Folders, text) && c.mayShow(text) {
			a.ReadPaths = append(a.ReadPaths, text)
		}
	}
	for i, path := range a.ReadPaths {
		a.ReadPaths[i], _ = filepath.EvalSymlinks(path)
	}
	a.Network = len(a.Hosts) > 0
	return a
}

// mayShow reports whether a path is outside belay's own folders, which nothing can uncover.
func (c *Client) mayShow(path string) bool {
	under := func(dir string) bool { return strings.HasPrefix(path+"/", dir+"/") }
	return !under(c.paths.Home) && !under(c.paths.Config)
}

func reach(a *sandbox.Access, u *url.URL) {
	if addr, err := netip.ParseAddr(u.Hostname()); u.Hostname() != "localhost" && (err != nil || !addr.IsLoopback()) {
		a.Hosts = append(a.Hosts, u.Hostname())
	} else if port, _ := strconv.Atoi(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])); !slices.Contains(a.HostPorts, port) {
		a.HostPorts = append(a.HostPorts, port)
	}
}

// makeFolders also replaces each path with its real one.
func makeFolders(paths []string) (err error) {
	for i := range paths {
		if _, err = os.Stat(paths[i]); errors.Is(err, fs.ErrNotExist) {
			err = os.MkdirAll(paths[i], 0o700)
		}
		if err == nil {
			paths[i], err = filepath.EvalSymlinks(paths[i])
		}
		if err != nil {
			return fmt.Errorf("the agent's state: %w", err)
		}
	}
	return nil
}
