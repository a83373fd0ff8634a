// Package config reads settings from files and the environment, and layers them.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/sandbox/limit"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/session"
)

// Config is what the files and the environment say for one workspace.
type Config struct {
	Retries          int
	FirstByteTimeout time.Duration // zero for the provider's default
	SilenceTimeout   time.Duration // likewise
	Retention        time.Duration // of sessions at rest; zero for ever
	UndoBudget       int64         // in bytes; zero for the default
	NoWatch          bool          // changes are inferred from scans

	Catalog   catalog.Catalog
	Hooks     []Hook
	TaskDepth int // how deep subagents may nest
	Servers   []Server
	Rules     []policy.Rule
	Projects  []Project
	Warnings  []string // about settings that were ignored
	PassEnv   []string // the variables that commands get although they hold credentials
	Secrets   []string // the values in it, or named by it, that must be masked

	defaults  session.Settings
	limits    limit.Set
	endpoints map[string]endpoint
	agents    map[string]agent.Profile
	sandboxes map[string]Sandbox
	env       Env
}

// Load reads the user's config.toml, then the project's, then the environment.
func Load(paths Paths, env Env, workspace string) (*Config, error) {
	c, err := loadLayers(paths, env, workspace)
	if errors.Is(err, session.ErrInvalid) { // it may quote a line into which a key was pasted
		err = usage(env.Mask(err.Error()))
	}
	return c, err
}

func loadLayers(paths Paths, env Env, workspace string) (*Config, error) {
	c := &Config{Retries: 6, TaskDepth: 2, env: env}
	user, err := readFile(filepath.Join(paths.Config, fileName))
	if err != nil {
		return nil, err
	}
	c.endpoints, c.agents, c.Retention = user.endpoints, user.agents, user.retention
	c.Catalog, c.Secrets = catalog.New(paths.Home, user.models), env.headerSecrets()
	c.UndoBudget = user.undoBudget
	for _, e := range c.endpoints {
		c.Secrets = append(c.Secrets, e.secrets(env)...)
	}
	c.PassEnv = user.passEnv
	c.addSandboxes(user)
	if err := c.add(user); err != nil {
		return nil, err
	}
	fromEnv, err := env.settings()
	if err != nil {
		return nil, err
	}
	if err := c.knownSandbox(fromEnv.Sandbox); err != nil {
		return nil, fmt.Errorf("%w BELAY_SANDBOX: %w", session.ErrInvalid, err)
	}
	if err := c.addProjects(paths, workspace, fromEnv); err != nil {
		return nil, err
	}
	c.defaults = overlay(c.defaults, fromEnv)
	return c, c.addServers(paths, workspace)
}

func (c *Config) add(f file) error {
	for i, name := range append([]string{f.Model}, f.Fallback...) {
		if err := c.checkProvider(name); err != nil {
			return fmt.Errorf("%w config: %s:%d: %w", session.ErrInvalid, f.path, f.places[[]string{"model", "fallback"}[min(i, 1)]], err)
		}
	}
	if err := c.knownSandbox(f.Sandbox); err != nil {
		return fmt.Errorf("%w config: %s:%d: %w", session.ErrInvalid, f.path, f.places["sandbox"], err)
	}
	c.defaults = overlay(c.defaults, f.Settings)
	c.Rules = slices.Concat(c.Rules, f.rules[policy.Allow], f.rules[policy.Ask], f.rules[policy.Deny])
	c.limits = f.limits.Or(c.limits)
	c.NoWatch = c.NoWatch || f.noWatch
	c.FirstByteTimeout = cmp.Or(f.firstByteTimeout, c.FirstByteTimeout)
	c.SilenceTimeout = cmp.Or(f.silenceTimeout, c.SilenceTimeout)
	if c.Hooks = append(c.Hooks, f.hooks...); f.taskDepth >= 0 {
		c.TaskDepth = f.taskDepth
	}
	if f.retries >= 0 {
		c.Retries = f.retries
	}
	return nil
}

// Settings gives those of a session's next turn: the flags, over what the
// session has used so far, over the defaults. A session never inherits a policy
// looser than the default, so "--approve all" is not kept for the next prompt.
// Approve and Sandbox stay empty if nothing chooses them: see [Confine].
func (c *Config) Settings(sofar, flags session.Settings) (session.Settings, error) {
	if flags.Served != "" { // [Config.Admit] has done the layering
		sofar = session.Settings{}
	}
	if !looser(approveModes, cmp.Or(c.defaults.Approve, defaultApprove), sofar.Approve) {
		sofar.Approve = ""
	}
	sofar.Sandbox = c.keptSandbox(sofar.Sandbox)
	sofar.OutputSchema, sofar.NoCheckpoints, sofar.Skills, sofar.AskUser = "", false, nil, false
	sofar.Allow, sofar.MaxCost, sofar.MaxSteps, sofar.MaxTokens, sofar.TimeoutMS, sofar.NoCompaction = nil, 0, 0, 0, 0, false
	// A provider and its endpoint go together: the session's, or else the defaults'.
	defaults, sofar, flags := engine(c.defaults, sofar, flags)
	if flags.Model != "" && providerOf(flags.Model) != providerOf(sofar.Model) {
		sofar.Model, sofar.BaseURL, sofar.ContextWindow, sofar.ToolCalls = "", "", 0, ""
	} else if sofar.Model != "" {
		defaults.BaseURL = ""
	}
	if sofar.Model != cmp.Or(flags.Model, sofar.Model) {
		sofar.LlamaArgs = nil // they may name an adapter for that model
	}
	if len(flags.LlamaArgs) > 0 {
		if slices.Equal(flags.LlamaArgs, []string{""}) {
			flags.LlamaArgs = nil
		}
		sofar.LlamaArgs, flags.LlamaArgs = nil, slices.Concat(defaults.LlamaArgs, flags.LlamaArgs)
	}
	s := overlay(overlay(defaults, sofar), flags)
	if named := c.endpoints[providerOf(s.Model)].hasOwnURL(); named || LoadsFile(flags.Model) && flags.Model != defaults.Model && flags.Model != sofar.Model {
		// It has a place of its own, which only a flag overrides.
		if s.BaseURL = flags.BaseURL; named && SameProvider(s.Model, sofar.Model) {
			s.BaseURL = cmp.Or(flags.BaseURL, sofar.BaseURL)
		}
	}
	if s.Agent != "" { // which has a model of its own
		s.Model = cmp.Or(s.Model, c.agents[s.Agent].Model)
		return s, nil
	} else if s.Model = c.model(s); s.Model == "" {
		return s, ErrNoModel
	}
	if s.BaseURL == "" && (providerOf(s.Model) == "openai" || providerOf(s.Model) == "openai-responses") {
		s.BaseURL = strings.TrimSpace(c.env.Get("OPENAI_BASE_URL"))
		return s, Check(s, "OPENAI_BASE_URL")
	}
	return s, nil
}

// Imported gives the arguments of [Config.Settings] for a session from another
// machine. It keeps what restricts or shapes a turn, and nothing that says where code goes.
func (c *Config) Imported(theirs, flags session.Settings) (sofar, _ session.Settings) {
	kept := session.Settings{
		Thinking: theirs.Thinking, MaxOutput: theirs.MaxOutput, OutputSchema: theirs.OutputSchema, Ask: theirs.Ask, Deny: theirs.Deny,
		MaxSteps: theirs.MaxSteps, MaxTokens: theirs.MaxTokens, MaxCost: theirs.MaxCost, TimeoutMS: theirs.TimeoutMS,
	}
	ours, provider := c.provider(overlay(c.defaults, flags)), providerOf(theirs.Model)
	if vendor, known := builtIn(provider); provider != "llama" && (provider == ours || ours == "" && known && vendor.NeedsKey) {
		kept.Model = theirs.Model
	}
	return session.Settings{Approve: theirs.Approve, Sandbox: localSandbox(theirs.Sandbox)}, overlay(kept, flags)
}

// model names the one that settings choose, or else the one that a key does.
func (c *Config) model(s session.Settings) string {
	if s.Model == "" {
		return c.defaultModel(s.BaseURL)
	}
	return s.Model
}

// Confine settles the sandbox and the mode, given a test of whether this machine
// can confine commands. If it cannot, a sandbox that was asked for is an error,
// and the default gives way to asking, with a warning.
func Confine(s session.Settings, available func() error) (_ session.Settings, warning string, _ error) {
	if s.Sandbox != "none" && !IsRemote(s.Sandbox) {
		switch err := available(); {
		case err == nil:
			s.Sandbox = defaultSandbox
		case s.Sandbox != "":
			return s, "", usage(fmt.Sprintf("the sandbox is not available here: %v\nTo run commands unconfined, give --sandbox none.", err))
		default:
			s.Sandbox = "none"
			if s.Approve == "" || s.Approve == defaultApprove {
				s.Approve = "ask"
			}
			warning = fmt.Sprintf("commands run unconfined, with --approve %s, because the sandbox is not available here: %v", s.Approve, err)
		}
	}
	if s.Approve == "" && s.Sandbox == "none" {
		s.Approve = "ask"
	}
	s.Approve = cmp.Or(s.Approve, defaultApprove)
	return s, warning, nil
}

// ErrNoModel says, in two lines, how to choose a model.
var ErrNoModel error = usage("no model is set. Set OPENAI_API_KEY, ANTHROPIC_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY,\n" +
	"or name your own server: --model openai/NAME --base-url http://localhost:8080/v1")

// usage is a [session.ErrInvalid] in words of its own.
type usage string

func (u usage) Error() string { return string(u) }
func (usage) Unwrap() error   { return session.ErrInvalid }

// overlay lays the settings that are set in upper over lower.
func overlay(lower, upper session.Settings) session.Settings {
	if upper.Model != "" && lower.Model != "" && upper.Model != lower.Model {
		lower.ContextWindow, lower.ToolCalls = 0, ""
		if providerOf(upper.Model) != providerOf(lower.Model) {
			lower.BaseURL = "" // or one vendor's key would go to another's endpoint
		}
	}
	if len(upper.Fallback) == 0 {
		upper.Fallback = lower.Fallback
	}
	if upper.Kit == nil {
		upper.Kit = lower.Kit
	}
	if len(upper.LlamaArgs) == 0 {
		upper.LlamaArgs = lower.LlamaArgs
	}
	return session.Settings{
		LlamaArgs:     upper.LlamaArgs,
		ToolCalls:     cmp.Or(upper.ToolCalls, lower.ToolCalls),
		Fallback:      upper.Fallback,
		Dir:           cmp.Or(upper.Dir, lower.Dir),
		Model:         cmp.Or(upper.Model, lower.Model),
		BaseURL:       cmp.Or(upper.BaseURL, lower.BaseURL),
		ContextWindow: cmp.Or(upper.ContextWindow, lower.ContextWindow),
		Approve:       cmp.Or(upper.Approve, lower.Approve),
		Agent:         cmp.Or(upper.Agent, lower.Agent),
		Sandbox:       cmp.Or(upper.Sandbox, lower.Sandbox),

		Thinking:      cmp.Or(upper.Thinking, lower.Thinking),
		MaxOutput:     cmp.Or(upper.MaxOutput, lower.MaxOutput),
		NoCompaction:  upper.NoCompaction || lower.NoCompaction,
		NoCheckpoints: upper.NoCheckpoints || lower.NoCheckpoints,
		MaxCost:       cmp.Or(upper.MaxCost, lower.MaxCost),
		OutputSchema:  cmp.Or(upper.OutputSchema, lower.OutputSchema),
		MaxSteps:      cmp.Or(upper.MaxSteps, lower.MaxSteps),
		MaxTokens:     cmp.Or(upper.MaxTokens, lower.MaxTokens),
		TimeoutMS:     cmp.Or(upper.TimeoutMS, lower.TimeoutMS),

		ApprovalTimeoutMS: cmp.Or(upper.ApprovalTimeoutMS, lower.ApprovalTimeoutMS),

		Served:  upper.Served,
		Kit:     upper.Kit,
		AskUser: upper.AskUser || lower.AskUser,
		Skills:  union(lower.Skills, upper.Skills),
		Allow:   union(lower.Allow, upper.Allow),
		Ask:     union(lower.Ask, upper.Ask),
		Deny:    union(lower.Deny, upper.Deny),
	}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
