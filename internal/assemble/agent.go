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
	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/prompt/schema"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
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

// fit refuses what a session asks for and its agent cannot be held to, or do.
func (h hosted) fit(parts *turn.Parts) error {
	p := h.e.Profile
	refuse := func(format string, args ...any) error {
		return fmt.Errorf("%w setting: the agent %s %s", session.ErrInvalid, p.Name, fmt.Sprintf(format, args...))
	}
	if len(h.s.Fallback)+len(h.s.LlamaArgs)+h.s.MaxOutput > 0 || h.s.ToolCalls != "" || h.s.NoCompaction || h.o.Builtins != nil || h.home.NoBuiltins {
		return refuse("makes its own requests with its own tools, so fallbacks, an output limit, --tool-calls, --llama-arg, --no-compaction and builtins do not apply")
	}
	if !p.Known() && h.s.BaseURL != "" {
		h.home.Warn("the agent " + p.Name + " may reach the base URL, and is not told of it: put that in its env")
	}
	if deniesNetwork(parts.Policy) && slices.Contains(h.e.Access.Hosts, "*") {
		return refuse("and its commands may reach any host, so a rule cannot deny the network; list its hosts in config.toml")
	}
	h.e.Access = parts.Policy.AgentAccess(h.e.Access)
	asks, why := asksAbout(p, h.s.Dir, h.e.Home)
	for _, demand := range demands(*parts, h.o) {
		if !slices.Contains(asks, string(demand.Needs)) {
			advice := map[bool]string{true: "; give --approve all, under which the sandbox and undo still hold"}[strings.HasPrefix(demand.What, "--approve")]
			return refuse("does not ask about all of its %s%s, so %s cannot be enforced%s", demand.Needs, why, demand.What, advice)
		}
	}
	if p.NoTools {
		if len(h.home.Tools)+len(h.o.tools)+len(h.o.servers) > 0 {
			return refuse("cannot be given tools or MCP servers")
		} else if parts.Source != nil {
			h.home.Warn("the agent " + p.Name + " cannot be given tools, so it goes without your MCP servers")
		}
		parts.Tools, parts.Source = nil, nil
	}
	return nil
}

// asksAbout allows for rules of the agent's own, by which it runs commands unasked. The user's are taken to allow only what is harmless.
func asksAbout(p agent.Profile, dir string, home map[string]string) (asks []string, why string) {
	holdsRules := func(folder string) bool {
		entries, _ := os.ReadDir(folder)
		return len(entries) > 0
	}
	switch users, projects := p.OwnRules[0], filepath.Join(dir, p.OwnRules[1]); {
	case users == "":
	case holdsRules(projects):
		return nil, " (it has rules in " + projects + ")"
	case slices.ContainsFunc(slices.Collect(maps.Keys(home)), func(name string) bool { return strings.HasPrefix(filepath.Clean(name), p.OwnRules[1]+"/") }):
		return nil, " (it is given rules in " + p.OwnRules[1] + ")"
	case home == nil && holdsRules(users):
		return []string{agent.Changes}, " (it has rules in " + users + ")"
	}
	return p.Asks, ""
}

// demands lists all that would restrict a session's calls.
func demands(parts turn.Parts, o outfit) []policy.Demand {
	var own []string
	for _, t := range parts.Tools {
		own = append(own, t.Name)
	}
	all := parts.Policy.Demands(own)
	add := func(what, name string, matches func(string) bool) {
		for _, sight := range policy.ToolNeeds(matches, slices.Contains(own, name) || strings.HasPrefix(name, "mcp__")) {
			all = append(all, policy.Demand{What: what, Needs: sight})
		}
	}
	for _, h := range parts.Hooks {
		if h.On == session.BeforeCall {
			add(fmt.Sprintf("the hook %q", h.Name), h.Tools, func(tool string) bool { return h.Tools != "" && h.Matches(h.On, tool) })
		}
	}
	if d := o.Permissions.Default; d != "" && d != kit.Allow {
		all = append(all, policy.Demand{What: "the default permission " + d, Needs: policy.Changes})
	}
	rules := slices.Clone(o.Permissions.Rules)
	for _, name := range slices.Sorted(maps.Keys(o.Permissions.Tools)) {
		rules = append(rules, kit.Rule{Pattern: name, Permission: o.Permissions.Tools[name]})
	}
	for _, r := range rules {
		if name, _, _ := strings.Cut(r.Pattern, "("); r.Permission != kit.Allow {
			builtin, _ := kit.Builtin(name)
			add(fmt.Sprintf("the permission %s for %s", r.Permission, r.Pattern), name, func(tool string) bool { return tool == builtin })
		}
	}
	return all
}
