package session

// CheckpointTaken gives a place in the log a label, for an undo to go back to.
//
// In logs of earlier releases it also follows each change. Its other fields then say what the
// whole workspace held, and who made that differ from the previous tree.
type CheckpointTaken struct {
	Tree  string `json:"tree"`
	By    Author `json:"by"`
	Call  string `json:"call,omitempty"`
	Label string `json:"label,omitempty"`

	// Unsettled is set if files may go on changing unwatched.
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
	// Redo, on a redo, is the seq of the [UndoStarted] that it reverses.
	Redo int64 `json:"redo,omitempty"`

	// After is the seq that the undo goes back to. A redo repeats the value of its undo.
	After        int64 `json:"after"`
	Files        bool  `json:"files"`
	Conversation bool  `json:"conversation"`

	// Uncertain is set if changes of uncertain authorship are undone too.
	Uncertain bool `json:"uncertain,omitempty"`

	// Changes is the hash of the list of what the undo does to files. Logs of earlier releases
	// have "from" and "to" in its place, which are the whole workspace before and after.
	Changes string `json:"changes,omitempty"`
	From    string `json:"from,omitempty"`
	To      string `json:"to,omitempty"`

	// Conflicts lists the paths that are left alone.
	Conflicts []string `json:"conflicts,omitempty"`

	// Lost lists the paths that cannot be restored.
	Lost []string `json:"lost,omitempty"`

	// Doubtful is set if changes of uncertain authorship are left in place.
	Doubtful bool `json:"doubtful,omitempty"`
}

// Type returns "undo.started".
func (UndoStarted) Type() string { return "undo.started" }

// UndoFinished ends an undo or a redo.
type UndoFinished struct {
	// Reversed is set if the undo was cut short, and then taken back.
	Reversed bool `json:"reversed,omitempty"`

	// Tree is the whole workspace afterwards, if the undo began with "from" and "to".
	Tree string `json:"tree,omitempty"`
	Note string `json:"note,omitempty"`

	// Conflicts lists the paths that someone changed while the undo ran, and that it left alone too.
	Conflicts []string `json:"conflicts,omitempty"`
}

// Type returns "undo.finished".
func (UndoFinished) Type() string { return "undo.finished" }
