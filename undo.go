package belay

import (
	"context"
	"io"

	"github.com/belay/belay/internal/service"
)

// UndoOptions says what [Runtime.Undo] takes back. The zero value is the changes
// to files of the last turn that made any and is not undone.
type UndoOptions struct {
	// To is a turn's number, to go back to its end, or a checkpoint's label.
	To string

	// With neither of these, files are taken back.
	Files, Conversation bool

	// Uncertain also reverts the changes that may not be the agent's.
	Uncertain bool

	DryRun bool

	// Yes confirms the changes that a scan inferred, where the agent's writes could not
	// be watched. Without it, an undo of any does nothing, and is [Undone.Unconfirmed].
	Yes bool
}

// Undone is what an undo or a redo did.
type Undone struct {
	Files    []UndoneFile
	Warnings []string

	// Whole reports that no file has the action "conflict" or "lost", and that the undo was not unconfirmed.
	Whole bool

	// Unconfirmed reports that nothing was done for want of [UndoOptions.Yes]. Files says what would be.
	Unconfirmed bool
}

// UndoneFile is what became of one path.
type UndoneFile struct {
	Path string

	// Action is "restored", "removed" or "merged"; or, for a path that was left
	// alone, "conflict", "uncertain", "lost" or "skipped". Later versions may add others.
	Action string
	Reason string
}

// Undo takes back what the agent changed, and keeps what anyone else did.
func (r *Runtime) Undo(ctx context.Context, sessionID string, opts UndoOptions) (Undone, error) {
	return undone(r.service.Undo(ctx, sessionID, service.Undo(opts)))
}

// Redo reverses the last undo.
func (r *Runtime) Redo(ctx context.Context, sessionID string) (Undone, error) {
	return undone(r.service.Redo(ctx, sessionID, false))
}

func undone(r service.Undone, err error) (Undone, error) {
	u := Undone{Warnings: r.Warnings, Whole: err == nil && r.Whole(), Unconfirmed: r.Unconfirmed}
	for _, f := range r.Files {
		u.Files = append(u.Files, UndoneFile{f.Path, f.Action, f.Reason})
	}
	return u, err
}

// Checkpoint labels the present point between turns, for [UndoOptions.To].
func (r *Runtime) Checkpoint(ctx context.Context, sessionID, label string) error {
	return r.service.Checkpoint(ctx, sessionID, label)
}

// Diff writes, as a patch for git apply, what the agent changed in a turn or,
// for turn 0, what it has changed in the session and is not undone. It leaves out the files that git ignores.
func (r *Runtime) Diff(ctx context.Context, w io.Writer, sessionID string, turn int) error {
	_, err := r.service.Diff(ctx, w, sessionID, service.Diff{Turn: turn})
	return err
}

// ForkOptions says where a fork starts from.
type ForkOptions struct {
	Session string // Session is the fork's ID. If it is empty, an ID is made up.
	Turn    *int   // Turn is the last turn that the fork shares: by default, the last that has ended.

	// Dir, a new or empty folder, gets a copy of the workspace, less the agent's later changes.
	// A runtime whose [Options.Dir] is set runs every session there, so leave that empty.
	Dir string
}

// Fork starts a session with the context of another, and returns its ID.
func (r *Runtime) Fork(ctx context.Context, sessionID string, opts ForkOptions) (string, error) {
	id, _, err := r.service.Fork(ctx, sessionID, service.Fork(opts))
	return id, err
}

// Export writes a session, its commits and its workspace's changes, less those to credential files and to files that git ignores.
func (r *Runtime) Export(ctx context.Context, w io.Writer, sessionID string) error {
	_, err := r.service.Export(ctx, w, sessionID, service.Export{})
	return err
}

// Import makes an exported session's changes in the runtime's workspace, and
// returns its ID. The session gets this runtime's model and policy.
func (r *Runtime) Import(ctx context.Context, bundle io.ReaderAt, size int64) (sessionID string, err error) {
	imported, err := r.service.Import(ctx, bundle, size, "", r.settings)
	return imported.Session, err
}
