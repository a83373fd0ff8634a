// Package service says what front ends may do with sessions. Package local does it in this process, and package
// remote on a server; admit bounds a server's requests; machine has what concerns only this machine; wire has the JSON.
// This package holds only interfaces and the types that they use.
package service

import (
	"context"
	"io"
	"iter"

	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/catalog"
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
