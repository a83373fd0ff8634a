// Package wire defines the JSON of the session API, for the server and its Go client.
// Events, summaries and reports keep the form that the CLI prints them in. This package does no I/O.
package wire

import (
	"encoding/json"
	"reflect"
	"time"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/session"
)

// Settings are what a request may choose. What it leaves out stays as the session, or else the server, has it.
// The members of Asked stand beside the kit in one JSON object, under their keys in [settings.Table].
type Settings struct {
	Asked settings.Layer `json:"-"`
	Kit   *kit.Kit       `json:"kit,omitempty" doc:"The session's own instructions, tools, MCP servers, skills and key, in place of those it had"`
}

// Create makes a session. Its settings are members of the same JSON object as its ID.
type Create struct {
	ID string `json:"id,omitempty" doc:"Up to 128 letters, digits and ._:-; by default made up"`
	Settings
	Secrets map[string]string `json:"secrets,omitempty" doc:"Values for ${NAME} in the kit, kept only in memory"`
}

// MarshalJSON implements [json.Marshaler].
func (s Settings) MarshalJSON() ([]byte, error) { return Create{Settings: s}.MarshalJSON() }

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Settings) UnmarshalJSON(data []byte) error {
	var c Create
	err := c.UnmarshalJSON(data)
	*s = c.Settings
	return err
}

// MarshalJSON implements [json.Marshaler].
func (c Create) MarshalJSON() ([]byte, error) {
	object := c.Asked.Request()
	for key, value := range map[string]any{"id": c.ID, "kit": c.Kit, "secrets": c.Secrets} {
		if !reflect.ValueOf(value).IsZero() {
			object[key] = value
		}
	}
	return json.Marshal(object)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (c *Create) UnmarshalJSON(data []byte) (err error) {
	if c.Asked, err = settings.FromRequest(data); err != nil {
		return err
	}
	return json.Unmarshal(data, &struct{ ID, Kit, Secrets any }{&c.ID, &c.Kit, &c.Secrets})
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

// Answer resolves an approval, a question or a call of a client tool.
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

// Page is part of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty" doc:"If there may be more, what to send as after"`
}

// Paging is the query that chooses a page.
type Paging struct {
	After string `query:"after" doc:"The next of the page before"`
	Limit int    `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}

// Session is how a session stands.
type Session struct {
	service.Summary
	Seq      int64                 `json:"seq" doc:"Of its last event"`
	Turn     int                   `json:"turn" doc:"The number of its latest turn"`
	Queued   int                   `json:"queued" doc:"Inputs that have yet to reach the model"`
	Settings session.Settings      `json:"settings"`
	Result   *session.TurnFinished `json:"result,omitempty" doc:"Of its latest turn, if that has ended"`

	Approvals      []session.ApprovalRequested `json:"approvals,omitempty" doc:"What it and its subagents wait for"`
	MissingSecrets []string                    `json:"missing_secrets,omitempty" doc:"What must be sent again before a turn can run"`
}

// Accepted acknowledges a prompt, which is on disk by then.
type Accepted struct {
	Session  string `json:"session"`
	Seq      int64  `json:"seq" doc:"Of the prompt's turn.started or, if it was queued, its input.queued"`
	Turn     int    `json:"turn,omitempty" doc:"The turn that it has become, if it has yet"`
	Queued   bool   `json:"queued" doc:"Its turn.started will have seq as input, or an input.delivered or input.dropped among inputs"`
	Repeated bool   `json:"repeated" doc:"The Idempotency-Key was known, and this tells of the first prompt that had it"`
}

// Resumed says whether a session had something to do.
type Resumed struct {
	Session string `json:"session"`
	After   int64  `json:"after" doc:"The seq to follow it from"`
	Running bool   `json:"running"`
}

// Approval is an approval.requested event.
type Approval struct{ session.Event }

// Tool is a tool as the model is offered it.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema" doc:"JSON Schema of the arguments"`
}

// Diff is what the agent has changed.
type Diff struct {
	Patch  string         `json:"patch" doc:"For git apply; empty if it is in patch_base64"`
	Binary []byte         `json:"patch_base64,omitempty" doc:"The patch, if it is not UTF-8"`
	Notes  []service.File `json:"notes,omitempty" doc:"What the patch leaves out, or mixes in"`
}

// Forked names a new session.
type Forked struct {
	ID      string   `json:"id"`
	Lacking []string `json:"lacking,omitempty" doc:"What the copy of the workspace lacks"`
}

// SignIn comes with a cookie. The two together stand for the token under /v1.
type SignIn struct {
	CSRF    string    `json:"csrf" doc:"To send as the header Belay-CSRF with every request"`
	Expires time.Time `json:"expires"`
}

// LeftOutHeader is repeated on an export, for the first hundred changed paths that it lacks, each escaped as in a URL.
const LeftOutHeader = "Belay-Left-Out"

// Webhook is the body of an announcement.
type Webhook struct {
	Type      string        `json:"type" enum:"approval.requested,turn.finished"`
	Timestamp string        `json:"timestamp" format:"date-time"`
	Data      session.Event `json:"data"`
}

// Root is a folder under which sessions may work.
type Root struct {
	Dir string `json:"dir"`
}
