package client

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/session"
)

// Report says how a new session would run on this machine.
type Report struct {
	Paths    config.Paths
	Settings session.Settings
	Projects []config.Project
	Rules    int
	Warnings []string
	Withheld []string // the variables whose credentials commands do not get

	// Route says where requests to the model go, and where their key comes from.
	Route string

	ModelErr   error // why there is no model that can be called
	WatchErr   error // why the writes of commands are not watched, and are inferred from scans
	SandboxErr error // why this machine cannot confine commands

	// Limits says what the limits on commands are and how they are held. It is empty if commands do not run here.
	Limits string

	// FellBack says that commands would run unconfined, although nobody chose that.
	FellBack bool

	// Checks are the sandbox's promises, each as it was just seen to hold or not.
	Checks []local.Check
}

// Doctor examines the settings and tries the sandbox. It calls no model.
func (c *Client) Doctor(ctx context.Context, flags session.Settings) (Report, error) {
	cfg, s, err := c.examine(flags)
	if err != nil {
		return Report{}, err
	}
	var watch sandbox.Watcher
	if !cfg.NoWatch {
		watch = indifferent{}
	}
	box, rules, err := c.guard("", cfg, s, watch)
	if err != nil {
		return Report{}, err
	}
	defer box.Close()
	r := Report{Paths: c.paths, Settings: s, Projects: cfg.Projects, Rules: len(rules.Rules), Warnings: cfg.Warnings, SandboxErr: c.canConfine()}
	asked, _ := cfg.Settings(session.Settings{}, flags) // It fails only for want of a model.
	r.FellBack = s.Sandbox == "none" && asked.Sandbox != "none"
	r.Withheld = c.withheld(cfg, s)
	r.Route, r.ModelErr = c.examineModel(ctx, cfg, s)
	if rules.Confined && !config.IsRemote(s.Sandbox) {
		r.Checks = box.Inspect(ctx)
	}
	if !config.IsRemote(s.Sandbox) {
		r.Limits, _ = box.Limits(ctx) // The checks say why no command can start.
	}
	switch {
	case config.IsRemote(s.Sandbox):
		r.WatchErr = errors.New("commands run on another machine")
	case watch == nil:
		r.WatchErr = errNoWatch
	default:
		r.WatchErr = box.Watching(ctx)
	}
	return r, nil
}

// indifferent has commands watched as a session's are, and saves nothing.
type indifferent struct{}

func (indifferent) Before(sandbox.Write) error { return nil }
func (indifferent) Covers(string) bool         { return false }

// Explain judges a shell command as it would be in a new session or, given an
// ID, in that session as it stands. It does not run it.
func (c *Client) Explain(ctx context.Context, id string, flags session.Settings, command string) (policy.Verdict, session.Settings, error) {
	request := policy.Request{Tool: "bash", Command: command}
	if id != "" {
		log, err := c.load(ctx, id)
		if err != nil {
			return policy.Verdict{}, flags, err
		}
		state := log.State()
		for _, grant := range state.Grants {
			request.Grants = append(request.Grants, grant.Covers...)
		}
		flags = state.Settings
	}
	cfg, s, err := c.examine(flags)
	if err != nil {
		return policy.Verdict{}, s, err
	}
	kept, err := c.project(s).List()
	if err != nil {
		c.opts.Warn(err.Error())
	}
	for _, grant := range kept {
		request.Grants = append(request.Grants, grant.Covers...)
	}
	verdict, err := c.judgeAsTurn(cfg, s, request)
	return verdict, s, err
}

// examine is choose for when no model is needed.
func (c *Client) examine(flags session.Settings) (*config.Config, session.Settings, error) {
	if err := Check(flags); err != nil {
		return nil, flags, err
	}
	cfg, s, err := c.choose(session.Settings{}, flags)
	if errors.Is(err, config.ErrNoModel) {
		err = nil
	}
	return cfg, s, err
}

// Projects lists the project config files that apply to a workspace.
func (c *Client) Projects(dir string) ([]config.Project, error) {
	cfg, _, err := c.config(dir)
	if err != nil {
		return nil, err
	}
	return cfg.Projects, nil
}
