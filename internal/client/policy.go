package client

import (
	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/session"
)

// enforce has a sandbox hold its commands to a policy's rules on paths, and returns the policy that can rely on it.
func (c *Client) enforce(box *local.Sandbox, p policy.Policy) policy.Policy {
	p.Watched = func() bool { return box.Watching(c.life) == nil }
	if p.Enforcer = policy.NewEnforcer(p, local.CanHide, c.opts.Warn); p.Enforcer != nil {
		box.Obey(p.Enforcer)
	}
	return p
}

// judgeAsTurn gives the verdict that a turn with some settings would. It may start the sandbox's helper, but runs nothing.
func (c *Client) judgeAsTurn(cfg *config.Config, s session.Settings, r policy.Request) (policy.Verdict, error) {
	var watch sandbox.Watcher
	if !cfg.NoWatch && !s.NoCheckpoints {
		watch = indifferent{}
	}
	box, rules, err := c.guard("", cfg, s, watch)
	if err != nil {
		return policy.Verdict{}, err
	}
	defer box.Close()
	if def, _ := remoteSandbox(cfg, s); def != nil { // It has been checked.
		rules.Confined, rules.Watched, rules.Enforcer = def.Isolated, nil, nil
	} else if s.NoCheckpoints && rules.Mode == policy.ModeAuto {
		rules = rules.WithoutUndo()
	}
	return rules.Judge(r), nil
}
