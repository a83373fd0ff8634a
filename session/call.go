package session

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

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

// codeCancelled lets the model tell a cancelled call from a failed one.
const codeCancelled = "tool_execution_cancelled"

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

func (b CallStarted) decide(s *State, _ time.Time) ([]Body, error) {
	c, err := s.call(b.Call)
	switch {
	case err != nil:
		return nil, err
	case s.Turn.Cancelled && !b.Observed:
		return nil, ErrCancelled
	case c.Started != nil:
		return nil, fmt.Errorf("call %q has already started", c.ID)
	case c.Request != nil && (c.Answer == nil || !c.Answer.Decision.Allows()):
		return nil, fmt.Errorf("call %q is not approved", c.ID)
	}
	b.Tool, b.Input = c.Tool, c.Input
	if c.Request != nil {
		b.Approval = c.Request.Approval
	}
	return []Body{b}, s.running()
}

func (b CallStarted) apply(s *State) {
	s.updateCall(b.Call, func(c *Call) { c.Started = &b })
	s.books().WorkedSinceSurvey = true
}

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

func (s *State) see(path, seen string) {
	if s.books().Seen == nil {
		s.books().Seen = map[string]string{}
	}
	s.books().Seen[path] = seen
}

// Type returns "call.finished".
func (CallFinished) Type() string { return "call.finished" }

func (b CallFinished) decide(s *State, _ time.Time) ([]Body, error) {
	c, err := s.call(b.Call)
	if err != nil {
		return nil, err
	}
	b.Tool = c.Tool
	if c.Undecided() {
		return []Body{cancelApproval(c, "belay"), b}, s.running()
	}
	return []Body{b}, s.running()
}

func (b CallFinished) apply(s *State) {
	s.updateCall(b.Call, func(c *Call) {
		if c.Finished = &b; b.Background || b.Status == Unknown && c.Started.Writes() {
			s.unsettle()
		}
	})
	s.my.Background = s.my.Background || b.Background
	if b.Tool == "update_plan" && b.Status == OK {
		s.my.Plan = b.Output
	}
	if b.Seen != "" {
		s.see(b.Path, b.Seen)
	}
	for _, f := range b.Files {
		s.see(f.Path, f.Seen)
	}
	// A command that kills belay each time it is tried is no progress.
	if b.Status != Unknown {
		s.Turn.my.Crashes = 0
	}
	if step := s.Turn.stepCalls(); !slices.ContainsFunc(step, unfinished) && slices.ContainsFunc(step, func(c Call) bool { return c.ID == b.Call }) {
		s.Turn.books().Work = append(slices.Clone(s.Turn.books().Work[max(0, len(s.Turn.books().Work)-maxWork+1):]), fingerprint(step))
	}
	if slices.ContainsFunc(s.Turn.Calls, unfinished) {
		return
	}

	results := make([]model.Result, len(s.Turn.Calls))
	for i, c := range s.Turn.Calls {
		f := c.Finished
		results[i] = model.Result{Call: c.ID, Tool: c.Tool, Output: f.Output, Images: f.Images, Documents: f.Documents, Failed: f.Status != OK}
		if blank(f.Output) {
			results[i].Output = "(no output)"
		}
	}
	s.add(&model.Message{Role: model.RoleTool, Results: results})
	s.Turn.Calls, s.Turn.my.Earlier = nil, 0
	s.note("")
}

func unfinished(c Call) bool { return c.Finished == nil }

// maxWork is how many steps of a turn are kept as fingerprints.
const maxWork = 32

// fingerprint leaves out the calls' IDs, which always differ.
func fingerprint(calls []Call) uint64 {
	h := fnv.New64a()
	for _, c := range calls {
		fmt.Fprint(h, c.Tool, 0, string(c.Input), 0, c.Finished.Output, 0)
		for _, image := range c.Finished.Images {
			fmt.Fprint(h, image.Hash)
		}
		for _, document := range c.Finished.Documents {
			fmt.Fprint(h, document.Hash)
		}
	}
	return h.Sum64()
}
