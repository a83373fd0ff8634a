package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// by is who the log says has answered or cancelled.
const by = "runner"

// answer is a tool_result that the model has yet to hear of, with the name and input of its call.
type answer struct {
	block
	at      *block // at is the place of the block in the messages.
	message int
}

// answersIn finds the results at the end of a conversation. Results that the model
// has gone on from are history, so an old approval never lets a new call run.
func answersIn(messages []message) (answers []answer) {
	calls := map[string]block{}
	for i, m := range messages {
		for j, b := range m.Content {
			switch {
			case b.Type == "text" && m.Role == "assistant" && !blank(b.Text):
				answers = nil
			case b.Type == "tool_call":
				calls[b.ToolCallID] = b
			case b.Type == "tool_result":
				call := calls[b.ToolCallID]
				b.ToolName = cmp.Or(call.ToolName, b.ToolName)
				if call.Input != nil {
					b.Input = call.Input
				}
				answers = append(supersede(answers, b), answer{b, &m.Content[j], i})
			}
		}
		if m.speaks() && i < len(messages)-1 {
			answers = nil
		}
	}
	return answers
}

// supersede drops what a later result makes old: an answer to the same call, or
// the approval of a call that has since been made again and has run.
func supersede(answers []answer, result block) []answer {
	_, decides := result.decision()
	i := slices.IndexFunc(answers, func(a answer) bool {
		approved, _ := a.decision()
		isSameCall := a.ToolCallID != "" && a.ToolCallID == result.ToolCallID
		hasRunSince := approved && !decides && a.fits(result.ToolName, result.Input)
		return isSameCall || hasRunSince
	})
	if i < 0 {
		return answers
	}
	return slices.Delete(answers, i, i+1)
}

// decision reads a result of the form {"approved":true}.
func (b block) decision() (approved, decides bool) {
	var output struct{ Approved *bool }
	if json.Unmarshal(b.Output, &output) != nil || output.Approved == nil {
		return false, false
	}
	return *output.Approved, true
}

func (a answer) fits(tool string, input json.RawMessage) bool {
	return a.ToolName == tool && canonical(a.Input) == canonical(input)
}

// canonical sorts keys, and writes numbers as the JavaScript that they may have been through does.
func canonical(input json.RawMessage) string {
	var value any
	if json.Unmarshal(input, &value) != nil || value == nil {
		return "{}"
	}
	return string(encode(value))
}

func (a answer) line(due bool, limit int) string {
	name := cmp.Or(a.ToolName, "tool")
	switch approved, decides := a.decision(); {
	case approved && due:
		return fmt.Sprintf("[The user APPROVED %s(%s). It has NOT run yet: call it again now, with the same arguments.]", name, plain(a.Input))
	case approved:
		return "[The user approved " + name + " earlier.]"
	case decides:
		return "[The user DENIED " + name + ". It did not run.]"
	}
	output := []rune(plain(a.Output))
	if limit > 0 && len(output) > limit {
		output = append(output[:limit:limit], []rune(fmt.Sprintf(" [%d more characters]", len(output)-limit))...)
	}
	if a.IsError {
		return fmt.Sprintf("[%s error: %s]", name, string(output))
	}
	return fmt.Sprintf("[%s returned: %s]", name, string(output))
}

// decide gives the decision that an answer makes on a request of this kind, if it makes any.
func (a answer) decide(kind session.RequestKind) (_ session.Answer, ok bool) {
	switch approved, decides := a.decision(); {
	case kind == "" && approved:
		return session.Answer{Decision: session.Allow, By: by}, true
	case kind == "":
		return session.Answer{Decision: session.Deny, By: by}, decides
	case a.IsError:
		return session.Answer{Decision: session.Deny, Reason: plain(a.Output), By: by}, true
	}
	if output := plain(a.Output); !blank(output) {
		return session.Answer{Decision: session.Allow, Reason: output, By: by}, true
	}
	return session.Answer{Decision: session.Allow, Reason: "(no output)", By: by}, true
}

// unheard drops the answers to calls that no longer wait for one.
func unheard(answers []answer, s state.State) []answer {
	decided := map[string]bool{}
	for _, m := range s.Messages {
		for _, p := range m.Parts {
			decided[p.Call] = p.Kind == model.Call
		}
	}
	for _, call := range s.Turn.Calls {
		decided[call.ID] = !call.Undecided()
	}
	return slices.DeleteFunc(slices.Clone(answers), func(a answer) bool { return decided[a.ToolCallID] })
}

// responder hands out a request's answers, each once.
type responder struct {
	mask    *masker
	waiting []session.ApprovalRequested // If the turn was parked, the caller can have meant only these.

	mu      sync.Mutex
	answers []answer
}

func (r *responder) respond(_ context.Context, q service.Question) (session.Answer, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting != nil && !slices.ContainsFunc(r.waiting, func(w session.ApprovalRequested) bool { return w.Approval == q.Approval }) {
		return session.Answer{}, nil
	}
	for i, a := range slices.Backward(r.answers) {
		// Of two calls that are alike, an answer that names one call is for that call alone.
		another := a.ToolCallID != q.Call && slices.ContainsFunc(r.waiting, func(w session.ApprovalRequested) bool { return w.Call == a.ToolCallID })
		if decision, ok := a.decide(q.Kind); ok && !another && a.fits(q.Tool, r.mask.json(q.Input)) {
			r.answers = slices.Delete(r.answers, i, i+1)
			return decision, nil
		}
	}
	return session.Answer{}, nil
}
