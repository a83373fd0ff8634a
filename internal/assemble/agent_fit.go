package assemble

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/session"
)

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
