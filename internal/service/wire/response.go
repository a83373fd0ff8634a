package wire

import (
	"encoding/json"
	"time"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/session"
)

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
