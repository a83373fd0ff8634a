package state

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

var stepRules = []rule{
	reported((*State).decideStepRetried, (*State).applyStepRetried),
	reported((*State).decideStepFinished, (*State).applyStepFinished),
}

func (s *State) decideStepRetried(b session.StepRetried, _ time.Time) ([]session.Body, error) {
	return []session.Body{b}, s.betweenSteps()
}

func (s *State) applyStepRetried(_ session.StepRetried) {}

func (s *State) decideStepFinished(b session.StepFinished, _ time.Time) ([]session.Body, error) {
	if s.Turn.Stop != "" {
		return nil, errors.New("the model has had the last word already")
	}
	b.Step, b.Stop = s.Turn.Steps+1, cmp.Or(b.Stop, model.StopEnd)
	refusal := s.betweenSteps()
	if b.Continues = s.Settings.Agent != "" && len(s.Turn.Calls) > 0; b.Continues {
		if refusal = s.running(); !s.Turn.StepIsOver() || !slices.ContainsFunc(b.Parts, isCall) {
			b.Step = s.Turn.Steps
		}
	}
	b.Parts = slices.DeleteFunc(append([]model.Part{}, b.Parts...), empty)
	var unrun []session.Body
	taken := map[string]bool{}
	for i := range b.Parts {
		p := &b.Parts[i]
		if p.Kind != model.Call {
			continue
		}
		if s.my.CallIDs[p.Call] {
			p.Given = p.Call
		}
		for n := 1; p.Call == "" || s.my.CallIDs[p.Call] || taken[p.Call]; n++ {
			p.Call = fmt.Sprintf("call_%d_%d", s.Seq+1, n)
		}
		taken[p.Call] = true
		p.Input, p.Text = arguments(cmp.Or(p.Text, string(p.Input)))
		if b.Stop != model.StopEnd {
			output := fmt.Sprintf("This call did not run, because its reply ended early (%s).", b.Stop)
			if b.Stop == model.StopLength {
				output = "This call did not run, because the output limit cut its reply off. Do the work in smaller pieces."
			}
			unrun = append(unrun, session.CallFinished{Call: p.Call, Tool: p.Tool, Status: session.Error, Output: output})
		}
	}
	return append([]session.Body{b}, unrun...), refusal
}

func isCall(p model.Part) bool { return p.Kind == model.Call }

func isReasoning(p model.Part) bool { return p.Kind == model.Reasoning }

func empty(p model.Part) bool {
	return p.Kind == model.Text && blank(p.Text) || p.Kind == model.Reasoning && p.Text+p.Opaque+p.Signature == ""
}

// arguments parses the text of a call's arguments. Some servers refuse every
// later request if anything but an object is sent back to them.
func arguments(text string) (input json.RawMessage, malformed string) {
	text = strings.TrimSpace(text)
	switch {
	case text == "" || text == "null":
		return json.RawMessage("{}"), ""
	case text[0] == '{' && json.Valid([]byte(text)):
		return json.RawMessage(strings.ToValidUTF8(text, "\uFFFD")), ""
	}
	return json.RawMessage("{}"), text
}

func (s *State) applyStepFinished(b session.StepFinished) {
	t, own := &s.Turn, s.Settings.Agent == ""
	if !b.Continues {
		t.Calls, t.Hooks = nil, nil
	}
	if !b.Continues || b.Step > t.Steps {
		t.Steps, t.my.Earlier = t.Steps+1, len(t.Calls)
	}
	if own { // an agent may give its answer and then make a call, as to tick off its plan
		t.Text = ""
	}
	t.Calls, t.Text = slices.Clip(t.Calls), cmp.Or(b.Text(), t.Text)
	for _, p := range b.Parts {
		if p.Kind == model.Call {
			t.Calls = append(t.Calls, Call{ID: p.Call, Tool: p.Tool, Input: p.Input, Malformed: p.Text, Masked: slices.Contains(b.Masked, p.Call)})
			if s.my.CallIDs == nil {
				s.my.CallIDs = map[string]bool{}
			}
			s.my.CallIDs[p.Call] = true
		}
	}
	if s.Settings.OutputSchema != "" {
		t.Text = unfenced(t.Text)
	}
	s.spend(b)
	t.Stop = b.Stop
	if b.Stop == model.StopAborted {
		t.Stop = ""
	} else if own && b.Usage == (model.Usage{}) {
		// A budget must not take a model that reports nothing for a free one.
		// An agent is different: its last step has the usage of them all.
		t.Usage.Cost, s.Usage.Cost = nil, nil
	}
	if n := b.Usage.Input + b.Usage.CacheRead + b.Usage.CacheWrite; n > 0 && own {
		s.Measured = Measurement{Messages: len(s.Messages), Tokens: n}
	}
	if b.Stop == model.StopEnd && len(t.Calls) > 0 {
		t.Stop = ""
	}

	if b.Text() != "" || len(t.Calls) > 0 {
		t.Nudges = 0
	}
	t.Reasoned = slices.ContainsFunc(b.Parts, isReasoning)

	parts := b.Parts
	if b.Stop == model.StopAborted { // unfinished reasoning has no signature
		parts = slices.DeleteFunc(slices.Clone(parts), isReasoning)
	}
	if b.Continues {
		s.join(parts)
	} else if b.Text() != "" || len(t.Calls) > 0 { // providers refuse a message with neither
		s.add(&model.Message{Role: model.RoleAssistant, Parts: parts, Model: b.Model})
	}
}
