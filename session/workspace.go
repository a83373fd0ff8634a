package session

import "time"

// FilesChanged records changes to the workspace that can be undone.
type FilesChanged struct {
	// Changes is the hash of the whole list of changes.
	Changes string `json:"changes"`

	// Since is the seq from which the changes were made.
	Since int64  `json:"since"`
	By    Author `json:"by"`

	// Inferred is set if a scan found the changes in a folder where a person may work, so that an undo must be confirmed.
	Inferred bool `json:"inferred,omitempty"`

	// Count leaves out git's housekeeping.
	Count int `json:"count"`

	// Paths has the first hundred changes, each as a "path" and the "call" that changed it.
	Paths []ChangedPath `json:"paths,omitempty"`

	// Journal names the record of watched writes that the changes come from, so that no recovery records them again.
	Journal string `json:"journal,omitempty"`
}

// Type returns "files.changed".
func (FilesChanged) Type() string { return "files.changed" }

// ChangedPath is a path relative to the workspace, and the call that changed it if that is known.
type ChangedPath struct {
	Path string `json:"path"`
	Call string `json:"call,omitempty"`
}

// Author says who changed files.
type Author string

// A change has one of these authors.
const (
	ByAgent   Author = "agent"
	ByPerson  Author = "person"
	Uncertain Author = "uncertain"
)

// WorkspaceScanned records a scan of the whole workspace, from which later changes
// can be inferred or, in a cluster, the workspace can be rebuilt.
type WorkspaceScanned struct {
	// Tree is the scan's hash. Without it, the event gives up the previous scan.
	Tree string `json:"tree,omitempty"`

	// Unsettled is set if the agent may now change files unwatched.
	Unsettled bool `json:"unsettled,omitempty"`

	// LeftOut names some of the folders in which a scan sees no change.
	LeftOut []string `json:"left_out,omitempty"`
}

// Type returns "workspace.scanned".
func (WorkspaceScanned) Type() string { return "workspace.scanned" }

// WorkspaceSurveyed records how the workspace stands as a turn begins, or as a turn that made calls ends.
type WorkspaceSurveyed struct {
	// Briefing tells the model where it is. The first ends the system prompt and stays there, because changing
	// that would throw away the provider's cache. A later briefing is shown only after a compaction.
	Briefing string `json:"briefing"`

	// Note tells the model what has changed since the previous survey.
	Note string `json:"note,omitempty"`

	// Survey is what belay compares the next survey with.
	Survey Survey `json:"survey"`
}

// Type returns "workspace.surveyed".
func (WorkspaceSurveyed) Type() string { return "workspace.surveyed" }

// Survey is a workspace as it once stood. Its paths are relative to the workspace, and a folder's path ends in a slash.
type Survey struct {
	Time   time.Time `json:"time"`
	Folder string    `json:"folder"` // Folder is the workspace's identity. Stamps mean nothing in a copy.

	Branch string `json:"branch,omitempty"`

	// These are sentences, as the model is told them. Each is empty if it is not known.
	Date        string `json:"date"`
	Limits      string `json:"limits"`
	Head        string `json:"head,omitempty"`
	Uncommitted string `json:"uncommitted,omitempty"`

	// Files are those that are uncommitted, at the top level, or known to the model.
	Files []StampedFile `json:"files,omitempty"`
}

// StampedFile has a stamp that changes when the file does, and is empty if there is no file.
type StampedFile struct {
	Path  string `json:"path"`
	Stamp string `json:"stamp,omitempty"`
}

// WorkspaceMoved says that the session's folder has been renamed.
type WorkspaceMoved struct {
	Dir string `json:"dir"`
}

// Type returns "workspace.moved".
func (WorkspaceMoved) Type() string { return "workspace.moved" }

// WorkspacePlaced says which machine of a cluster has the session's files from here on.
type WorkspacePlaced struct {
	// Home names the machine's disk.
	Home string `json:"home"`
	Dir  string `json:"dir"`

	// Visit is set if the files are wanted there for an undo or the like, and not for a turn.
	Visit bool `json:"visit,omitempty"`

	// From is the home where turns last ran, if that is another.
	From string `json:"from,omitempty"`

	// Missing lists the paths that checkpoints leave out, and that were therefore not carried over.
	Missing []string `json:"missing,omitempty"`

	// Conflicts lists the paths that were left as they are on the new machine.
	Conflicts []string `json:"conflicts,omitempty"`
	Note      string   `json:"note,omitempty"`
}

// Type returns "workspace.placed".
func (WorkspacePlaced) Type() string { return "workspace.placed" }
