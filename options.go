package belay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/belay/belay/internal/guard/hook"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Options configures a [Runtime]. What is left empty comes from config.toml and
// the environment, as it does for the belay command.
type Options struct {
	// Home holds the sessions and config.toml.
	Home string

	// Env, as KEY=value, is where settings and keys are looked for and, less
	// every credential, what commands get. If it is nil, the process's is used.
	Env []string

	// PassEnv names the variables of Env that commands get although they hold credentials.
	PassEnv []string

	// Dir is the workspace: by default a session's own, and for a new one the
	// current directory.
	Dir string

	Model   string // Model is PROVIDER/ID. With CustomModel, it may be any name.
	BaseURL string
	APIKey  string // APIKey is for Model's provider, and overrides that provider's variable.

	// Key is asked before each request, so that keys can expire or rotate. It
	// returns "" to use APIKey or the variable. A [model.Error] from it is
	// retried as one from the provider would be.
	Key func(ctx context.Context, provider string) (string, error)

	// Fallback lists the models that take a turn over, in order, when one is down or out of quota.
	Fallback []string

	Thinking        model.Thinking
	MaxOutputTokens int      // MaxOutputTokens limits each reply.
	ContextWindow   int      // ContextWindow is in tokens, and overrides what the catalogue or the server says.
	TextToolCalls   bool     // TextToolCalls is for a model that has no tool calls of its own.
	LlamaArgs       []string // LlamaArgs go to a llama-server that belay starts.

	Budget     Budget
	Compaction Compaction

	// Retry replaces the policy for failed requests, whatever their class but
	// [model.Overflow]. Attempts count from 1. If it gives up on an outage, a
	// rate limit or a quota, the next fallback takes over.
	Retry func(attempt int, err *model.Error) (wait time.Duration, again bool)

	// OnRequest and OnResponse see every attempt, those for summaries too. They
	// hold the turn up, and must change nothing. The reply is as the model gave
	// it, with no secret masked; beside an error it has only the model's name.
	OnRequest  func(ctx context.Context, modelName string, req *model.Request)
	OnResponse func(ctx context.Context, req *model.Request, reply session.StepFinished, err error)

	// CustomModel is used in place of a provider.
	CustomModel model.Model

	// Approve is "ask", "auto", "all" or "none", and Sandbox "os", "none" or the name of a remote one.
	Approve string
	Sandbox string

	// Allow, Ask and Deny are policy rules, such as "bash(git push)".
	Allow, Ask, Deny []string

	// Responder is asked about each approval, one at a time, while the turn
	// waits. To abstain it returns no decision, or an error; the turn then parks,
	// as it does with no Responder. Its context ends when the approval is answered
	// elsewhere, cancelled or past its deadline, and a later answer is ignored.
	Responder func(context.Context, Approval) (session.Answer, error)

	// ApprovalTimeout is how long an approval may wait; by default, for ever.
	ApprovalTimeout time.Duration

	// Secrets of 12 characters or more are masked in the log, and so for the
	// model, as API keys are. Give those that your tools use.
	Secrets []string

	// Warn hears of what is wrong and stops nothing, such as a machine that has
	// no sandbox. By default that goes to [slog.Warn].
	Warn func(message string)

	// Tools are offered beside the built-in ones, and replace any of the same name.
	Tools []Tool

	// Agent names an ACP agent that runs the turns in place of belay's own loop: a preset,
	// such as "codex", or one in config.toml. It is given Tools over MCP.
	Agent string

	// NoBuiltinTools leaves only Tools, so that the agent has no files or shell.
	NoBuiltinTools bool

	// Hooks run before those in config files.
	Hooks []Hook

	// AskUser offers the model a tool for questions, which wait as approvals do,
	// with the kind [session.KindQuestion]. Set it only if a person will answer.
	AskUser bool

	// Skills names those to load before the model asks.
	Skills []string

	// NoCheckpoints leaves the workspace unread, and so gives up undo.
	NoCheckpoints bool

	// Instructions are added to the system prompt.
	Instructions string
}

// Budget ends a turn as failed, with that reason, and leaves its session able
// to go on. A zero is no limit.
type Budget struct {
	Steps  int
	Tokens int64         // Tokens counts input and output, with cached tokens.
	Cost   float64       // Cost is in US dollars.
	Time   time.Duration // Time counts from the turn's start or its last resumption.
}

// Compaction replaces parts of the policy for a context that has grown too long.
// Where a context is cut is always belay's choice, so that it stays valid.
type Compaction struct {
	// Off fails a turn that does not fit.
	Off bool

	// Due is asked before each step, with the request's estimated size and the
	// window, which is 0 if it is not known. A refusal by the provider compacts
	// whatever it says, and nothing is compacted if that would free little.
	Due func(tokens, window int64) bool

	// Summarize writes what replaces the older messages, which it must not
	// change. The first of them holds any earlier summary. If it returns "",
	// belay asks the model; an error fails the turn.
	Summarize func(ctx context.Context, older []*model.Message) (string, error)
}

func (o Options) settings() settings.Layer {
	s := session.Settings{
		Dir: o.Dir, Model: o.Model, BaseURL: o.BaseURL, Fallback: o.Fallback, LlamaArgs: o.LlamaArgs,
		Thinking: string(o.Thinking), MaxOutput: o.MaxOutputTokens, ContextWindow: o.ContextWindow, NoCompaction: o.Compaction.Off,
		MaxSteps: o.Budget.Steps, MaxTokens: o.Budget.Tokens, MaxCost: o.Budget.Cost, TimeoutMS: settings.Milliseconds(o.Budget.Time),
		NoCheckpoints: o.NoCheckpoints || o.NoBuiltinTools && o.Dir == "", // With no tools and no Dir, there is no workspace.
		Skills:        o.Skills, AskUser: o.AskUser,
		Approve: o.Approve, Sandbox: o.Sandbox, Agent: o.Agent, Allow: o.Allow, Ask: o.Ask, Deny: o.Deny,
		ApprovalTimeoutMS: settings.Milliseconds(o.ApprovalTimeout),
	}
	if o.CustomModel != nil {
		s.Model = local.CustomModel(cmp.Or(o.Model, "model"))
	}
	if o.TextToolCalls {
		s.ToolCalls = "text"
	}
	return settings.Of(s)
}

func (o Options) forService(s session.Settings) (local.Options, error) {
	if o.APIKey != "" && o.Model == "" {
		return local.Options{}, fmt.Errorf("%w option: APIKey needs Model, to say whose key it is", session.ErrInvalid)
	}
	tools, err := unwrap(o.Tools)
	hooks, hookErr := unwrapHooks(o.Hooks)
	provider, _, _ := strings.Cut(s.Model, "/")
	inner := local.Options{
		Home: o.Home, Env: o.Env, PassEnv: o.PassEnv, Model: o.CustomModel, Keys: map[string]string{provider: o.APIKey}, Key: o.Key,
		Tools: tools, Hooks: hooks, NoBuiltins: o.NoBuiltinTools, Instructions: o.Instructions, Secrets: o.Secrets, Warn: o.Warn,
		Loop: local.Loop{
			Retry: o.Retry, CompactIf: o.Compaction.Due, Summarize: o.Compaction.Summarize,
			OnRequest: o.OnRequest, OnResponse: o.OnResponse,
		},
	}
	if o.Warn == nil {
		inner.Warn = func(message string) { slog.Warn("belay: " + message) }
	}
	if o.Responder != nil {
		inner.Responder = func(ctx context.Context, q service.Question) (session.Answer, error) {
			return o.Responder(ctx, Approval{q.Session, q.ApprovalRequested})
		}
	}
	return inner, cmp.Or(err, hookErr)
}

// Hook is a function that runs at a point of every turn. Its outcome is logged,
// so a turn that is resumed does not run it again for the same thing. If it
// fails or is late, a call or a compaction that it comes before is blocked.
type Hook struct {
	Name    string // Name identifies the hook in the log.
	On      session.HookPoint
	Tools   string        // Tools is a glob of tools' names. If it is empty, it matches all.
	Timeout time.Duration // Timeout is 30 seconds by default.

	// Func may be called from several goroutines at once.
	Func func(context.Context, session.HookInput) (session.HookOutcome, error)
}

func unwrapHooks(hooks []Hook) (inner []hook.Hook, _ error) {
	for _, h := range hooks {
		unwrapped := hook.Hook{Name: cmp.Or(h.Name, "func"), On: h.On, Tools: h.Tools, Timeout: h.Timeout, Run: h.Func}
		err := hook.Check(h.On, h.Tools)
		if h.Func == nil {
			err = errors.New("it has no Func")
		}
		if err != nil {
			return nil, fmt.Errorf("%w hook %q: %w", session.ErrInvalid, h.Name, err)
		}
		inner = append(inner, unwrapped)
	}
	return inner, nil
}
