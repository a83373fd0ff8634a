package state

import (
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
}

// codeCancelled lets the model tell a cancelled call from a failed one.
const codeCancelled = "tool_execution_cancelled"

func (s *State) decideCallStarted(b session.CallStarted, _ time.Time) ([]session.Body, error) {
	c, err := s.call(b.Call)
	switch {
	case err != nil:
		return nil, err
	case s.Turn.Cancelled && !b.Observed:
		return nil, session.ErrCancelled
	case c.Started != nil:
		return nil, fmt.Errorf("call %q has already started", c.ID)
	case c.Request != nil && (c.Answer == nil || !c.Answer.Decision.Allows()):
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

func (s *State) see(path, seen string) {
	if s.Seen == nil {
		s.Seen = map[string]string{}
	}
	s.Seen[path] = seen
}

func (s *State) decideCallFinished(b session.CallFinished, _ time.Time) ([]session.Body, error) {
	c, err := s.call(b.Call)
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
		if c.Finished = &b; b.Background || b.Status == session.Unknown && c.Started.Writes() {
			s.unsettle()
		}
	})
	s.my.Background = s.my.Background || b.Background
	if b.Tool == "update_plan" && b.Status == session.OK {
		s.my.Plan = b.Output
	}
	if b.Seen != "" {
		s.see(b.Path, b.Seen)
	}
	for _, f := range b.Files {
		s.see(f.Path, f.Seen)
	}
	// A command that kills belay each time it is tried is no progress.
	if b.Status != session.Unknown {
		s.Turn.my.Crashes = 0
	}
	if step := s.Turn.stepCalls(); !slices.ContainsFunc(step, unfinished) && slices.ContainsFunc(step, func(c Call) bool { return c.ID == b.Call }) {
		s.Turn.Work = append(slices.Clone(s.Turn.Work[max(0, len(s.Turn.Work)-maxWork+1):]), fingerprint(step))
	}
	if slices.ContainsFunc(s.Turn.Calls, unfinished) {
		return
	}

	results := make([]model.Result, len(s.Turn.Calls))
	for i, c := range s.Turn.Calls {
		f := c.Finished
		results[i] = model.Result{Call: c.ID, Tool: c.Tool, Output: f.Output, Images: f.Images, Documents: f.Documents, Failed: f.Status != session.OK}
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
