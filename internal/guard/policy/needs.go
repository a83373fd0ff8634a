package policy

import (
	"slices"
	"strings"
)

// Sight is the calls that belay must be asked about, for something to be enforced.
type Sight string

// The sights, by their names in an agent's config.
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

// Demands lists what an external agent could get around by not asking. belay itself runs the tools that are named.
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

// ToolNeeds gives what it takes to hold a rule on the tools that match. If they are belay's own, that is nothing.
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
