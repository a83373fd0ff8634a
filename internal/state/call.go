package state

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

var callRules = []rule{
	reported((*State).decideCallStarted, (*State).applyCallStarted),
	reported((*State).decideCallFinished, (*State).applyCallFinished),
	reported((*State).decideBackgroundEnded, (*State).applyBackgroundEnded),
}

// PlanTool names the tool whose last result is the model's plan, which outlasts a compaction.
// Stored logs mark a plan by this name alone, so the name cannot change.
const PlanTool = "update_plan"

// Call is the state of one call.
type Call struct {
	ID    string
	Tool  string
	Input json.RawMessage

	// Malformed holds the arguments if they were not a JSON object.
	Malformed string

	// Masked reports that Input has secrets masked, so that the call must run
	// with the exact arguments, which are kept outside the log.
	Masked bool

	// Amended counts the hooks that have replaced Input.
	Amended int

	// Each of these is nil until it has happened.
	Request  *session.ApprovalRequested
	Answer   *session.ApprovalResolved
	Started  *session.CallStarted
	Finished *session.CallFinished
}

// Undecided reports whether the call waits for an answer to its approval.
func (c Call) Undecided() bool { return c.Request != nil && c.Answer == nil }

// Writes reports whether the call has started, and may change files.
func (c Call) Writes() bool {
	return c.Started != nil && (!c.Started.ReadOnly || c.Started.Child != "")
}

func isOpen(c Call) bool { return c.Finished == nil }

// openCall finds a call of the last step that has no result yet.
func (s *State) openCall(id string) (Call, error) {
	i := slices.IndexFunc(s.Turn.Calls, func(c Call) bool { return c.ID == id })
	if i < 0 || !isOpen(s.Turn.Calls[i]) {
		return Call{}, fmt.Errorf("call %q is not open", id)
	}
	return s.Turn.Calls[i], nil
}

// updateCall changes a call in a copy of the slice.
func (s *State) updateCall(id string, change func(*Call)) {
	s.Turn.Calls = slices.Clone(s.Turn.Calls)
	for i := range s.Turn.Calls {
		if s.Turn.Calls[i].ID == id {
			change(&s.Turn.Calls[i])
		}
	}
}

// decideCallStarted uses up the call's approval, so that no call runs twice.
func (s *State) decideCallStarted(b session.CallStarted, _ time.Time) ([]session.Body, error) {
	c, err := s.openCall(b.Call)
	allowed := c.Answer != nil && c.Answer.Decision.Allows()
	switch {
	case err != nil:
		return nil, err
	case s.Turn.Cancelled && !b.Observed:
		return nil, ErrCancelled
	case c.Started != nil:
		return nil, fmt.Errorf("call %q has already started", c.ID)
	case c.Request != nil && !allowed:
		return nil, fmt.Errorf("call %q is not approved", c.ID)
	}
	b.Tool, b.Input = c.Tool, c.Input
	if c.Request != nil {
		b.Approval = c.Request.Approval
	}
	return []session.Body{b}, s.running()
}

func (s *State) applyCallStarted(b session.CallStarted) {
	s.updateCall(b.Call, func(c *Call) { c.Started = &b })
	s.WorkedSinceSurvey = true
}

func (s *State) decideCallFinished(b session.CallFinished, _ time.Time) ([]session.Body, error) {
	c, err := s.openCall(b.Call)
	if err != nil {
		return nil, err
	}
	b.Tool = c.Tool
	if c.Undecided() {
		return []session.Body{cancelApproval(c, "belay"), b}, s.running()
	}
	return []session.Body{b}, s.running()
}

func (s *State) applyCallFinished(b session.CallFinished) {
	s.updateCall(b.Call, func(c *Call) {
		c.Finished = &b
		mayHaveWritten := b.Status == session.Unknown && c.Writes()
		if b.Background || mayHaveWritten {
			s.markUnrecorded()
		}
	})
	if b.Background {
		s.memory.Background = true
	}
	if b.Tool == PlanTool && b.Status == session.OK {
		s.memory.Plan = b.Output
	}
	if b.Seen != "" {
		s.see(b.Path, b.Seen)
	}
	for _, f := range b.Files {
		s.see(f.Path, f.Seen)
	}
	// A command that kills belay each time it is tried is no progress.
	if b.Status != session.Unknown {
		s.Turn.memory.Crashes = 0
	}

	step := s.Turn.stepCalls()
	isOfStep := slices.ContainsFunc(step, func(c Call) bool { return c.ID == b.Call })
	if isOfStep && !slices.ContainsFunc(step, isOpen) {
		s.Turn.Work = appendBounded(s.Turn.Work, fingerprint(step), maxWork)
	}
	if !slices.ContainsFunc(s.Turn.Calls, isOpen) {
		s.addResults()
	}
}

func (s *State) see(path, fingerprint string) {
	if s.Seen == nil {
		s.Seen = map[string]string{}
	}
	s.Seen[path] = fingerprint
}

// addResults gives the model the results of the calls, which are all settled, and then any notes that waited for them.
func (s *State) addResults() {
	results := make([]model.Result, len(s.Turn.Calls))
	for i, c := range s.Turn.Calls {
		f := c.Finished
		results[i] = model.Result{Call: c.ID, Tool: c.Tool, Output: f.Output, Images: f.Images, Documents: f.Documents, Failed: f.Status != session.OK}
		if blank(f.Output) {
			results[i].Output = "(no output)"
		}
	}
	s.add(&model.Message{Role: model.RoleTool, Results: results})
	s.Turn.Calls = nil
	s.Turn.memory.Earlier = 0
	s.sayNotes()
}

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

func (s *State) decideBackgroundEnded(b session.BackgroundEnded, _ time.Time) ([]session.Body, error) {
	b.Note = "The session was paused, which ended any commands that were running in the background. Start them again if you need them."
	return onlyIf(s.memory.Background, b), nil
}

func (s *State) applyBackgroundEnded(b session.BackgroundEnded) {
	s.memory.Background = false
	s.note(b.Note)
}
