package policy

import (
	"fmt"
	"slices"
	"strings"
)

// maxHostsText bounds the hosts that [Policy.Describe] names, in bytes.
const maxHostsText = 200

// Describe tells a model what it may do, given some grants. Of a remote sandbox
// it can say only that commands run there, since belay does not hold its network.
func (p Policy) Describe(grants []string, isRemote bool) string {
	limits := "Sandbox: none, so commands have the user's files and network."
	switch {
	case isRemote:
		limits = "Sandbox: another machine."
	case p.Confined:
		limits = "Sandbox: commands write only the workspace, caches and /tmp. Allowed hosts: " + p.allowedHosts(grants) + "."
	}
	return limits + " " + map[Mode]string{
		ModeAsk:  "The user is asked before each change.",
		ModeAuto: "The user is asked about what cannot be undone.",
		ModeAll:  "The user is not asked about calls.",
		ModeNone: "Calls that change anything are denied, unless a rule allows them.",
	}[p.Mode]
}

func (p Policy) allowedHosts(grants []string) string {
	var hosts []string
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
	text := strings.Join(slices.Compact(hosts), ", ")
	switch {
	case text == "":
		return "none yet"
	case len(text) > maxHostsText:
		return fmt.Sprintf("%s and others", text[:max(0, strings.LastIndex(text[:maxHostsText], ", "))])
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
