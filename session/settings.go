package session

import (
	"encoding/json"
)

// Settings says where and how a session's turns run. They are in the log, so
// that any process can carry a turn on in the same way.
type Settings struct {
	Dir           string `json:"dir"`   // Dir is the workspace.
	Model         string `json:"model"` // Model has the form PROVIDER/ID.
	BaseURL       string `json:"base_url,omitempty"`
	ContextWindow int    `json:"context_window,omitempty"`
	Approve       string `json:"approve"` // Approve is ask, auto, all or none.
	Sandbox       string `json:"sandbox"` // Sandbox is os, none or the name of a remote sandbox.

	Agent string `json:"agent,omitempty"` // This external agent runs the turns in place of belay's own loop.

	NoCheckpoints bool `json:"no_checkpoints,omitempty"`

	Served string `json:"served,omitempty"` // Served is set if a server runs the session, and carries it on after a restart.

	// Kit holds the instructions, tools and servers that a request brought.
	Kit json.RawMessage `json:"kit,omitempty"`

	Parent  string `json:"parent,omitempty"`   // Parent is set in a subagent, to the session that it works for.
	AskUser bool   `json:"ask_user,omitempty"` // A person can answer questions.

	Skills []string `json:"skills,omitempty"` // These skills are loaded whether or not the model asks.

	// Fallback lists the models that take a turn over, in order, when one is down or out of quota.
	Fallback []string `json:"fallback,omitempty"`

	Thinking     string `json:"thinking,omitempty"`          // Thinking is a [model.Thinking].
	MaxOutput    int    `json:"max_output_tokens,omitempty"` // MaxOutput caps each reply.
	NoCompaction bool   `json:"no_compaction,omitempty"`

	// ToolCalls is "native" or "text". If it is empty, calls are native unless the server says that it has none.
	ToolCalls string `json:"tool_calls,omitempty"`

	// LlamaArgs go, in order, to a llama-server that belay starts, or a model in process.
	LlamaArgs []string `json:"llama_args,omitempty"`

	// OutputSchema is a JSON Schema that a turn's answer must fit.
	OutputSchema string `json:"output_schema,omitempty"`

	// These are a turn's budgets, and 0 is no limit. Time counts from the turn's
	// start or its last resumption, so a parked turn does not run out of time.
	MaxSteps  int     `json:"max_steps,omitempty"`
	MaxTokens int64   `json:"max_tokens,omitempty"`
	MaxCost   float64 `json:"max_cost,omitempty"` // MaxCost is in US dollars.
	TimeoutMS int64   `json:"timeout_ms,omitempty"`

	// ApprovalTimeoutMS is how long an approval may wait; 0 is for ever.
	ApprovalTimeoutMS int64 `json:"approval_timeout_ms,omitempty"`

	// The session's own policy rules hold beside those in config files.
	Allow []string `json:"allow,omitempty"`
	Ask   []string `json:"ask,omitempty"`
	Deny  []string `json:"deny,omitempty"`
}

// Configured is a session's first event, and recurs when its settings change.
type Configured struct {
	Settings

	// Asked is an object with the settings that flags and requests have asked for
	// and that still hold. It has a zero only where one was asked for. Older logs lack it.
	Asked json.RawMessage `json:"asked,omitempty"`
}

// Type returns "session.configured".
func (Configured) Type() string { return "session.configured" }
