package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/engine/native"
	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/prompt/schema"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/delegate"
	"github.com/belay/belay/internal/tool/files"
	"github.com/belay/belay/internal/tool/plan"
	"github.com/belay/belay/internal/tool/shell"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/internal/workspace/journal"
	"github.com/belay/belay/session"
)

// CustomModel names, in a session's settings, a model that [Options.Model] runs.
func CustomModel(name string) string { return config.Custom + "/" + name }

// Check refuses settings with a value that can never work.
func Check(s session.Settings) error { return config.Check(s, "setting") }

// Milliseconds gives a time as it stands in settings.
func Milliseconds(d time.Duration) int64 { return config.Milliseconds(d) }

// config reads a workspace's config, and gives its real path.
func (c *Client) config(dir string) (*config.Config, string, error) {
	box, err := local.New(local.Options{Dir: dir})
	if err != nil {
		return nil, "", fmt.Errorf("%w %w", session.ErrInvalid, err)
	}
	cfg, err := config.Load(c.paths, c.env, box.Dir())
	return cfg, box.Dir(), err
}

// choose gives the settings of a session's next turn.
func (c *Client) choose(sofar, flags session.Settings) (cfg *config.Config, s session.Settings, err error) {
	if cfg, flags.Dir, err = c.config(cmp.Or(flags.Dir, sofar.Dir, ".")); err != nil {
		return nil, s, err
	}
	s, noModel := cfg.Settings(withoutEditor(sofar), flags)
	s, warning, err := config.Confine(s, c.canConfine)
	if err == nil {
		s, err = cfg.Place(s)
	}
	if warning != "" && noModel == nil {
		cfg.Warnings = append(cfg.Warnings, warning)
	}
	// They are logged, and a masked one would lead a later process astray.
	for _, value := range slices.Concat([]string{s.Dir, s.Model, s.BaseURL, s.OutputSchema}, s.Fallback, s.LlamaArgs, s.Allow, s.Ask, s.Deny) {
		if masked := c.redactor.Text(value); masked != value {
			err = fmt.Errorf("%w setting: %s holds a secret, and a session's settings are stored", session.ErrInvalid, masked)
		}
	}
	return cfg, s, cmp.Or(err, noModel)
}

// wire makes a session's parts. It starts nothing, so they need no closing until
// a turn has run.
func (c *Client) wire(id string, cfg *config.Config, s session.Settings, private Private) (turn.Parts, error) {
	o, err := c.openKit(cfg, s, private)
	if err != nil {
		return turn.Parts{}, err
	}
	o = private.Editor.adopt(o)
	for _, warning := range cfg.Warnings {
		c.opts.Warn(warning)
	}
	parts, err := c.gate(id, cfg, s, o, 0)
	if err != nil {
		return parts, err
	}
	if private.Responder != nil {
		parts.Responder = private.Responder
	}
	if s.Agent != "" {
		parts, err = c.withAgent(id, parts, cfg, s, o)
	} else {
		parts, err = c.withEngine(parts, cfg, s, o, 0)
	}
	if err != nil {
		return parts, err
	}
	return c.withEditor(parts, s, private.Editor), nil
}

// withEngine adds the loop, and the way to make subagents one level deeper.
func (c *Client) withEngine(parts turn.Parts, cfg *config.Config, s session.Settings, o outfit, depth int) (turn.Parts, error) {
	models, release, err := c.models(cfg, s, o)
	if err != nil {
		return parts, err
	}
	loop := &native.Loop{Models: models, Retries: cfg.Retries, Custom: c.opts.Loop}
	loop.Schema, err = schema.Compile(s.OutputSchema)
	closeRest, box, confined := parts.Close, parts.Sandbox, parts.Policy.Confined
	parts.Engine, parts.Close = loop, func() error {
		release()
		return closeRest()
	}
	parts.Spawn = func(s session.Settings) (turn.Parts, error) {
		child := turn.Parts{Sandbox: box, Policy: policy.Policy{Confined: confined}, Close: func() error { return nil }}
		if err := c.equip(&child, s, o, depth+1 < cfg.TaskDepth); err != nil {
			return child, err
		}
		return c.withEngine(child, cfg, s, o, depth+1)
	}
	return parts, err
}

// gate makes the parts that calls go through, which is all but the engine.
func (c *Client) gate(id string, cfg *config.Config, s session.Settings, o outfit, depth int) (turn.Parts, error) {
	changes, err := c.changes(id, s)
	if err != nil {
		return turn.Parts{}, err
	}
	watch := writeWatcher(cfg, changes)
	host, rules, err := c.guard(id, cfg, s, watch)
	if err != nil {
		return turn.Parts{}, err
	}
	box, err := c.place(id, cfg, s, host, changes, &rules)
	if err != nil {
		return turn.Parts{}, err
	}
	servers, err := c.servers(cfg, s, o, watch)
	if err != nil {
		return turn.Parts{}, err
	}
	hooks, hookBox, err := c.hooks(cfg, box, watch)
	if err != nil {
		return turn.Parts{}, err
	}
	parts := turn.Parts{Sandbox: box, Policy: rules, Project: c.project(s), Veto: o.veto(), Source: servers, Hooks: hooks, Changes: changes, Responder: c.opts.Responder, Secrets: cfg.Secrets}
	parts.Variables = c.variables(cfg, s)
	parts.Shelve = host.Shelve
	parts.Outputs = c.outputFolder(id, s, box)
	parts.Policy.Outputs = parts.Outputs.Seen
	stop := func() (err error) {
		if servers != nil {
			err = servers.Close()
		}
		return errors.Join(err, hookBox.Close(), box.Close())
	}
	if parts.Close = stop; changes != nil {
		parts.Close = func() error {
			defer c.trim(cfg, changes.Journal.Objects.Folder, changes.Scans.Folder)
			return changes.Close(context.WithoutCancel(c.life), stop)
		}
		changes.Busy = func() bool { return box.Busy() || hookBox.Busy() || servers != nil && watch != nil }
		if watch != nil {
			changes.Watching = host.Watching
		}
		if changes.Remote == nil {
			parts.Sandbox = journal.Box{Sandbox: box, Journal: changes.Journal}
		}
	}
	err = c.equip(&parts, s, o, depth < cfg.TaskDepth)
	return parts, err
}

// changes gives nil for a session that has no undo. A remote sandbox cannot do without its scans.
func (c *Client) changes(id string, s session.Settings) (*workspace.Recorder, error) {
	if s.NoCheckpoints && !config.IsRemote(s.Sandbox) {
		return nil, nil
	}
	return c.recorder(id, s.Dir)
}

// guard makes a sandbox and a policy that agree on what is confined and private.
// The ID is empty for a sandbox that is not a session's own.
func (c *Client) guard(id string, cfg *config.Config, s session.Settings, watch sandbox.Watcher) (*local.Sandbox, policy.Policy, error) {
	// Beside a remote sandbox, this one runs what holds secrets, and is as the default would be.
	confined := s.Sandbox != "none" && (!config.IsRemote(s.Sandbox) || c.canConfine() == nil)
	private := append(slices.Compact([]string{c.paths.Home, c.paths.Config}), c.othersLogins(cfg, s)...)
	own, err := config.SessionRules(s)
	if err != nil {
		return nil, policy.Policy{}, err
	}
	env := c.commandEnv(cfg, s)
	user := c.user(s)
	var made, shelf, outputs string
	if id != "" {
		made, shelf = c.saved().Session(id).Made(), c.saved().Session(id).Shelf()
		user.Remotes = c.saved().Session(id).Remotes()
		outputs = c.outputDir(id)
	}
	box, err := local.New(local.Options{
		Dir: s.Dir, Env: env, User: user, Confine: confined, Private: private, Outputs: outputs, Limits: cfg.Limits(),
		Watcher: watch, NoListener: cfg.NoWatch, GitNotes: c.paths.Home + "/git-guard", Made: made, Shelf: shelf,
	})
	if err != nil {
		return nil, policy.Policy{}, err
	}
	return box, c.enforce(box, policy.Policy{
		Mode: policy.Mode(s.Approve), Rules: slices.Concat(cfg.Rules, own),
		Confined: confined, Files: box, Env: env, Private: private,
	}), nil
}

// equip adds instructions and tools. The program's own come first, and so replace any of the same name.
func (c *Client) equip(parts *turn.Parts, s session.Settings, o outfit, delegates bool) error {
	brief, skills, err := c.briefing(parts.Sandbox, s, o)
	if err != nil {
		return err
	}
	tools := slices.Concat(c.opts.Tools, skills)
	if s.AskUser && s.Approve != string(policy.ModeNone) && !o.Permissions.NoAsking {
		tools = append(tools, delegate.AskUser())
	}
	if !c.opts.NoBuiltins && s.Agent == "" {
		tools = append(tools, c.webTools(s, o)...)
		tools = append(tools, patchTools(s, o, tools)...)
		tools = append(tools, slices.DeleteFunc(builtins(parts.Policy.Confined && !config.IsRemote(s.Sandbox), delegates), func(t tool.Tool) bool { return !o.Offers(t.Name) })...)
	}
	parts.Instructions = brief
	if slices.ContainsFunc(tools, func(t tool.Tool) bool { return t.Builtin }) {
		parts.Place = c.surroundings(parts.Sandbox, s)
	}
	parts.Tools, err = o.equip(explainWithheld(tools, o.withheld))
	return err
}

func builtins(confined, delegates bool) []tool.Tool {
	commands := shell.Tools
	if confined {
		commands = shell.ConfinedTools
	}
	tools := slices.Concat(files.Tools(), commands(), []tool.Tool{plan.Tool()})
	if delegates {
		tools = append(tools, delegate.Task())
	}
	for i := range tools {
		tools[i].Builtin = true
	}
	return tools
}
