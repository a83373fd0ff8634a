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
	reported((*State).decideStepFinished, (*State).applyStepFinished),
	reported(betweenSteps, changesNothing[session.StepRetried]),
	reported(betweenSteps, (*State).applyStepNudged),
	reported(betweenSteps, (*State).applyModelSwitched),
	reported(betweenSteps, (*State).applyAnswerRejected),
	reported(duringTurn, (*State).applyAgentPrompted),
}

// decideStepFinished takes a call's arguments in Text, as they were streamed, and makes the
// reply safe to send back: empty parts go, and every call gets valid input and an ID of its own.
func (s *State) decideStepFinished(b session.StepFinished, _ time.Time) ([]session.Body, error) {
	if s.Turn.Stop != "" {
		return nil, errHadLastWord
	}
	b.Step = s.Turn.Steps + 1
	b.Stop = cmp.Or(b.Stop, model.StopEnd)
	b.Continues = s.Settings.Agent != "" && len(s.Turn.Calls) > 0
	refusal := s.betweenSteps()
	if b.Continues {
		refusal = s.running()
		beginsStep := s.Turn.StepIsOver() && slices.ContainsFunc(b.Parts, isCall)
		if !beginsStep {
			b.Step = s.Turn.Steps
		}
	}

	b.Parts = slices.DeleteFunc(append([]model.Part{}, b.Parts...), isEmpty)
	var notRun []session.Body
	taken := map[string]bool{}
	for i := range b.Parts {
		p := &b.Parts[i]
		if p.Kind != model.Call {
			continue
		}
		if s.memory.CallIDs[p.Call] {
			p.Given = p.Call
		}
		for n := 1; p.Call == "" || s.memory.CallIDs[p.Call] || taken[p.Call]; n++ {
			p.Call = fmt.Sprintf("call_%d_%d", s.Seq+1, n)
		}
		taken[p.Call] = true
		p.Input, p.Text = arguments(cmp.Or(p.Text, string(p.Input)))
		if b.Stop != model.StopEnd {
			notRun = append(notRun, cutOff(*p, b.Stop))
		}
	}
	return append([]session.Body{b}, notRun...), refusal
}

var errHadLastWord = errors.New("the model has had the last word already")

// cutOff is the result of a call in a reply that ended early.
func cutOff(call model.Part, stop model.Stop) session.CallFinished {
	output := fmt.Sprintf("This call did not run, because its reply ended early (%s).", stop)
	if stop == model.StopLength {
		output = "This call did not run, because the output limit cut its reply off. Do the work in smaller pieces."
	}
	return session.CallFinished{Call: call.Call, Tool: call.Tool, Status: session.Error, Output: output}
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

func isCall(p model.Part) bool { return p.Kind == model.Call }

func isReasoning(p model.Part) bool { return p.Kind == model.Reasoning }

func isEmpty(p model.Part) bool {
	if isReasoning(p) {
		return p.Text+p.Opaque+p.Signature == ""
	}
	return p.Kind == model.Text && blank(p.Text)
}

func (s *State) applyStepFinished(b session.StepFinished) {
	t := &s.Turn
	if !b.Continues {
		t.Calls, t.Hooks = nil, nil
	}
	if !b.Continues || b.Step > t.Steps {
		t.Steps++
		t.memory.Earlier = len(t.Calls)
	}
	s.openCalls(b)
	s.measure(b)

	// An external agent may give its answer and then make a call, as to tick off its plan.
	text := b.Text()
	if text != "" || s.Settings.Agent == "" {
		t.Text = text
	}
	if s.Settings.OutputSchema != "" {
		t.Text = unfenced(t.Text)
	}

	t.Stop = b.Stop
	awaitsResults := b.Stop == model.StopEnd && len(t.Calls) > 0
	if awaitsResults || b.Stop == model.StopAborted {
		t.Stop = ""
	}
	t.Reasoned = slices.ContainsFunc(b.Parts, isReasoning)

	// Providers refuse a message with neither text nor a call.
	if text != "" || len(t.Calls) > 0 {
		t.Nudges = 0
		s.addReply(b)
	}
}

func (s *State) openCalls(b session.StepFinished) {
	s.Turn.Calls = slices.Clip(s.Turn.Calls)
	for _, p := range b.Parts {
		if !isCall(p) {
			continue
		}
		s.Turn.Calls = append(s.Turn.Calls, Call{ID: p.Call, Tool: p.Tool, Input: p.Input, Malformed: p.Text, Masked: slices.Contains(b.Masked, p.Call)})
		if s.memory.CallIDs == nil {
			s.memory.CallIDs = map[string]bool{}
		}
		s.memory.CallIDs[p.Call] = true
	}
}

// Measurement is a provider's count of a context's first messages, with the
// system prompt and tools. It is zero if there is none.
type Measurement struct {
	Messages int
	Tokens   int64
}

// measure records what a reply cost, and what that says of the context's size.
func (s *State) measure(b session.StepFinished) {
	s.spend(b)
	if s.Settings.Agent != "" { // An external agent's last step has the usage of them all.
		return
	}
	// A budget must not take a model that reports nothing for a free one.
	if b.Usage == (model.Usage{}) && b.Stop != model.StopAborted {
		s.Turn.Usage.Cost, s.Usage.Cost = nil, nil
	}
	if tokens := b.Usage.Input + b.Usage.CacheRead + b.Usage.CacheWrite; tokens > 0 {
		s.Measured = Measurement{Messages: len(s.Messages), Tokens: tokens}
	}
}

func (s *State) addReply(b session.StepFinished) {
	parts := b.Parts
	if b.Stop == model.StopAborted { // Unfinished reasoning has no signature.
		parts = slices.DeleteFunc(slices.Clone(parts), isReasoning)
	}
	if !b.Continues {
		s.add(&model.Message{Role: model.RoleAssistant, Parts: parts, Model: b.Model})
		return
	}
	last := len(s.Messages) - 1
	longer := *s.Messages[last]
	longer.Parts = slices.Concat(longer.Parts, parts)
	s.Messages = append(slices.Clip(s.Messages[:last]), &longer)
}

// unfenced takes off the Markdown fence in which models like to put JSON.
func unfenced(text string) string {
	text = strings.TrimSpace(text)
	if inner, ok := strings.CutPrefix(text, "```"); ok && strings.HasSuffix(inner, "```") {
		return strings.TrimSpace(strings.TrimPrefix(strings.TrimSuffix(inner, "```"), "json"))
	}
	return text
}

func (s *State) applyStepNudged(b session.StepNudged) {
	s.Turn.Nudges++
	s.Turn.Stop = ""
	s.note(b.Note)
}

func (s *State) applyModelSwitched(b session.ModelSwitched) {
	s.Turn.Model = b.Model
	s.Measured = Measurement{}
}

func (s *State) applyAnswerRejected(b session.AnswerRejected) {
	s.Turn.Rejections++
	s.say("<belay>That answer is not valid: " + b.Error + "\nGive it again, as JSON alone.</belay>")
}

// Agent describes the context that an external agent keeps. It is zero if the agent has none that matches belay's.
type Agent struct {
	ID  string
	Seq int64 // The agent has been told of the messages up to this seq.

	// Usage is what the log has counted for this context, for an agent that reports running totals.
	Usage model.Usage
}

func (s *State) applyAgentPrompted(b session.AgentPrompted) {
	if b.Fresh || b.ID != s.Agent.ID {
		s.Agent = Agent{ID: b.ID, Usage: model.Usage{Cost: new(0.0)}}
	}
	s.Agent.Seq = s.Seq
}

// maxAgentCalls is the most calls in one step of an external agent. It bounds an agent that never reports a result.
const maxAgentCalls = 32

// StepIsOver reports whether an external agent's next call begins a step. It does once
// the agent has a result to go on, however many of its calls are still open.
func (t Turn) StepIsOver() bool {
	calls := t.stepCalls()
	hasResult := slices.ContainsFunc(calls, func(c Call) bool { return c.Finished != nil })
	return hasResult || len(calls) == 0 || len(calls) >= maxAgentCalls
}

// stepCalls returns the calls of the last step, without those that an external agent's earlier steps have left open.
func (t Turn) stepCalls() []Call { return t.Calls[min(t.memory.Earlier, len(t.Calls)):] }
