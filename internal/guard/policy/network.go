package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
)

// These are the ways to use a host, by their names in rules and grants.
const (
	useReach = "network"
	useWrite = "network_write"
	useSSH   = "ssh"
)

// anyHost is the glob that the plain rule "network" stands for.
const anyHost = "*"

// parseHost reads the glob of a rule on one use of a host.
func (r *Rule) parseHost(use, glob string) error {
	r.kind, r.pattern = accessRule, use
	if host, ok := sandbox.CleanHost(glob); ok {
		r.host = host
		return nil
	}
	withoutGlob := strings.Map(func(c rune) rune {
		if strings.ContainsRune("*?[]{},!^", c) {
			return 'x'
		}
		return c
	}, glob)
	if _, ok := sandbox.CleanHost(withoutGlob); !ok || strings.HasPrefix(glob, "!") {
		return fmt.Errorf("give one host or a glob of hosts, in ASCII and with no scheme, port or path, as in %s(*.example.com)", use)
	}
	if !doublestar.ValidatePattern(glob) {
		return errors.New("the glob is malformed: close each [ and {")
	}
	if strings.Contains(glob, ",") && !strings.Contains(glob, "{") {
		return errors.New("write a rule for each host, or put the hosts in braces")
	}
	r.host = strings.TrimSuffix(strings.ToLower(glob), ".")
	return nil
}

// isAboutHosts reports whether a rule is on reaching some hosts, and not all.
func (r Rule) isAboutHosts() bool { return r.pattern == useReach && r.host != "" && r.host != anyHost }

// coversHost reports whether a glob matches every host that a call's entry stands for.
func coversHost(glob, entry string) bool {
	takesStarForOne := strings.Contains(entry, "*") && strings.ContainsAny(glob, "?[")
	return !takesStarForOne && sandbox.MatchHost(glob, entry)
}

func hostName(use, host string) string { return use + "(" + host + ")" }

// network adds a finding for each use of another machine that a command asks for.
func (j *judge) network() {
	a := j.request.Access
	if a.Network && len(a.Hosts) == 0 {
		p := hostPiece(anyHost, useReach)
		p.subject, p.grant = useReach, accessGrant(useReach, j.request.Command)
		j.add(beyondSandbox(p))
	}
	for _, host := range a.Hosts {
		j.add(j.reach(host))
	}
	for _, host := range a.WriteHosts {
		j.add(j.actAsUser(hostPiece(host, useWrite, useReach), "it may change things at "+host+" in the user's name"))
	}
	for _, host := range a.SSHHosts {
		j.add(j.actAsUser(hostPiece(host, useSSH, useWrite, useReach), "git may fetch from and push to "+host+" with the user's ssh keys"))
	}
}

// hostPiece gives the piece for one use of a host. Only a rule on that use allows the piece,
// but a rule on one of the lesser uses that it includes can still ask or deny.
func hostPiece(host, use string, lesser ...string) piece {
	return beyondSandbox(piece{subject: hostName(use, host), match: func(r Rule) match {
		applies := r.pattern == use || r.effect != Allow && slices.Contains(lesser, r.pattern)
		return matchIf(r.kind == accessRule && applies && coversHost(r.host, host))
	}})
}

// reach gives the piece for reaching a host. Its grant is for any command.
func (j *judge) reach(host string) piece {
	p := hostPiece(host, useReach)
	p.grant = p.subject
	for _, grant := range j.request.Grants {
		if glob, ok := grantedHosts(grant); ok && coversHost(glob, host) {
			p.grant = grant
		}
	}
	return p
}

// grantedHosts gives the glob of a grant "network(GLOB)".
func grantedHosts(grant string) (glob string, ok bool) {
	glob, opens := strings.CutPrefix(grant, useReach+"(")
	glob, closes := strings.CutSuffix(glob, ")")
	return glob, opens && closes
}

// actAsUser completes a piece that no undo can take back. Its grant is for the one script.
func (j *judge) actAsUser(p piece, why string) piece {
	p.asks, p.grant = why, accessGrant(p.subject, j.request.Command)
	return p
}

// Access returns what a request that has been allowed runs with: what it asked for,
// and the hosts that rules and grants allow to every command.
func (p Policy) Access(r Request) sandbox.Access {
	if r.fetches() {
		return p.fetchAccess(r)
	}
	a := r.Access
	if !p.Confined || r.Command == "" {
		return a
	}
	a.Logins = a.Online() || len(p.hostGlobs(r.Grants)) > 0
	a.Permit = func(host string) sandbox.Permit { return p.permit(r, host) }
	return a
}

// AgentAccess holds an external agent's own hosts to the rules that ask about or deny certain hosts.
func (p Policy) AgentAccess(a sandbox.Access) sandbox.Access {
	p.Mode = ModeNone
	p.Rules = slices.DeleteFunc(slices.Clone(p.Rules), func(r Rule) bool { return r.effect == Allow || !r.isAboutHosts() })
	r := Request{Access: a}
	a.Permit = func(host string) sandbox.Permit {
		if !r.Access.Names(host) {
			return sandbox.Permit{Barred: "it is not among the hosts that this agent may reach"}
		}
		return p.permit(r, host)
	}
	return a
}

// permit decides on a host that a running command turns out to want.
func (p Policy) permit(r Request, host string) sandbox.Permit {
	r.Need = tool.ByPolicy
	j := newJudge(p, r)
	reach := j.reach(host)
	finding, _ := j.decide(reach)
	_, denied := j.rule(Deny, reach)
	switch {
	case finding.Effect == Allow, denied == no && j.approved(host):
		return sandbox.Permit{Allowed: true}
	case finding.Effect == Deny:
		return sandbox.Permit{Barred: finding.Reason}
	}
	return sandbox.Permit{}
}

// approved reports whether a host is among those that the call was allowed. A host that
// an ask rule singles out counts only if the call gave its exact name.
func (j *judge) approved(host string) bool {
	a := j.request.Access
	if slices.Contains(a.Hosts, host) || slices.Contains(a.WriteHosts, host) {
		return true
	}
	singlesOut := func(r Rule) bool {
		return r.effect == Ask && r.isAboutHosts() && coversHost(r.host, host) && !slices.Contains(a.Hosts, r.host)
	}
	return a.Names(host) && (j.Mode == ModeAll || !slices.ContainsFunc(j.Rules, singlesOut))
}

// HostDenial names a rule that denies reaching certain hosts, if there is one. Only belay's own proxy can hold it.
func (p Policy) HostDenial() string {
	for _, r := range p.Rules {
		if r.effect == Deny && r.isAboutHosts() {
			return r.describe()
		}
	}
	return ""
}

// fetches reports whether belay itself would reach the request's hosts, and not a command.
func (r Request) fetches() bool { return r.Command == "" && len(r.Access.Hosts) > 0 }

// fetcher gives the policy that decides on a fetch. A fetch changes nothing, so a
// read-only subagent may make any fetch that its parent could make without asking.
func (p Policy) fetcher() Policy {
	if p.delegator != nil {
		return *p.delegator
	}
	return p
}

// judgeFetch judges the tool, and its hosts as it would a confined command's. The rules
// on hosts hold with any sandbox or none, since belay makes the request.
func (p Policy) judgeFetch(r Request) Verdict {
	j := newJudge(p.fetcher(), r)
	j.add(j.call())
	for _, host := range r.Access.Hosts {
		reach := j.reach(host)
		reach.asks = "no rule or grant allows " + reach.subject
		j.add(reach)
	}
	v := j.verdict()
	if v.Effect == Ask && p.Mode == ModeNone {
		return Verdict{Effect: Deny, Reason: v.Reason + mayNotAsk, Findings: v.Findings}
	}
	return v
}

// fetchAccess lets a fetch that has been allowed be redirected to the hosts that a command could reach unasked.
func (p Policy) fetchAccess(r Request) sandbox.Access {
	a := r.Access
	a.Permit = func(host string) sandbox.Permit {
		permit := p.fetcher().permit(r, host)
		if permit == (sandbox.Permit{}) && p.Mode == ModeNone {
			permit.Barred = "no rule or grant allows " + hostName(useReach, host) + mayNotAsk
		}
		return permit
	}
	return a
}
