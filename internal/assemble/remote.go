package assemble

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/hook"
	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/remote"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/internal/workspace/replica"
	"github.com/belay/belay/session"
)

// remoteSandbox gives the config of a session's sandbox, or nil if that is on this machine.
func remoteSandbox(cfg *config.Config, s session.Settings) (*config.Sandbox, error) {
	if !config.IsRemote(s.Sandbox) {
		return nil, nil
	}
	def, err := cfg.Sandbox(s.Sandbox)
	return &def, err
}

// place gives the sandbox in which a session's calls act, given this machine's, and fits the policy to it.
func (b build) place(host sandbox.Sandbox, changes *workspace.Recorder, rules *policy.Policy) (sandbox.Sandbox, error) {
	def, err := remoteSandbox(b.cfg, b.s)
	if def == nil || err != nil {
		return host, err
	}
	if rule := rules.HostDenial(); rule != "" && !deniesNetwork(*rules) {
		return nil, fmt.Errorf("%w setting: %s cannot be held in sandbox %s, whose commands do not go through belay's proxy", session.ErrInvalid, rule, def.Name)
	}
	m := machine{remotes: b.remotes, session: b.id, def: *def, offline: deniesNetwork(*rules)}
	if m.offline && !def.Daytona {
		return nil, fmt.Errorf("%w setting: a rule denies the network, which belay cannot take from commands in sandbox %s", session.ErrInvalid, def.Name)
	}
	if m.name, err = b.remotes.name(b.id); err != nil {
		return nil, err
	}
	r := replica.New(replica.Options{Local: changes.Scans, Host: host, Dir: remote.Workspace(m.folder()), Env: b.home.personalEnv, Passed: b.env().remote(), Outputs: b.home.outputDir(b.id), Open: m.open})
	changes.Remote = r
	rules.Files, rules.Env, rules.Confined = r, []string{"HOME=" + remote.Home(m.folder())}, def.Isolated
	rules.Watched, rules.Enforcer = nil, nil
	return r, nil
}

func deniesNetwork(p policy.Policy) bool {
	p.Mode, p.Confined = policy.ModeAsk, true
	v := p.Judge(policy.Request{Tool: "bash", Command: "true", Access: sandbox.Access{Network: true}})
	return slices.ContainsFunc(v.Findings, func(f policy.Finding) bool { return f.Subject == "network" && f.Effect == policy.Deny })
}

// inStep lets a hook on this machine see what a call has just done on another.
func inStep(box sandbox.Sandbox, h hook.Hook) hook.Hook {
	if r, ok := box.(*replica.Replica); ok && h.On == session.AfterCall {
		run := h.Run
		h.Run = func(ctx context.Context, in session.HookInput) (session.HookOutcome, error) {
			if err := r.Level(ctx); err != nil {
				return session.HookOutcome{}, err
			}
			return run(ctx, in)
		}
	}
	return h
}

// relocate turns instructions that were read on this machine into those for a session's sandbox.
func relocate(box sandbox.Sandbox, text string) string {
	r, ok := box.(*replica.Replica)
	if !ok {
		return text
	}
	here := r.Host().Dir()
	return strings.NewReplacer(
		fmt.Sprintf("\nWorkspace: %s (%s)", here, runtime.GOOS), "\nWorkspace: "+r.Dir()+" (linux)\n"+
			"This is a copy on another machine. Changes to its files reach the user, but not those to ignored dependency and build folders or to files over 16 MiB. "+
			"Commits, branches, tags, stashes and staging in a repository at its top reach the user too. "+
			"Git's config, remotes and hooks, an unfinished rebase and the history of repositories in subfolders do not.",
		`path="`+here+"/", `path="`+r.Dir()+"/",
	).Replace(text)
}
