package session

// Author says who changed files.
type Author string

// The authors.
const (
	ByAgent   Author = "agent"
	ByPerson  Author = "person"
	Uncertain Author = "uncertain"
)

// FilesChanged records changes to the workspace that can be undone.
type FilesChanged struct {
	Changes string `json:"changes"` // the hash of their list
	Since   int64  `json:"since"`   // the seq from which they were made
	By      Author `json:"by"`

	// Inferred is set if a scan found them in a folder where a person may work, so that an undo must be confirmed.
	Inferred bool `json:"inferred,omitempty"`

	// Count leaves out git's housekeeping, and Paths has only the first hundred.
	Count int           `json:"count"`
	Paths []ChangedPath `json:"paths,omitempty"`

	// Journal names the notes that they come from, so that no recovery records them again.
	Journal string `json:"journal,omitempty"`
}

// ChangedPath is a path from the workspace, and the call that changed it if that is known.
type ChangedPath struct {
	Path string `json:"path"`
	Call string `json:"call,omitempty"`
}

// Type returns "files.changed".
func (FilesChanged) Type() string { return "files.changed" }

// WorkspaceScanned names the tree from which later changes can be inferred or, in a cluster, the
// workspace rebuilt. With no tree it gives the last one up. As a command it does nothing if it has no news.
type WorkspaceScanned struct {
	Tree string `json:"tree,omitempty"`

	// Unsettled reports that the agent may now change files unseen.
	Unsettled bool `json:"unsettled,omitempty"`

	// LeftOut names some of the folders in which a scan sees no change.
	LeftOut []string `json:"left_out,omitempty"`
}

// Type returns "workspace.scanned".
func (WorkspaceScanned) Type() string { return "workspace.scanned" }

// CheckpointTaken gives a place in the log a label, for an undo to go back to.
//
// In stored logs it may also have the other fields. It then says what the whole
// workspace held, and who made it differ from the last such tree.
type CheckpointTaken struct {
	Tree  string `json:"tree"` // the hash of its manifest
	By    Author `json:"by"`
	Call  string `json:"call,omitempty"`  // that has just run
	Label string `json:"label,omitempty"` // given by a person

	// Unsettled reports that files may go on changing unseen.
	Unsettled bool `json:"unsettled,omitempty"`

	// Missed lists paths that the call could write and that the tree does not cover.
	Missed []string `json:"missed,omitempty"`
}

// Type returns "checkpoint.taken".
func (CheckpointTaken) Type() string { return "checkpoint.taken" }

// CheckpointSkipped says that a turn's calls may write with no record of what they change.
type CheckpointSkipped struct {
	Reason string `json:"reason"`
}

// Type returns "checkpoint.skipped".
func (CheckpointSkipped) Type() string { return "checkpoint.skipped" }

// UndoStarted is on disk before an undo or a redo changes any file.
type UndoStarted struct {
	// Redo, on a redo, is the seq of the undo.started that it reverses.
	Redo int64 `json:"redo,omitempty"`

	// After is the seq that the session goes back to; for a redo, that its undo did.
	After        int64 `json:"after"`
	Files        bool  `json:"files"`
	Conversation bool  `json:"conversation"`
	Uncertain    bool  `json:"uncertain,omitempty"` // changes by [Uncertain] are undone too

	// Changes is the hash of the list of what it does to files. In stored logs,
	// From and To may stand in its place: the whole workspace before and after.
	Changes string `json:"changes,omitempty"`
	From    string `json:"from,omitempty"`
	To      string `json:"to,omitempty"`

	Conflicts []string `json:"conflicts,omitempty"` // paths that are left alone
	Lost      []string `json:"lost,omitempty"`      // paths that cannot be restored
	Doubtful  bool     `json:"doubtful,omitempty"`  // it leaves uncertain changes
}

// Type returns "undo.started".
func (UndoStarted) Type() string { return "undo.started" }

// UndoFinished ends an undo or a redo.
type UndoFinished struct {
	Reversed bool   `json:"reversed,omitempty"` // it was cut short, and then taken back
	Tree     string `json:"tree,omitempty"`     // the workspace now, where [UndoStarted.To] is set
	Note     string `json:"note,omitempty"`     // for the model

	// Conflicts lists the paths that someone changed while it ran, and that it left alone too.
	Conflicts []string `json:"conflicts,omitempty"`
}

// Type returns "undo.finished".
func (UndoFinished) Type() string { return "undo.finished" }
