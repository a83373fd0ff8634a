package session

// WorkspacePlaced says which machine of a cluster has the session's files from here on.
type WorkspacePlaced struct {
	Home string `json:"home"` // names the machine's disk
	Dir  string `json:"dir"`

	// Visit is set if the files are wanted there for an undo or the like, and not for a turn.
	Visit bool `json:"visit,omitempty"`

	From      string   `json:"from,omitempty"`      // the home where turns last ran, if it is another
	Missing   []string `json:"missing,omitempty"`   // paths that checkpoints leave out, and so were not carried
	Conflicts []string `json:"conflicts,omitempty"` // paths that were left as they are there
	Note      string   `json:"note,omitempty"`      // for the model
}

// Type returns "workspace.placed".
func (WorkspacePlaced) Type() string { return "workspace.placed" }

// WorkspaceMoved says that the session's folder has been renamed.
type WorkspaceMoved struct {
	Dir string `json:"dir"`
}

// Type returns "workspace.moved".
func (WorkspaceMoved) Type() string { return "workspace.moved" }
