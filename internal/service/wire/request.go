// Package wire defines the JSON of the session API, for the server and its Go client.
// Events, summaries and reports keep the form that the CLI prints them in.
package wire

import (
	"encoding/json"

	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/session"
)

// Settings are what a request may choose. What it leaves out stays as the session, or else the server, has it.
type Settings struct {
	Dir           string `json:"dir,omitempty" doc:"The workspace, under a root of the server's; by default one of the session's own"`
	Model         string `json:"model,omitempty" doc:"PROVIDER/ID"`
	BaseURL       string `json:"base_url,omitempty" doc:"Never gets the server's key: give one in kit.endpoint"`
	ContextWindow int    `json:"context_window,omitempty"`
	Approve       string `json:"approve,omitempty" doc:"ask, auto, all or none. The server's holds if it is stricter"`
	Sandbox       string `json:"sandbox,omitempty" doc:"os, none, daytona or the name of a remote sandbox in the server's config. The server's holds if it is stricter"`
	Agent         string `json:"agent,omitempty" doc:"An ACP agent: a preset, one in the server's config, or native for belay's own loop"`

	Ask  []string `json:"ask,omitempty" doc:"Policy rules, beside the server's"`
	Deny []string `json:"deny,omitempty" doc:"Policy rules, beside the server's"`

	AskUser      bool            `json:"ask_user,omitempty" doc:"The agent may ask questions, which wait as approvals do"`
	Skills       []string        `json:"skills,omitempty" doc:"The names of skills to load before the model asks"`
	Fallback     []string        `json:"fallback,omitempty" doc:"Models that take over on an outage"`
	Thinking     string          `json:"thinking,omitempty" doc:"off, low, medium or high"`
	MaxOutput    int             `json:"max_output_tokens,omitempty"`
	NoCompaction bool            `json:"no_compaction,omitempty"`
	ToolCalls    string          `json:"tool_calls,omitempty" doc:"native or text"`
	OutputSchema json.RawMessage `json:"output_schema,omitempty" doc:"A JSON Schema for the answer: of every turn if given at creation, of one if given with its prompt"`

	MaxSteps          int     `json:"max_steps,omitempty"`
	MaxTokens         int64   `json:"max_tokens,omitempty"`
	MaxCost           float64 `json:"max_cost,omitempty" doc:"In US dollars"`
	TimeoutMS         int64   `json:"timeout_ms,omitempty"`
	ApprovalTimeoutMS int64   `json:"approval_timeout_ms,omitempty"`

	Kit *kit.Kit `json:"kit,omitempty" doc:"The session's own instructions, tools, MCP servers, skills and key, in place of those it had"`
}

// Session gives all but the kit, in the form that the log has.
func (s Settings) Session() session.Settings {
	if string(s.OutputSchema) == "null" {
		s.OutputSchema = nil
	}
	return session.Settings{
		Dir: s.Dir, Model: s.Model, BaseURL: s.BaseURL, ContextWindow: s.ContextWindow, Approve: s.Approve, Sandbox: s.Sandbox, Agent: s.Agent,
		Ask: s.Ask, Deny: s.Deny, AskUser: s.AskUser, Skills: s.Skills, Fallback: s.Fallback, Thinking: s.Thinking,
		MaxOutput: s.MaxOutput, NoCompaction: s.NoCompaction, ToolCalls: s.ToolCalls, OutputSchema: string(s.OutputSchema),
		MaxSteps: s.MaxSteps, MaxTokens: s.MaxTokens, MaxCost: s.MaxCost, TimeoutMS: s.TimeoutMS, ApprovalTimeoutMS: s.ApprovalTimeoutMS,
	}
}

// SettingsOf is the reverse of [Settings.Session], but for the output schema, whose meaning depends on the request.
func SettingsOf(s session.Settings) Settings {
	return Settings{
		Dir: s.Dir, Model: s.Model, BaseURL: s.BaseURL, ContextWindow: s.ContextWindow, Approve: s.Approve, Sandbox: s.Sandbox, Agent: s.Agent,
		Ask: s.Ask, Deny: s.Deny, AskUser: s.AskUser, Skills: s.Skills, Fallback: s.Fallback, Thinking: s.Thinking,
		MaxOutput: s.MaxOutput, NoCompaction: s.NoCompaction, ToolCalls: s.ToolCalls,
		MaxSteps: s.MaxSteps, MaxTokens: s.MaxTokens, MaxCost: s.MaxCost, TimeoutMS: s.TimeoutMS, ApprovalTimeoutMS: s.ApprovalTimeoutMS,
	}
}

// Create makes a session.
type Create struct {
	ID string `json:"id,omitempty" doc:"Up to 128 letters, digits and ._:-; by default made up"`
	Settings
	Secrets map[string]string `json:"secrets,omitempty" doc:"Values for ${NAME} in the kit, kept only in memory"`
}

// Prompt starts a turn, or waits for the one that is open.
type Prompt struct {
	Text     string            `json:"text"`
	Images   []Upload          `json:"images,omitempty"`
	Delivery session.Delivery  `json:"delivery,omitempty" enum:"next_turn,next_step,now,reject" doc:"If a turn is open: queue (next_turn, the default), steer it (next_step), abort its step to steer it (now), or answer 409 (reject)"`
	Settings Settings          `json:"settings,omitzero" doc:"Changes the session's. A prompt that has any is never queued"`
	Secrets  map[string]string `json:"secrets,omitempty" doc:"Added to those that the server holds for the session"`
}

// Reject is the delivery of a prompt that must start a turn now or not at all.
const Reject session.Delivery = "reject"

// Upload is a PNG, JPEG, GIF or WebP picture.
type Upload struct {
	Data []byte `json:"data"`
}

// Secrets sends a session's secrets again.
type Secrets struct {
	Secrets map[string]string `json:"secrets,omitempty"`
	Kit     *kit.Kit          `json:"kit,omitempty" doc:"The kit as it was first sent. Only the key, headers and variables that are written out in it are taken"`
}

// Answer settles an approval, a question or a call of a client tool.
type Answer struct {
	Decision session.Decision `json:"decision,omitempty" enum:"allow,allow_session,deny" doc:"Needed unless there is a result"`
	Reason   string           `json:"reason,omitempty" doc:"What the model reads after a denial, such as a client tool's error"`
	Result   json.RawMessage  `json:"result,omitempty" doc:"The answer to a question, or a client tool's result: text, or any other JSON"`
	By       string           `json:"by,omitempty" maxLength:"200" doc:"Who answers, for the log"`
}

// Undo says what to take back.
type Undo struct {
	To           string `json:"to,omitempty" doc:"A turn's number or a checkpoint's label; by default before the last turn that changed files"`
	Files        bool   `json:"files,omitempty" doc:"The default, unless conversation is set"`
	Conversation bool   `json:"conversation,omitempty"`
	Uncertain    bool   `json:"uncertain,omitempty" doc:"Also revert the changes that may not be the agent's"`
	DryRun       bool   `json:"dry_run,omitempty"`
	Yes          bool   `json:"yes,omitempty" doc:"Confirm the changes that a scan inferred. Without it, an undo of any does nothing, and is unconfirmed"`
}

// Redo reverses the last undo.
type Redo struct {
	DryRun bool `json:"dry_run,omitempty"`
}

// Checkpoint names the workspace as it is.
type Checkpoint struct {
	Label string `json:"label"`
}

// Fork says where a new session starts from.
type Fork struct {
	ID   string `json:"id,omitempty"`
	Turn *int   `json:"turn,omitempty" doc:"The last that it shares; by default the last that has ended"`
	Dir  string `json:"dir,omitempty" doc:"A new or empty folder under a root, which gets a copy of the workspace; by default the two share one"`
}
