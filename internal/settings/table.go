package settings

import "time"

// Local holds the settings that no session can choose. They are read from the
// config for each turn, and are not in the log.
type Local struct {
	Retries          int
	TaskDepth        int
	FirstByteTimeout time.Duration
	SilenceTimeout   time.Duration
	Retention        time.Duration
	UndoBudget       int64
	NoWatch          bool
	PassEnv          []string
}

// Table has a row for every setting.
var Table = []*Setting{
	{Key: "dir", Flag: "dir", Commands: AllCommands, Request: true, Lifetime: Session, nonEmpty: true, field: func(l *Layer) any { return &l.Dir },
		Help: "the workspace `PATH` (default: the session's, or the current directory)", Default: "the current directory; on a server, a new folder",
		Doc: "The workspace. On a server it must be under one of the roots"},
	{Key: "base_url", File: "base_url", Flag: "base-url", Variable: "BELAY_BASE_URL", Commands: AllCommands, Request: true,
		Lifetime: Session, Project: IfTrusted, tie: toProvider, check: CheckBaseURL, nonEmpty: true, field: func(l *Layer) any { return &l.BaseURL },
		Help: "the `URL` of the provider's API, such as http://localhost:8080/v1", Default: "the provider's",
		Doc: "The URL of the provider's API. A URL from a request never gets the server's key: give one in kit.endpoint"},
	{Key: "agent", File: "agent", Flag: "agent", Variable: "BELAY_AGENT", Commands: AllCommands, Request: true,
		Lifetime: Session, Project: IfTrusted, check: CheckAgent, nonEmpty: true, field: func(l *Layer) any { return &l.Agent },
		Help: "have an ACP agent run the turn: `NAME` is claude, codex, gemini, opencode, pi, one in config.toml, or native",
		Doc:  "The external agent that runs the turns: claude, codex, gemini, opencode, pi, one in config.toml, or native", Default: "native, which is belay's own loop"},
	{Key: "model", File: "model", Flag: "model", Variable: "BELAY_MODEL", Commands: AllCommands, Request: true,
		Lifetime: Session, Project: IfLocal, check: CheckModel, nonEmpty: true, field: func(l *Layer) any { return &l.Model },
		Help: "the model, as `PROVIDER/ID`", Default: "that of the first provider with a key"},
	{Key: "fallback", File: "fallback", Flag: "fallback", Request: true,
		Lifetime: Session, Project: IfLocal, tie: toLoop, check: CheckModel, field: func(l *Layer) any { return &l.Fallback },
		Help: "a `MODEL` that takes over on an outage or with no quota left", Doc: "The models that take over, in order, on an outage or with no quota left"},
	{Key: "context_window", File: "context_window", Flag: "context-window", Commands: AllCommands, Request: true,
		Lifetime: Session, Project: Always, tie: toModel, field: func(l *Layer) any { return &l.ContextWindow },
		Help: "the model's context window, in `tokens`", Default: "the catalogue's or the model server's"},
	{Key: "thinking", File: "thinking", Flag: "thinking", Request: true, Lifetime: Session, Project: Always, Imported: true,
		Choices: []string{"off", "low", "medium", "high"}, tie: toLoop, field: func(l *Layer) any { return &l.Thinking },
		Help: "how hard the model reasons: `LEVEL` is off, low, medium or high", Doc: "How hard the model reasons: off, low, medium or high", Default: "the model's own"},
	{Key: "max_output_tokens", File: "max_output_tokens", Flag: "max-output-tokens", Request: true,
		Lifetime: Session, Project: Always, Imported: true, tie: toLoop, field: func(l *Layer) any { return &l.MaxOutput },
		Help: "cap each reply at `N` tokens", Doc: "The most tokens in each reply", Default: "the model's own"},
	{Key: "tool_calls", File: "tool_calls", Flag: "tool-calls", Request: true, Lifetime: Session, Project: Always,
		Choices: []string{"native", "text"}, tie: toLoop | toModel, field: func(l *Layer) any { return &l.ToolCalls },
		Help: "`HOW` the model calls tools: native, or text for one that has no tool calls of its own",
		Doc:  "How the model calls tools. Text is for a model that has no tool calls of its own", Default: "native, unless the model's server has none"},
	{Key: "llama_args", File: "llama_args", Flag: "llama-arg", Lifetime: Session, Project: IfTrusted, tie: toLoop, field: func(l *Layer) any { return &l.LlamaArgs },
		Help: "an `ARGUMENT` for the llama-server that belay starts", Doc: "The arguments of the llama-server that belay starts. Those of flags follow those of the config"},

	{Key: "approve", File: "approve", Flag: "approve", Variable: "BELAY_APPROVE", Commands: AllCommands, Request: true, Lifetime: Session,
		Project: IfStricter, Stricter: Later, Choices: []string{"all", "auto", "ask", "none"}, nonEmpty: true, field: func(l *Layer) any { return &l.Approve },
		Help: "what needs approval: `MODE` is ask, auto, all or none (default: auto in a sandbox, else ask)", Doc: "What needs approval: ask, auto, all or none", Default: "auto in a sandbox, else ask"},
	{Key: "sandbox", File: "sandbox", Flag: "sandbox", Variable: "BELAY_SANDBOX", Commands: AllCommands, Request: true, Lifetime: Session,
		Project: IfStricter, Stricter: Later, Choices: []string{"none", "os"}, check: CheckSandbox, nonEmpty: true, field: func(l *Layer) any { return &l.Sandbox },
		Help: "where commands run: `NAME` is os, none, daytona or one of [sandboxes] (default: os if it works here)",
		Doc:  "Where commands run: os, none, daytona or one of [sandboxes]", Default: "os if it works here"},
	{Key: "allow", File: "allow", Flag: "allow", Commands: AllCommands, addsUp: true, check: checkRule, field: func(l *Layer) any { return &l.Allow },
		Help: "let what a `RULE` matches run, such as 'bash(go test)'", Doc: "Rules for what runs without asking"},
	{Key: "ask", File: "ask", Flag: "ask", Commands: AllCommands, Request: true, Lifetime: Session, Project: Always, Stricter: More, Imported: true,
		addsUp: true, check: checkRule, field: func(l *Layer) any { return &l.Ask }, Help: "ask about what a `RULE` matches", Doc: "Rules for what needs approval"},
	{Key: "deny", File: "deny", Flag: "deny", Commands: AllCommands, Request: true, Lifetime: Session, Project: Always, Stricter: More, Imported: true,
		addsUp: true, check: checkRule, field: func(l *Layer) any { return &l.Deny }, Help: "deny what a `RULE` matches, such as 'write(*.lock)'", Doc: "Rules for what is denied"},
	{Key: "approval_timeout_ms", File: "approval_timeout", Flag: "approval-timeout", Request: true,
		Lifetime: Session, Project: IfStricter, Stricter: Limit, unit: milliseconds, field: func(l *Layer) any { return &l.ApprovalTimeoutMS },
		Help: "deny a call whose approval has waited this `TIME`, such as 30m (default: never)", Doc: "How long an approval may wait before its call is denied", Default: "no limit"},
	{Key: "no_checkpoints", File: "checkpoints", Flag: "no-checkpoints", negated: true, field: func(l *Layer) any { return &l.NoCheckpoints },
		Help: "save no old bytes, so that nothing can be undone; mode auto then asks before writes", Default: "checkpoints = true"},

	{Key: "max_steps", Flag: "max-steps", Request: true, Stricter: Limit, Imported: true, ParentOnly: true, field: func(l *Layer) any { return &l.MaxSteps },
		Help: "end the turn after `N` steps", Doc: "The most steps in a turn", Default: "no limit"},
	{Key: "max_tokens", Flag: "max-tokens", Request: true, Stricter: Limit, Imported: true, ParentOnly: true, field: func(l *Layer) any { return &l.MaxTokens },
		Help: "end the turn once it has used `N` tokens, in and out", Doc: "The most tokens that a turn may use, in and out", Default: "no limit"},
	{Key: "max_cost", Flag: "max-cost", Request: true, Stricter: Limit, Imported: true, ParentOnly: true, field: func(l *Layer) any { return &l.MaxCost },
		Help: "end the turn once it has cost this many US `DOLLARS`", Doc: "End the turn once it has cost this many US dollars", Default: "no limit"},
	{Key: "timeout_ms", Flag: "timeout", Request: true, Stricter: Limit, Imported: true, ParentOnly: true, unit: milliseconds, field: func(l *Layer) any { return &l.TimeoutMS },
		Help: "end the turn after this `TIME`, such as 20m", Doc: "How long a turn may run, from its start or its last resumption", Default: "no limit"},
	{Key: "no_compaction", Flag: "no-compaction", Request: true, field: func(l *Layer) any { return &l.NoCompaction },
		Help: "fail when the context window is full, and do not summarise"},
	{Key: "skills", Flag: "skill", Request: true, addsUp: true, field: func(l *Layer) any { return &l.Skills },
		Help: "load the skill of this `NAME` before the model asks", Doc: "The names of skills to load before the model asks"},
	{Key: "ask_user", Flag: "ask-user", Commands: RunCommand, Request: true, Imported: true, field: func(l *Layer) any { return &l.AskUser },
		Help: "let the agent ask questions, which wait as approvals do (default: if there is a terminal)", Default: "on if there is a terminal; off on a server"},
	{Key: "output_schema", Flag: "output-schema", Commands: RunCommand, Request: true, Lifetime: Turn, Imported: true, ParentOnly: true,
		JSON: true, field: func(l *Layer) any { return &l.OutputSchema }, Help: "make the answer JSON that fits the JSON Schema in `FILE`",
		Doc: "A JSON Schema for the answer: of one turn if given with its prompt, and of every turn if a request gives it at creation"},

	{File: "retries", Initial: "6", Project: Always, field: func(l *Layer) any { return &l.Retries },
		Doc: "How often a failed request to a model is tried again"},
	{File: "first_byte_timeout", Project: Always, field: func(l *Layer) any { return &l.FirstByteTimeout },
		Doc: "How long to wait for the model's first output", Default: `"10m"; "30m" for a local address`},
	{File: "silence_timeout", Project: Always, field: func(l *Layer) any { return &l.SilenceTimeout },
		Doc: "How long to wait between the chunks of a reply", Default: `"5m"; "10m" for a local address`},
	{File: "task_depth", Initial: "2", Project: IfStricter, Stricter: Lower, field: func(l *Layer) any { return &l.TaskDepth },
		Doc: "How deep [subagents](tools.md#subagents) may nest; 0 allows none"},
	{File: "watch", Initial: "true", negated: true, field: func(l *Layer) any { return &l.NoWatch },
		Doc: "Whether writes are watched. If not, changes are [inferred from scans](undo.md)"},
	{File: "undo_budget", unit: bytes, field: func(l *Layer) any { return &l.UndoBudget },
		Doc: "The room for the bytes that [undo](undo.md) saves", Default: `"10GiB"`},
	{File: "retention", WhyNot: "only your own config.toml can delete sessions", field: func(l *Layer) any { return &l.Retention },
		Doc: `How long a session at rest is kept, such as "30d"`, Default: "for ever"},
	{File: "pass_env", WhyNot: "only you can give your credentials to commands", check: CheckPassEnv, field: func(l *Layer) any { return &l.PassEnv },
		Doc: "The [variables](secrets.md) that commands get although they hold credentials. The flag --pass-env adds to them"},

	// These are tables, which package config reads.
	{File: "agents", WhyNot: "only your own config.toml can say what an agent may reach", Doc: "[Agents of your own](agents.md), and changes to the presets"},
	{File: "hooks", Project: IfTrusted, Doc: "[Commands](configuration.md#hooks) to run at points of a turn"},
	{File: "limits", Project: IfStricter, Doc: "The [memory, processes and /tmp](sandbox.md#resource-limits) that a session's commands may use"},
	// A project may not set prices, since a low price would lift a cost limit.
	{File: "models", Doc: "The [context windows and prices](models.md) of models"},
	{File: "providers", WhyNot: "only your own config.toml can name endpoints", Doc: "[Endpoints of your own](models.md), key commands and [clouds](providers.md#clouds)"},
	{File: "sandboxes", WhyNot: "only you can choose the machine that commands run on", Doc: "[Remote sandboxes](remote.md)"},
}

// Variables lists belay's variables that stand for no row of [Table].
var Variables = []struct {
	Name, Doc string
	Secret    bool // A program that had the value could act as belay, or command it.
}{
	{"BELAY_HOME", "The folder for sessions and config.toml", false},
	{"BELAY_SERVER", "The URL of the server that commands work on, as with --server", false},
	{"BELAY_TOKEN", "The token that a [server](server.md) asks for, and that its callers send", true},
	{"AGENTA_RUNNER_TOKEN", "A server's token, if BELAY_TOKEN is unset", true},
	{"BELAY_WEBHOOK_SECRET", "The key that signs a server's webhooks", true},
	{"BELAY_DATABASE_URL", "The Postgres of a [cluster](deploying.md#clusters), as with --database", true},
	{"BELAY_DATABASE_KEY", "The key that encrypts the secrets of requests in that database", true},
	{"BELAY_MODELS_URL", "The mirror from which belay models --refresh downloads prices", false},
	{"BELAY_LLAMA_LIB", "The folder of llama.cpp's libraries, for a build that runs models in its own process", false},
}
