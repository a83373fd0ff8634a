package policy

import (
	"slices"
	"strings"
)

// maxHostsText bounds the hosts that [Policy.Describe] names, in bytes.
const maxHostsText = 200

// Describe tells a model what it may do, given some grants. Of a remote sandbox Describe
// says only that commands run there, since belay does not control that machine's network.
func (p Policy) Describe(grants []string, isRemote bool) string {
	limits := "Sandbox: none, so commands have the user's files and network."
	switch {
	case isRemote:
		limits = "Sandbox: another machine."
	case p.Confined:
		limits = "Sandbox: commands write only the workspace, caches and /tmp. Allowed hosts: " + describeHosts(p.hostGlobs(grants)) + "."
	}
	return limits + " " + map[Mode]string{
		ModeAsk:  "The user is asked before each change.",
		ModeAuto: "The user is asked about what cannot be undone.",
		ModeAll:  "The user is not asked about calls.",
		ModeNone: "Calls that change anything are denied, unless a rule allows them.",
	}[p.Mode]
}

// hostGlobs lists the hosts that allow rules and grants let every command reach.
func (p Policy) hostGlobs(grants []string) (hosts []string) {
	for _, r := range p.Rules {
		if r.effect == Allow && r.kind == accessRule && r.pattern == useReach {
			hosts = append(hosts, r.host)
		}
	}
	for _, grant := range grants {
		if glob, ok := grantedHosts(grant); ok {
			hosts = append(hosts, glob)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func describeHosts(hosts []string) string {
	text := strings.Join(hosts, ", ")
	switch {
	case text == "":
		return "none yet"
	case len(text) > maxHostsText:
		return text[:max(0, strings.LastIndex(text[:maxHostsText], ", "))] + " and others"
	}
	return text
}

// Hides returns a test of whether rules keep even the name of a path from the model, as they would from glob.
func (p Policy) Hides() func(real string) bool {
	restrictsReading := func(r Rule) bool { return r.kind == readRule && r.effect != Allow }
	if !slices.ContainsFunc(p.Rules, restrictsReading) {
		return func(string) bool { return false }
	}
	return p.Guard(Request{Tool: "glob", ReadOnly: true, Path: p.Files.Dir()})
}

// Sight is a kind of call that an external agent must ask belay about, for a rule or a mode to be enforced.
type Sight string

// These are the sights, by their names in an agent's config.
const (
	Changes  Sight = "changes"
	Commands Sight = "commands"
	Reads    Sight = "reads"
)

// Demand is a part of a policy, and what it needs.
type Demand struct {
	What  string
	Needs Sight
}

// Demands lists what an external agent could get around by not asking. Own names the tools that belay itself runs.
func (p Policy) Demands(own []string) (demands []Demand) {
	if p.Mode != ModeAll {
		demands = append(demands, Demand{"--approve " + string(p.Mode), Changes})
	}
	for _, r := range p.Rules {
		var needs []Sight
		switch {
		case r.effect == Allow || r.effect == Ask && p.Mode == ModeAll:
		case r.kind == toolRule:
			needs = ToolNeeds(r.namesTool, strings.HasPrefix(r.pattern, "mcp__") || slices.Contains(own, r.pattern))
		case r.kind != accessRule:
			needs = []Sight{map[kind]Sight{commandRule: Commands, readRule: Reads, writeRule: Changes}[r.kind]}
		}
		for _, sight := range needs {
			demands = append(demands, Demand{r.describe(), sight})
		}
	}
	return demands
}

// ToolNeeds gives the sights that a rule on the matching tools needs. If the tools are belay's own, it does not need Changes.
func ToolNeeds(matches func(tool string) bool, own bool) (needs []Sight) {
	if matches("bash") {
		needs = append(needs, Commands)
	}
	if slices.ContainsFunc([]string{"read", "grep", "glob"}, matches) {
		needs = append(needs, Reads)
	}
	if !own {
		needs = append(needs, Changes)
	}
	return needs
}
