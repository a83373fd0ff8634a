package session

import (
	"encoding/json"

	"github.com/belay/belay/model"
)

// Status is how a call ended.
type Status string

// The statuses.
const (
	OK        Status = "ok"
	Error     Status = "error"
	Denied    Status = "denied"
	Cancelled Status = "cancelled"
	Unknown   Status = "unknown" // it started, and nobody saw it end
)

// CallStarted is in the log before a call runs. It uses up the call's
// approval, and is refused for a call that has started before, lacks the
// answer it needs or belongs to a cancelled turn.
type CallStarted struct {
	Call     string          `json:"call"`
	Tool     string          `json:"tool"`
	Input    json.RawMessage `json:"input"`
	ReadOnly bool            `json:"read_only"` // so it may be repeated after a crash
	Approval string          `json:"approval,omitempty"`
	Child    string          `json:"child,omitempty"` // the session of the subagent that it runs

	// Observed marks a call that an external agent began without asking, and so only the sandbox confines.
	Observed bool `json:"observed,omitempty"`
}

// Writes reports whether files may change while the call runs.
func (b *CallStarted) Writes() bool { return b != nil && (!b.ReadOnly || b.Child != "") }

// Type returns "call.started".
func (CallStarted) Type() string { return "call.started" }

// CallFinished is a call's one result. A call that was refused has a result
// and no start.
type CallFinished struct {
	Call   string        `json:"call"`
	Tool   string        `json:"tool"`
	Status Status        `json:"status"`
	Output string        `json:"output"`
	Images []model.Image `json:"images,omitempty"`

	// Documents go to the model beside the output, where it takes them.
	Documents []model.Document `json:"documents,omitempty"`

	// Diff has the hunks of a call that replaced a whole file, which its input cannot tell.
	// That of a patch names its files too. The model does not see it.
	Diff string `json:"diff,omitempty"`

	// Seen is a fingerprint of the file at Path as the model now knows it.
	Path string `json:"path,omitempty"`
	Seen string `json:"seen,omitempty"`

	// Files stands for Path and Seen in a call that changed several.
	Files []SeenFile `json:"files,omitempty"`

	// Background reports that the call left processes running.
	Background bool `json:"background,omitempty"`
}

// SeenFile is a fingerprint of a file as the model knows it.
type SeenFile struct {
	Path string `json:"path"`
	Seen string `json:"seen"`
}

// Type returns "call.finished".
func (CallFinished) Type() string { return "call.finished" }
