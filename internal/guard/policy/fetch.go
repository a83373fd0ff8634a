package policy

import "github.com/belay/belay/internal/sandbox"

// fetches reports whether belay itself would reach the request's hosts, and not a command.
func (r Request) fetches() bool { return r.Command == "" && len(r.Access.Hosts) > 0 }

// fetcher gives the policy that decides on a fetch. A fetch changes nothing, so a
// read-only subagent may make those that its parent could make without asking.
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
