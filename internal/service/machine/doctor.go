package machine

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/assemble"
	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/resolve"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/session"
)

// Doctor says how sessions would run, and runs none.
type Doctor struct {
	parts    assemble.Assembler
	registry *owner.Registry
}

// Report says how a new session would run on this machine.
type Report struct {
	Paths    config.Paths
	Settings session.Settings
	Projects []config.Project
	Rules    int
	Warnings []string
	Withheld []string // Commands do not get the credentials in these variables.

	// Route says where requests to the model go, and where their key comes from.
	Route string

	ModelErr   error // This says why no model can be called.
	WatchErr   error // This says why the writes of commands are not watched, and are inferred from scans.
	SandboxErr error // This says why the machine cannot confine commands.

	// Limits says what the limits on commands are and how they are held. It is empty if commands do not run here.
	Limits string

	// FellBack says that commands would run unconfined, although nobody chose that.
	FellBack bool

	// Checks are the sandbox's promises, each as it was just seen to hold or not.
	Checks []assemble.SandboxCheck
}

// Examine checks the settings and tries the sandbox. It calls no model.
func (d Doctor) Examine(ctx context.Context, flags settings.Layer) (Report, error) {
	cfg, s, err := d.choose(flags)
	if err != nil {
		return Report{}, err
	}
	box, rules, err := d.parts.Guard(cfg, s, !cfg.NoWatch)
	if err != nil {
		return Report{}, err
	}
	defer box.Close()
	r := Report{Paths: d.parts.Home.Paths, Settings: s, Projects: cfg.Projects, Rules: len(rules.Rules), Warnings: cfg.Warnings, SandboxErr: d.parts.Home.CanConfine()}
	r.FellBack = s.Sandbox == "none" && flags.Over(cfg.Defaults).Sandbox != "none"
	r.Withheld = d.parts.Home.Environment(cfg, s).Withheld()
	r.Route, r.ModelErr = d.parts.Models.Examine(ctx, cfg, s)
	if rules.Confined && !config.IsRemote(s.Sandbox) {
		r.Checks = box.Inspect(ctx)
	}
	if !config.IsRemote(s.Sandbox) {
		r.Limits, _ = box.Limits(ctx) // The checks say why no command can start.
	}
	switch {
	case config.IsRemote(s.Sandbox):
		r.WatchErr = errors.New("commands run on another machine")
	case cfg.NoWatch:
		r.WatchErr = workspace.ErrNoWatch
	default:
		r.WatchErr = box.Watching(ctx)
	}
	return r, nil
}

// Explain judges a shell command as it would be in a new session or, given an
// ID, in that session as it stands. It does not run it.
func (d Doctor) Explain(ctx context.Context, id string, flags settings.Layer, command string) (policy.Verdict, session.Settings, error) {
	request := policy.Request{Tool: "bash", Command: command}
	if id != "" {
		log, err := d.registry.Load(ctx, id)
		if err != nil {
			return policy.Verdict{}, flags.Settings, err
		}
		state := log.State()
		for _, grant := range state.Grants {
			request.Grants = append(request.Grants, grant.Covers...)
		}
		flags = settings.Of(state.Settings)
	}
	cfg, s, err := d.choose(flags)
	if err != nil {
		return policy.Verdict{}, s, err
	}
	kept, err := d.parts.Home.Project(s).List()
	if err != nil {
		d.parts.Home.Warn(err.Error())
	}
	for _, grant := range kept {
		request.Grants = append(request.Grants, grant.Covers...)
	}
	verdict, err := d.parts.Judge(cfg, s, request)
	return verdict, s, err
}

// choose gives a new session's settings, even if they name no model.
func (d Doctor) choose(flags settings.Layer) (*config.Config, session.Settings, error) {
	if err := flags.Check("setting"); err != nil {
		return nil, flags.Settings, err
	}
	cfg, first, err := d.parts.Home.Create(flags)
	if errors.Is(err, resolve.ErrNoModel) {
		err = nil
	}
	return cfg, first.Settings, err
}
