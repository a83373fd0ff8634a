package session

import "time"

// WorkspaceSurveyed records how the workspace stands as a turn begins, or as one that made calls ends.
type WorkspaceSurveyed struct {
	// Briefing tells the model where it is. The first ends the system prompt, and stays, because changing
	// that would throw away the provider's cache. A later one is shown only after a compaction.
	Briefing string `json:"briefing"`

	// Note tells the model what has changed since the last survey.
	Note string `json:"note,omitempty"`

	// Survey is what the next one is compared with. It is for belay's own use.
	Survey Survey `json:"survey"`
}

// Type returns "workspace.surveyed".
func (WorkspaceSurveyed) Type() string { return "workspace.surveyed" }

// Survey is a workspace as it once stood. Its paths are relative to the workspace, and a folder's ends in a slash.
type Survey struct {
	Time   time.Time `json:"time"`
	Folder string    `json:"folder"` // This is the workspace's identity. Stamps mean nothing in a copy.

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
