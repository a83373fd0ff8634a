package books

import "time"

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

// Untell has the next survey tell the model every fact again, for when the notes that told it may have gone.
func (s *Survey) Untell() { s.Date, s.Limits, s.Head, s.Uncommitted = "", "", "", "" }

// StampedFile has a stamp that changes when the file does, and is empty if there is no file.
type StampedFile struct {
	Path  string `json:"path"`
	Stamp string `json:"stamp,omitempty"`
}
