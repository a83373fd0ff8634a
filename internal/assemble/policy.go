package assemble

import (
	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/session"
)

// SandboxCheck is one promise of the sandbox, as it was just seen to hold or not.
type SandboxCheck = local.Check

// Guard makes a sandbox that is no session's, and the policy that a turn with some settings would have beside it. The caller closes the sandbox.
func (a Assembler) Guard(cfg *config.Config, s session.Settings, watched bool) (*local.Sandbox, policy.Policy, error) {
	var watch sandbox.Watcher
	if watched {
		watch = indifferent{}
	}
	return a.build("", cfg, s).guard("", watch)
}

// indifferent has commands watched as a session's are, and saves nothing.
type indifferent struct{}

func (indifferent) Before(sandbox.Write) error { return nil }
func (indifferent) Covers(string) bool         { return false }

// Judge gives the verdict that a turn with some settings would. It may start the sandbox's helper, but runs nothing.
func (a Assembler) Judge(cfg *config.Config, s session.Settings, r policy.Request) (policy.Verdict, error) {
	box, rules, err := a.Guard(cfg, s, !cfg.NoWatch && !s.NoCheckpoints)
	if err != nil {
		return policy.Verdict{}, err
	}
	defer box.Close()
	if def, _ := remoteSandbox(cfg, s); def != nil { // The settings have been checked.
		rules.Confined, rules.Watched, rules.Enforcer = def.Isolated, nil, nil
	} else if s.NoCheckpoints && rules.Mode == policy.ModeAuto {
		rules = rules.WithoutUndo()
	}
	return rules.Judge(r), nil
}
