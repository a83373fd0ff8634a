package assemble

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/engine/native"
	"github.com/belay/belay/internal/guard/hook"
	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/prompt/schema"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/internal/workspace/journal"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Assembler makes sessions' parts.
type Assembler struct {
	Home    *Home
	Models  *Models
	Remotes *Remotes
}

// build is the making of one session's parts.
type build struct {
	home    *Home
	models  *Models
	remotes *Remotes

	id  string // The ID is empty for a sandbox that is not a session's own.
	cfg *config.Config
	s   session.Settings
	o   outfit
}

func (a Assembler) build(id string, cfg *config.Config, s session.Settings) build {
	return build{home: a.Home, models: a.Models, remotes: a.Remotes, id: id, cfg: cfg, s: s}
}

func (b build) env() Environment { return b.home.Environment(b.cfg, b.s) }

// Make makes a session's parts. It starts nothing, so they need no closing until a turn has run.
func (a Assembler) Make(order owner.Order) (parts turn.Parts, err error) {
	b := a.build(order.Session, order.Config, order.Settings)
	if b.o, err = b.openKit(order.Private); err != nil {
		return parts, err
	}
	for _, warning := range b.cfg.Warnings {
		a.Home.Warn(warning)
	}
	if parts, err = b.gate(0); err != nil {
		return parts, err
	}
	parts.Responder = order.Private.Responder
	if b.s.Agent != "" {
		parts, err = b.withAgent(parts)
	} else {
		parts, err = b.withEngine(parts, 0)
	}
	if err != nil {
		return parts, err
	}
	return withEditor(parts, b.s, order.Private.Editor), nil
}

// MakeGate makes the parts that judge an imported session's calls. An import keeps no kit.
func (a Assembler) MakeGate(order owner.Order) (turn.Parts, error) {
	return a.build(order.Session, order.Config, order.Settings).gate(0)
}

// Tools lists what the model of a session, or of a subagent at some depth, would be offered. It starts the session's MCP servers, and ends them.
func (a Assembler) Tools(ctx context.Context, order owner.Order, depth int) (offered []model.Tool, err error) {
	b := a.build(order.Session, order.Config, order.Settings)
	b.s.NoCheckpoints = true // Only a turn needs them.
	if b.o, err = b.openKit(order.Private); err != nil {
		return nil, err
	}
	parts, err := b.gate(depth)
	if err != nil {
		return nil, err
	}
	tools := parts.Tools
	if parts.Source != nil {
		more, _ := parts.Source.Tools(ctx)
		tools = append(tools, more...)
	}
	slices.SortStableFunc(tools, func(a, b tool.Tool) int { return cmp.Compare(a.Name, b.Name) })
	offered = []model.Tool{}
	for _, t := range slices.CompactFunc(tools, func(a, b tool.Tool) bool { return a.Name == b.Name }) {
		offered = append(offered, t.Tool)
	}
	return offered, errors.Join(context.Cause(ctx), parts.Close())
}

// withEngine adds the loop, and the way to make subagents one level deeper.
func (b build) withEngine(parts turn.Parts, depth int) (turn.Parts, error) {
	models, release, err := b.models.choices(b.cfg, b.s, b.o.Endpoint)
	if err != nil {
		return parts, err
	}
	loop := &native.Loop{Models: models, Retries: b.cfg.Retries, Custom: b.home.Loop}
	loop.Schema, err = schema.Compile(b.s.OutputSchema)
	closeRest, box, confined := parts.Close, parts.Sandbox, parts.Policy.Confined
	parts.Engine, parts.Close = loop, func() error {
		release()
		return closeRest()
	}
	parts.Spawn = func(own session.Settings) (turn.Parts, error) {
		sub := b
		sub.s = own
		child := turn.Parts{Sandbox: box, Policy: policy.Policy{Confined: confined}, Close: func() error { return nil }}
		if err := sub.equip(&child, depth+1 < b.cfg.TaskDepth); err != nil {
			return child, err
		}
		return sub.withEngine(child, depth+1)
	}
	return parts, err
}

// gate makes the parts that calls go through, which is all but the engine.
func (b build) gate(depth int) (turn.Parts, error) {
	changes, err := b.changes()
	if err != nil {
		return turn.Parts{}, err
	}
	var watch sandbox.Watcher
	if changes != nil && !b.cfg.NoWatch {
		watch = changes.Journal
	}
	host, rules, err := b.guard(b.id, watch)
	if err != nil {
		return turn.Parts{}, err
	}
	box, err := b.place(host, changes, &rules)
	if err != nil {
		return turn.Parts{}, err
	}
	servers, err := b.servers(watch)
	if err != nil {
		return turn.Parts{}, err
	}
	hooks, hookBox, err := b.hooks(box, watch)
	if err != nil {
		return turn.Parts{}, err
	}
	parts := turn.Parts{Sandbox: box, Policy: rules, Project: b.home.Project(b.s), Veto: b.o.veto(), Source: servers, Hooks: hooks, Changes: changes, Secrets: b.cfg.Secrets}
	parts.Variables = b.env().Secrets()
	parts.Shelve = host.Shelve
	parts.Outputs = b.outputFolder(box)
	parts.Policy.Outputs = parts.Outputs.Seen
	stop := func() (err error) {
		if servers != nil {
			err = servers.Close()
		}
		return errors.Join(err, hookBox.Close(), box.Close())
	}
	parts.Close = stop
	if changes != nil {
		parts.Close = func() error {
			defer b.home.Archive.Trim(b.cfg.UndoBudget, changes.Journal.Objects.Folder, changes.Scans.Folder)
			return changes.Close(context.WithoutCancel(b.home.life), stop)
		}
		changes.Busy = func() bool { return box.Busy() || hookBox.Busy() || servers != nil && watch != nil }
		if watch != nil {
			changes.Watching = host.Watching
		}
		if changes.Remote == nil {
			parts.Sandbox = journal.Box{Sandbox: box, Journal: changes.Journal}
		}
	}
	err = b.equip(&parts, depth < b.cfg.TaskDepth)
	return parts, err
}

// changes gives nil for a session that has no undo. A remote sandbox cannot do without its scans.
func (b build) changes() (*workspace.Recorder, error) {
	if b.s.NoCheckpoints && !config.IsRemote(b.s.Sandbox) {
		return nil, nil
	}
	return b.home.Archive.Recorder(b.home.life, b.id, b.s.Dir, b.home.Folders.Own(b.s.Dir) != "")
}

// guard makes a sandbox and a policy that agree on what is confined and private.
// The ID is empty for a sandbox that is not a session's own.
func (b build) guard(id string, watch sandbox.Watcher) (*local.Sandbox, policy.Policy, error) {
	// Beside a remote sandbox, this one runs what holds secrets, and is as the default would be.
	confined := b.s.Sandbox != "none" && (!config.IsRemote(b.s.Sandbox) || b.home.CanConfine() == nil)
	private := append(slices.Compact([]string{b.home.Paths.Home, b.home.Paths.Config}), b.othersLogins()...)
	own, err := config.SessionRules(b.s)
	if err != nil {
		return nil, policy.Policy{}, err
	}
	env := b.env().commands()
	user := b.home.user(b.s)
	var made, shelf, outputs string
	if id != "" {
		folder := b.home.Archive.Folder(id)
		made, shelf, user.Remotes = folder.Made(), folder.Shelf(), folder.Remotes()
		outputs = b.home.outputDir(id)
	}
	box, err := local.New(local.Options{
		Dir: b.s.Dir, Env: env, User: user, Confine: confined, Private: private, Outputs: outputs, Limits: b.cfg.Limits(),
		Watcher: watch, NoListener: b.cfg.NoWatch, GitNotes: b.home.Paths.Home + "/git-guard", Made: made, Shelf: shelf,
	})
	if err != nil {
		return nil, policy.Policy{}, err
	}
	p := policy.Policy{Mode: policy.Mode(b.s.Approve), Rules: slices.Concat(b.cfg.Rules, own), Confined: confined, Files: box, Env: env, Private: private}
	p.Watched = func() bool { return box.Watching(b.home.life) == nil }
	p.Enforcer = policy.NewEnforcer(p, local.CanHide, b.home.Warn)
	if p.Enforcer != nil { // The sandbox holds its commands to the rules on paths, and the policy relies on that.
		box.Obey(p.Enforcer)
	}
	return box, p, nil
}

// hooks gives the program's hooks and then the config's, and the sandbox in which the unconfined ones run.
func (b build) hooks(box sandbox.Sandbox, watch sandbox.Watcher) (hooks []hook.Hook, host sandbox.Sandbox, err error) {
	hooks, host = slices.Clone(b.home.Hooks), sandbox.Host(box)
	if slices.ContainsFunc(b.cfg.Hooks, func(h config.Hook) bool { return !h.Confined }) {
		if host, err = b.home.personalSandbox(b.cfg, host.Dir(), watch); err != nil {
			return nil, nil, err
		}
	}
	for _, h := range b.cfg.Hooks {
		where := host
		if h.Confined {
			where = box
		}
		hooks = append(hooks, hook.Hook{Name: h.Name, On: h.On, Tools: h.Tools, Timeout: h.Timeout, Run: hook.Command(h.Command, where), IsCommand: true})
	}
	// The log tells hooks apart by name, as it is after masking.
	taken := map[string]int{}
	for i, h := range hooks {
		name := b.home.Redactor.With(b.cfg.Secrets...).Text(h.Name)
		key := string(h.On) + name
		taken[key]++
		if taken[key] > 1 {
			name = fmt.Sprint(name, " #", taken[key])
		}
		hooks[i] = inStep(box, h)
		hooks[i].Name = name
	}
	return hooks, host, nil
}
