package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/session"
)

// Settings gives those of a session's next turn: the flags, over what the
// session has used so far, over the defaults. A session never inherits a policy
// looser than the default, so "--approve all" is not kept for the next prompt.
// Approve and Sandbox stay empty if nothing chooses them: see [Confine].
func (c *Config) Settings(sofar, flags session.Settings) (session.Settings, error) {
	if flags.Served != "" { // [Config.Admit] has done the layering
		sofar = session.Settings{}
	}
	if !looser(approveModes, cmp.Or(c.Defaults.Settings.Approve, defaultApprove), sofar.Approve) {
		sofar.Approve = ""
	}
	sofar.Sandbox = c.keptSandbox(sofar.Sandbox)
	sofar.OutputSchema, sofar.NoCheckpoints, sofar.Skills, sofar.AskUser = "", false, nil, false
	sofar.Allow, sofar.MaxCost, sofar.MaxSteps, sofar.MaxTokens, sofar.TimeoutMS, sofar.NoCompaction = nil, 0, 0, 0, 0, false
	// A provider and its endpoint go together: the session's, or else the defaults'.
	defaults, sofar, flags := engine(c.Defaults.Settings, sofar, flags)
	if flags.Model != "" && settings.Provider(flags.Model) != settings.Provider(sofar.Model) {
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
	if named := c.HasOwnURL(s.Model); named || LoadsFile(flags.Model) && flags.Model != defaults.Model && flags.Model != sofar.Model {
		// It has a place of its own, which only a flag overrides.
		if s.BaseURL = flags.BaseURL; named && SameProvider(s.Model, sofar.Model) {
			s.BaseURL = cmp.Or(flags.BaseURL, sofar.BaseURL)
		}
	}
	if s.Agent != "" { // which has a model of its own
		s.Model = cmp.Or(s.Model, c.agents[s.Agent].Model)
		return s, nil
	} else if s.Model = c.Model(settings.Of(s)); s.Model == "" {
		return s, ErrNoModel
	}
	if s.BaseURL == "" && (settings.Provider(s.Model) == "openai" || settings.Provider(s.Model) == "openai-responses") {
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
	ours, provider := c.provider(settings.Of(overlay(c.Defaults.Settings, flags))), settings.Provider(theirs.Model)
	if vendor, known := builtIn(provider); provider != "llama" && (provider == ours || ours == "" && known && vendor.NeedsKey) {
		kept.Model = theirs.Model
	}
	return session.Settings{Approve: theirs.Approve, Sandbox: localSandbox(theirs.Sandbox)}, overlay(kept, flags)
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
			return s, "", Usage(fmt.Sprintf("the sandbox is not available here: %v\nTo run commands unconfined, give --sandbox none.", err))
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
var ErrNoModel error = Usage("no model is set. Set OPENAI_API_KEY, ANTHROPIC_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY,\n" +
	"or name your own server: --model openai/NAME --base-url http://localhost:8080/v1")

// overlay lays the settings that are set in upper over lower.
func overlay(lower, upper session.Settings) session.Settings {
	if upper.Model != "" && lower.Model != "" && upper.Model != lower.Model {
		lower.ContextWindow, lower.ToolCalls = 0, ""
		if settings.Provider(upper.Model) != settings.Provider(lower.Model) {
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

// forAgent takes from inherited settings what was meant for another engine. Its model stays if one is asked for, to keep its endpoint.
func forAgent(s, asked session.Settings) session.Settings {
	if asked.Model == "" {
		s.Model, s.BaseURL, s.ContextWindow = "", "", 0
	}
	s.Fallback, s.LlamaArgs, s.ToolCalls, s.MaxOutput, s.Thinking = nil, nil, "", 0, ""
	return s
}

// engine settles which agent runs a turn, and has the session's settings and the defaults fit it.
func engine(defaults, sofar, flags session.Settings) (_, _, _ session.Settings) {
	name := cmp.Or(flags.Agent, sofar.Agent)
	if sofar.Dir == "" && flags.Served == "" { // a session keeps its engine when the default changes
		name = cmp.Or(name, defaults.Agent)
	}
	if name == settings.Native {
		name = ""
	}
	if name != sofar.Agent {
		sofar = forAgent(sofar, flags)
	}
	if name != "" {
		defaults = forAgent(defaults, overlay(sofar, flags))
	}
	defaults.Agent, sofar.Agent, flags.Agent = name, name, name
	return defaults, sofar, flags
}

// Place refuses settings that their sandbox cannot honour. On a machine that is not isolated, auto asks.
func (c *Config) Place(s session.Settings) (session.Settings, error) {
	if !IsRemote(s.Sandbox) {
		return s, nil
	}
	box, err := c.Sandbox(s.Sandbox)
	if err == nil && s.NoCheckpoints {
		err = Usage("a remote sandbox needs checkpoints, which bring its changes back, and they are turned off")
	}
	if !box.Isolated && s.Approve == defaultApprove {
		s.Approve = "ask"
	}
	return s, err
}

// admitSandbox gives the sandbox of a request to a server. One that names another machine gets it or is refused.
func (c *Config) admitSandbox(server, asked string) (string, error) {
	switch {
	case !IsRemote(asked) && IsRemote(server):
		return server, nil
	case !IsRemote(asked):
		return stricter(sandboxes, server, asked), nil
	}
	box, err := c.Sandbox(asked)
	if err == nil && !box.Isolated && asked != server && server != "none" {
		err = Usage(fmt.Sprintf("sandbox %s is not isolated, so it is looser than this server's own", asked))
	}
	return asked, err
}

// keptSandbox gives what a session's next turn inherits of its sandbox: another machine, or what is stricter than the default.
func (c *Config) keptSandbox(sofar string) string {
	usual := cmp.Or(c.Defaults.Settings.Sandbox, defaultSandbox)
	if IsRemote(sofar) || sofar == defaultSandbox && usual != defaultSandbox {
		return sofar
	}
	return ""
}

// localSandbox gives "" for another machine.
func localSandbox(name string) string {
	if IsRemote(name) {
		return ""
	}
	return name
}

// Admit lays what a request asks for over what its session has had, within a
// server's own settings. The result holds whole if it is given to [Config.Settings]
// as flags. It reports whether the endpoint is of a request's choosing, given whether it was.
func (c *Config) Admit(server, sofar, asked session.Settings, wasForeign bool, canConfine func() error) (s session.Settings, foreign bool, _ error) {
	own := overlay(c.Defaults.Settings, server)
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
		own.Model = c.Model(settings.Of(own))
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
	own, _, err := Confine(overlay(c.Defaults.Settings, server), canConfine)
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

var approveModes = settings.Find("approve").Choices

const defaultApprove, defaultSandbox = "auto", "os"

func looser(order []string, a, b string) bool { return slices.Index(order, a) < slices.Index(order, b) }

// Check refuses settings with a value that can never work.
func Check(s session.Settings, source string) error { return settings.Of(s).Check(source) }

// Milliseconds rounds up.
func Milliseconds(d time.Duration) int64 { return settings.Milliseconds(d) }

// ApproveModes lists the values of the approve setting.
func ApproveModes() []string { return approveModes }

// CheckPassEnv refuses a variable that may not be passed on.
func CheckPassEnv(name string) error { return settings.CheckPassEnv(name) }
