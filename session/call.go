package session

import (
	"encoding/json"

	"github.com/belay/belay/model"
)

// CallStarted is in the log before a call runs. A call that was refused has a result and no start.
type CallStarted struct {
	Call  string          `json:"call"`
	Tool  string          `json:"tool"`
	Input json.RawMessage `json:"input"`

	// ReadOnly is set if the call may be repeated after a crash.
	ReadOnly bool   `json:"read_only"`
	Approval string `json:"approval,omitempty"`

	// Child is the session of the subagent that the call runs.
	Child string `json:"child,omitempty"`

	// Observed marks a call that an external agent began without asking, which only the sandbox confines.
	Observed bool `json:"observed,omitempty"`
}

// Type returns "call.started".
func (CallStarted) Type() string { return "call.started" }

// CallFinished is a call's one result.
type CallFinished struct {
	Call   string        `json:"call"`
	Tool   string        `json:"tool"`
	Status Status        `json:"status"`
	Output string        `json:"output"`
	Images []model.Image `json:"images,omitempty"`

	// Documents are PDFs, which go beside the output to a model that takes them. Each has the fields of an image, and "pages".
	Documents []model.Document `json:"documents,omitempty"`

	// Diff has the hunks of a patch, or of a write over a file if they fit in 32 KiB and both versions in 256 KiB.
	// The model does not see it.
	Diff string `json:"diff,omitempty"`
	Path string `json:"path,omitempty"`

	// Seen is a fingerprint of the file at that path, as the model now knows it.
	Seen string `json:"seen,omitempty"`

	// Files has the paths and fingerprints of a call that changed several files.
	Files []SeenFile `json:"files,omitempty"`

	// Background is set if the call left processes running.
	Background bool `json:"background,omitempty"`
}

// Type returns "call.finished".
func (CallFinished) Type() string { return "call.finished" }

// SeenFile is a fingerprint of a file as the model knows it.
type SeenFile struct {
	Path string `json:"path"`
	Seen string `json:"seen"`
}

// Status is how a call ended.
type Status string

// A call ends with one of these statuses.
const (
	OK        Status = "ok"
	Error     Status = "error"
	Denied    Status = "denied"
	Cancelled Status = "cancelled"
	Unknown   Status = "unknown" // The call started, and nobody saw it end.
)

// BackgroundEnded tells the model that the processes which it left running
// ended when the session's last owner did.
type BackgroundEnded struct {
	Note string `json:"note"`
}

// Type returns "background.ended".
func (BackgroundEnded) Type() string { return "background.ended" }

// ToolsLoaded names the tools that the model is shown from now on, when there are
// too many to show at once. The list replaces the previous one, and has the newest first.
type ToolsLoaded struct {
	Tools []string `json:"tools"`
}

// Type returns "tools.loaded".
func (ToolsLoaded) Type() string { return "tools.loaded" }

// ToolsNoted tells the model something about an MCP server, such as its instructions.
// The note outlasts compactions, until another about that server replaces it. An empty note withdraws it.
type ToolsNoted struct {
	Server string `json:"server"`
	Note   string `json:"note"`
}

// Type returns "tools.noted".
func (ToolsNoted) Type() string { return "tools.noted" }
