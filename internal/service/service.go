// Package service says what front ends may do with sessions. Package local does it in this process, and package
// remote on a server; admit bounds a server's requests; machine has what concerns only this machine; wire has the JSON.
// This package holds only interfaces and the types that they use.
package service

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"iter"

	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/view/tracing"
	"github.com/belay/belay/internal/workspace/bundle"
	"github.com/belay/belay/internal/workspace/transfer"
	"github.com/belay/belay/internal/workspace/undo"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Service keeps sessions. Closing it interrupts the turns that run in this process.
type Service interface {
	Turns
	Commands
	Index
	Logs
	Workspaces
	Catalog
	io.Closer
}

// Turns starts turns and carries them on. A prompt that names no session gets a new one.
type Turns interface {
	// Run runs a turn, and any follow-ups that are queued meanwhile, and gives each update to see. If ctx ends, the turn
	// is interrupted. A turn that fails is a result; an error means that none began, or that its log could not be written.
	Run(ctx context.Context, p Prompt, see func(session.Update)) (Result, error)

	// Resume is Run for a parked or crashed turn, or queued input.
	Resume(ctx context.Context, id string, see func(session.Update)) (Result, error)

	// Submit returns as soon as a prompt is durable, and the turn runs in the background.
	// If a turn is open already, the prompt is delivered as given, or refused if no delivery is given.
	Submit(ctx context.Context, p Prompt, delivery session.Delivery) (id string, _ error)

	// Continue starts in the background whatever a session has to do, and reports whether there was anything.
	Continue(id string) (running bool, _ error)
}

// Commands records what a person asks of a session, whoever runs it. By names that person.
type Commands interface {
	// Send records steering or a follow-up.
	Send(ctx context.Context, id string, input session.InputQueued) (Receipt, error)

	// Answer records a decision. A second decision fails with [session.ErrAnswered].
	Answer(ctx context.Context, a session.Answer) (Receipt, error)

	// Reply answers a request that wants text. It never allows a call, whatever the text says.
	Reply(ctx context.Context, approval, text, by string) (Receipt, error)

	// Revoke takes back a grant, by the ID of the approval that gave it.
	Revoke(ctx context.Context, approval, by string) error

	// Compact has a session's context compacted before its model is next asked.
	Compact(ctx context.Context, id, by string) error

	// Cancel ends the open turn, and returns once it has ended. If ctx ends first, the request stands. Between turns it drops the queue.
	Cancel(ctx context.Context, id, by string) (Receipt, error)

	// Delete removes a session that is not running.
	Delete(ctx context.Context, id string) error
}

// Index finds sessions and approvals without replaying logs.
type Index interface {
	// Sessions lists up to limit sessions, or all if that is 0, most recently active first.
	Sessions(ctx context.Context, limit int) ([]Summary, error)

	// Latest gives the ID of the session that was last active in a workspace.
	Latest(ctx context.Context, dir string) (string, error)

	// Approvals lists the approval.requested events that can still be answered, in every session, oldest first.
	Approvals(ctx context.Context) ([]session.Event, error)

	// Glance is cheap enough to poll.
	Glance(ctx context.Context, id string) (Glance, error)
}

// Logs reads a session's log, and what follows from it.
type Logs interface {
	// Log yields the events so far.
	Log(ctx context.Context, id string) iter.Seq2[session.Event, error]

	// Watch yields the events after a seq, each once and in order, and then follows the session. Deltas begin with all of the reply so far.
	Watch(ctx context.Context, id string, after int64) iter.Seq2[session.Update, error]

	// Grants lists the session's grants, oldest first.
	Grants(ctx context.Context, id string) ([]session.Grant, error)

	// Usage adds up the session's tokens and cost.
	Usage(ctx context.Context, id string) (Usage, error)
}

// Workspaces shows, takes back and copies what agents have changed.
type Workspaces interface {
	// Diff writes the changes as a patch for git apply. It gives what the patch leaves out, or mixes in.
	Diff(ctx context.Context, w io.Writer, id string, opts Diff) ([]File, error)

	// Undo takes changes back, and Redo takes back the last undo.
	Undo(ctx context.Context, id string, u Undo) (Undone, error)
	Redo(ctx context.Context, id string, dryRun bool) (Undone, error)

	// Checkpoint names the present place in a session, for an undo to go back to.
	Checkpoint(ctx context.Context, id, label string) error

	// Fork starts a session that shares another's log up to the end of a turn. It gives the paths that the copy of the workspace lacks.
	Fork(ctx context.Context, from string, f Fork) (id string, lacking []string, err error)

	// Export writes a session's log, commits and changes as one bundle. It gives the changed paths that it left out.
	Export(ctx context.Context, w io.Writer, id string, choice Export) (leftOut []string, err error)

	// Import makes a bundle's changes in the workspace of some settings, and stores its session, under its own ID unless another is given. It runs nothing.
	Import(ctx context.Context, r io.ReaderAt, size int64, id string, flags settings.Layer) (Imported, error)
}

// Catalog lists what sessions can use.
type Catalog interface {
	// Models lists the known models, with the user's entries.
	Models() ([]catalog.Entry, error)

	// Tools lists what a session's model would be offered. It starts the session's MCP servers, and ends them.
	Tools(ctx context.Context, id string) ([]model.Tool, error)
}

// These types pass through a service unchanged, so the packages that act on them define them.
type (
	// Prompt starts a turn.
	Prompt = owner.Prompt
	// Private is what a run has that the log may not hold.
	Private = owner.Private
	// Editor is the editor that a run works beside.
	Editor = owner.Editor
	// Trace says where a run's spans go.
	Trace = owner.Trace
	// ParkedError refuses a prompt while a turn waits for a person.
	ParkedError = owner.ParkedError
	// Question is what a responder is asked.
	Question = turn.Question
	// Spending is what one model used in one period.
	Spending = store.Spending
	// Undo says what to take back.
	Undo = undo.Options
	// Undone reports what an undo did.
	Undone = undo.Undone
	// Diff says which changes to show.
	Diff = undo.DiffOptions
	// File says what became of one path.
	File = undo.File
	// Fork says where to branch a session.
	Fork = transfer.Fork
	// Export says what goes into a bundle.
	Export = bundle.Choice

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
	Open      bool                        `json:"open"` // Open is set if there is a turn to resume.
	Approvals []session.ApprovalRequested `json:"approvals"`
}

// NewID makes up a session's ID.
func NewID() string { return store.NewID() }

// TraceID gives, in hex, the trace of the turn that a turn.started event opens, whether or not it is exported.
func TraceID(started session.Event) string {
	id := tracing.Caller(started).Trace
	return hex.EncodeToString(id[:])
}
