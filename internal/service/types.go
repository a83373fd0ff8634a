package service

import (
	"encoding/hex"
	"errors"

	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/view/tracing"
	"github.com/belay/belay/internal/workspace/bundle"
	"github.com/belay/belay/internal/workspace/transfer"
	"github.com/belay/belay/internal/workspace/undo"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Prompt and the other types here pass through a service unchanged, so the packages that act on them define them.
type (
	Prompt      = owner.Prompt
	Private     = owner.Private
	Editor      = owner.Editor
	Trace       = owner.Trace
	ParkedError = owner.ParkedError
	Question    = turn.Question
	Spending    = store.Spending
	Undo        = undo.Options
	Undone      = undo.Undone
	Diff        = undo.DiffOptions
	File        = undo.File
	Fork        = transfer.Fork
	Export      = bundle.Choice

	// Summary is a session as listed. Its status is new, running, waiting, parked, crashed, or the outcome of its last turn.
	Summary = store.Summary
)

// Front ends tell these kinds of server, and these actions of a [File], from the rest.
const (
	ServedAPI    = store.ServedAPI
	ServedRunner = store.ServedRunner
	ServedOnce   = store.ServedOnce
	Conflict     = undo.Conflict
	Uncertain    = undo.Uncertain
)

// A service refuses with these errors, beside those of package session.
var (
	ErrForbidden     = errors.New("forbidden") // No request may have this, whoever sends it.
	ErrExists        = owner.ErrExists
	ErrNoSecrets     = owner.ErrNoSecrets
	ErrOverloaded    = owner.ErrOverloaded
	ErrDraining      = owner.ErrDraining
	ErrUnavailable   = store.ErrUnavailable
	ErrNothingToUndo = undo.ErrNothing
)

// Result is where a session came to rest.
type Result struct {
	Session string
	turn.Rest
	Parked bool
	Idle   bool // There was nothing to resume, so the rest is old news.
}

// Receipt acknowledges a command, which is on disk by then.
type Receipt struct {
	Session string          `json:"session" doc:"The one to follow, which for a subagent is the session that it works for"`
	Live    bool            `json:"live" doc:"It carries on by itself"`
	Pending int             `json:"pending" doc:"Approvals that still wait"`
	Queued  int             `json:"queued"`
	Grants  []session.Grant `json:"grants,omitempty"`

	Subagent bool `json:"-"` // The command went to one of the session's subagents.
	Runnable bool `json:"-"` // An owner would have something to do.
}

// Glance is what a session's own log cannot tell a watcher.
type Glance struct {
	Status    string                      // As in a [Summary], this says whether the owner lives.
	Approvals []session.ApprovalRequested // Those of its subagents are included.
}

// Usage is what a session has used, an open turn included.
type Usage struct {
	Total model.Usage   `json:"total"`
	Turns []model.Usage `json:"turns"`
}

// Imported is a session that has come from another machine.
type Imported struct {
	Session   string                      `json:"session"`
	Model     string                      `json:"model"`
	Files     []File                      `json:"files"`
	Open      bool                        `json:"open"` // It has a turn to resume.
	Approvals []session.ApprovalRequested `json:"approvals"`
}

// NewID makes up a session's ID.
func NewID() string { return store.NewID() }

// TraceID gives, in hex, the trace of the turn that a turn.started event opens, whether or not it is exported.
func TraceID(started session.Event) string {
	id := tracing.Caller(started).Trace
	return hex.EncodeToString(id[:])
}
