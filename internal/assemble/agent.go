package assemble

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
	"github.com/belay/belay/internal/guard/keyrelay"
	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/prompt/schema"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/tool/plan"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// hosted is the making of the engine that runs an external agent.
type hosted struct {
	build
	e *acp.Engine
}

// withAgent is [build.withEngine] for an external agent.
func (b build) withAgent(parts turn.Parts) (turn.Parts, error) {
	e := &acp.Engine{
		Profile: b.o.agent, Sandbox: parts.Sandbox, Remote: config.IsRemote(b.s.Sandbox), KeyRelay: &keyrelay.Relay{Proxy: outbound.ProxyIn(b.home.Env.Get)}, Plan: plan.Tool(), Home: b.o.AgentFiles,
	}
	h := hosted{b, e}
	if e.Home == nil && (b.o.Endpoint.Key != "" || b.o.Endpoint.Foreign) { // A request that pays its own way gets nothing of the operator's.
		e.Home = map[string]string{}
	}
	if e.Home != nil {
		h.withholdSecrets()
	}
	if b.home.isServed(b.s) {
		h.withholdLogins()
	}
	err := h.chooseModel()
	if err == nil {
		err = h.lendKeys()
	}
	if err == nil && !e.Remote {
		err = h.findProgram()
		e.Access = h.access()
	}
	if err != nil {
		return parts, err
	}
	e.Prepare = func() error { return makeFolders(e.Access.WritePaths) }
	if err := h.fit(&parts); err != nil {
		return parts, err
	}
	if b.home.isServed(b.s) {
		if err := needKey(e); err != nil {
			return parts, err
		}
	}
	e.Price = func(name string, u model.Usage) model.Usage {
		if !strings.Contains(name, "/") && len(e.Profile.Speaks) > 0 {
			name = e.Profile.Speaks[0] + "/" + name
		}
		entry := b.cfg.Catalog.Find(name)
		entry.Tiers = nil // An agent's figures add up many requests, so they do not say how long each prompt was.
		return entry.Price(u)
	}
	e.Schema, err = schema.Compile(b.s.OutputSchema)
	parts.Engine = e
	parts.Patience.Limit = e.Profile.Wait
	parts.Patience.Lingers = b.s.Served == store.ServedAPI && b.home.Host != nil
	return parts, err
}

// chooseModel gives an agent the session's model.
func (h hosted) chooseModel() error {
	p, choice := h.e.Profile, agent.Choice{ID: h.s.Model, BaseURL: h.s.BaseURL, Window: cmp.Or(h.s.ContextWindow, h.cfg.Catalog.Find(h.s.Model).ContextWindow)}
	if provider, id, qualified := strings.Cut(h.s.Model, "/"); qualified {
		choice.Provider, choice.ID = provider, id
	} else if len(p.Speaks) > 0 {
		choice.Provider = p.Speaks[0]
	}
	switch vendor, err := h.cfg.Vendor(choice.Provider + "/"); {
	case choice.Provider == "" || err != nil || vendor.IsCloud(): // Only the agent may know this provider.
		if p.Known() && (p.Speaks != nil || h.s.BaseURL != "") {
			return fmt.Errorf("%w model: for the agent %s, write PROVIDER/ID with a provider that belay knows", session.ErrInvalid, p.Name)
		}
	case p.Speaks != nil && !slices.Contains(p.Speaks, vendor.API) || config.LoadsFile(h.s.Model) || vendor.Name == config.Custom:
		return fmt.Errorf("%w model: the agent %s cannot use %s", session.ErrInvalid, p.Name, h.s.Model)
	case len(vendor.Headers)+len(h.o.Endpoint.Headers) > 0:
		return fmt.Errorf("%w model: an endpoint's headers cannot be passed on to the agent %s", session.ErrInvalid, p.Name)
	default:
		choice.API, choice.BaseURL = vendor.API, cmp.Or(h.s.BaseURL, vendor.BaseURL)
	}
	choice.Thinks = h.s.Thinking != "" && h.s.Thinking != "off"
	h.e.Choice = choice
	return nil
}

// findProgram says how to install an agent that is missing.
func (h hosted) findProgram() error {
	p := h.e.Profile
	for _, program := range append(p.Command[:1:1], p.Needs...) {
		runnable := func(dir string) bool {
			info, err := os.Stat(filepath.Join(dir, program))
			return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
		}
		inWorkspace := !filepath.IsAbs(program) && strings.Contains(program, "/")
		onPath := slices.ContainsFunc(filepath.SplitList(cmp.Or(p.Env["PATH"], h.home.Env.Get("PATH"))), runnable)
		if inWorkspace || onPath || filepath.IsAbs(program) && runnable("/") {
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

// access is what an agent needs beyond the sandbox: its model, its state, and the files that its config names.
func (h hosted) access() (a sandbox.Access) {
	p := h.e.Profile
	a.HostPorts = slices.Clone(p.Ports)
	if h.e.Home == nil {
		a.WritePaths = p.Folders
	}
	if h.e.Choice.BaseURL == "" || !p.Known() {
		a.Hosts = slices.Clone(p.Hosts)
	} else { // The agent gets only the hosts that the user has added.
		a.Hosts = slices.Clone(p.Hosts[len(agent.Find(p.Name, p.Command).Hosts):])
	}
	named := slices.Concat([]string{h.e.Choice.BaseURL}, p.Command, slices.Collect(maps.Values(p.Env)))
	for _, variable := range []string{"OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"} {
		if h.e.Choice.BaseURL == "" {
			named = append(named, h.home.Env.Get(variable))
		}
	}
	for _, text := range slices.DeleteFunc(named, h.e.KeyRelay.Carries) {
		if u, err := url.Parse(text); err == nil && (u.Scheme == "http" || u.Scheme == "https") {
			allowURL(&a, u)
		} else if _, err := os.Stat(text); err == nil && filepath.IsAbs(text) && !slices.Contains(p.Folders, text) && h.home.mayShow(text) {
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
func (h *Home) mayShow(path string) bool {
	return !sandbox.Holds(h.Paths.Home, path) && !sandbox.Holds(h.Paths.Config, path)
}

func allowURL(a *sandbox.Access, u *url.URL) {
	addr, _ := netip.ParseAddr(u.Hostname())
	port, _ := strconv.Atoi(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
	if u.Hostname() != "localhost" && !addr.IsLoopback() {
		a.Hosts = append(a.Hosts, u.Hostname())
	} else if !slices.Contains(a.HostPorts, port) {
		a.HostPorts = append(a.HostPorts, port)
	}
}

// makeFolders makes the folders that are missing, and replaces each path with its real path.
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
