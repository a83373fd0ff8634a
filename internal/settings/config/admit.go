package config

import (
	"cmp"

	"github.com/belay/belay/session"
)

// Admit lays what a request asks for over what its session has had, within a
// server's own settings. The result holds whole if it is given to [Config.Settings]
// as flags. It reports whether the endpoint is of a request's choosing, given whether it was.
func (c *Config) Admit(server, sofar, asked session.Settings, wasForeign bool, canConfine func() error) (s session.Settings, foreign bool, _ error) {
	own := overlay(c.defaults, server)
	bound, _, err := Confine(own, canConfine)
	if err != nil {
		return s, false, err
	}
	sofar.Allow, sofar.OutputSchema, sofar.LlamaArgs, sofar.NoCheckpoints = nil, "", nil, false
	if !wasForeign && sofar.Served != "" { // the server's endpoint may have moved since
		sofar.BaseURL = ""
	}
	own, sofar, asked = engine(own, sofar, asked)
	if asked.Agent != "" && asked.Agent == server.Agent { // a model that was given with an agent is meant for it
		own = overlay(own, server)
	}
	want := overlay(sofar, asked)
	foreign = asked.BaseURL != "" || wasForeign && want.BaseURL != ""
	if want.Agent == "" {
		own.Model = c.model(own)
	}
	if s = overlay(own, want); foreign && s.Model+s.Agent == "" {
		return s, false, ErrNoModel
	}
	s.LlamaArgs = server.LlamaArgs // the config's are added again

	s.Approve = stricter(approveModes, bound.Approve, want.Approve)
	if s.Sandbox, err = c.admitSandbox(bound.Sandbox, want.Sandbox); err != nil {
		return s, false, err
	}
	s.MaxSteps, s.MaxTokens, s.MaxCost = least(own.MaxSteps, want.MaxSteps), least(own.MaxTokens, want.MaxTokens), least(own.MaxCost, want.MaxCost)
	s.TimeoutMS, s.ApprovalTimeoutMS = least(own.TimeoutMS, want.TimeoutMS), least(own.ApprovalTimeoutMS, want.ApprovalTimeoutMS)
	if foreign { // a fallback of the same provider would get its URL too, but one of another the server's key and bill
		s.Fallback = want.Fallback
	}
	return s, foreign, nil
}

// Bound tightens the policy of an open turn to that of the server which now carries it on.
func (c *Config) Bound(server, s session.Settings, canConfine func() error) (session.Settings, error) {
	own, _, err := Confine(overlay(c.defaults, server), canConfine)
	if IsRemote(own.Sandbox) && !IsRemote(s.Sandbox) { // a turn cannot move to another machine
		own.Sandbox = defaultSandbox
	}
	if s.Approve = stricter(approveModes, own.Approve, s.Approve); err == nil {
		s.Sandbox, err = c.admitSandbox(own.Sandbox, s.Sandbox)
	}
	s.Allow, s.Ask, s.Deny = own.Allow, union(s.Ask, own.Ask), union(s.Deny, own.Deny)
	return s, err
}

func stricter(order []string, a, b string) string {
	if looser(order, a, b) {
		return b
	}
	return a
}

// least takes 0 as no limit.
func least[N int | int64 | float64](a, b N) N { return min(cmp.Or(a, b), cmp.Or(b, a)) }
