package runner

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// translator turns one run's updates into the contract's events. It does no I/O.
type translator struct {
	b, stream bool
	mask      *masker
	renders   map[string]json.RawMessage // by tool
	servers   []serverSpec
	due       []event

	blocks        blocks
	text, thought strings.Builder
	usage         usage
	meter         state.Meter
	traceID       string

	earlier map[string]state.Call // the open calls of an earlier run, until this one has announced them
	clients map[string]bool       // the approvals that stand for a client's tools
}

// take gives the events since it was last called.
func (t *translator) take() (events []event) {
	events, t.due = t.due, nil
	return events
}

func (t *translator) emit(e event) { t.due = append(t.due, e) }

// resume starts from a turn that an earlier run left open.
func (t *translator) resume(started session.Event, turn state.Turn) {
	t.traceID = client.TraceID(started)
	t.meter = turn.Meter
	for _, call := range turn.Calls {
		t.earlier[call.ID] = call
		if call.Request != nil {
			t.clients[call.Request.Approval] = call.Request.Kind != ""
		}
	}
}

func (t *translator) see(u session.Update) {
	switch u := u.(type) {
	case session.Delta:
		if u.Kind == session.DeltaText || u.Kind == session.DeltaReasoning {
			t.delta(model.Kind(u.Kind), u.Text)
		}
	case session.Event:
		t.event(u)
	}
}

func (t *translator) event(e session.Event) {
	t.usage.add(t.meter.Count(e.Body))
	switch b := e.Body.(type) {
	case session.TurnStarted:
		t.traceID = client.TraceID(e)
	case session.Warned:
		t.warned(b.Message)
	case session.StepRetried:
		t.endStep()
	case session.StepFinished:
		t.step(b)
	case session.ApprovalRequested:
		t.clients[b.Approval] = b.Kind != ""
	case session.ApprovalResolved:
		if t.b && b.By == by && b.Decision != session.Cancel && !t.clients[b.Approval] {
			t.announce(b.Call)
			t.emit(event{"type": "interaction_response", "id": b.Approval, "kind": "user_approval",
				"payload": event{"approved": b.Decision.Allows(), "toolCallId": b.Call}})
		}
	case session.CallFinished:
		t.announce(b.Call)
		finished := event{"type": "tool_result", "id": b.Call, "output": t.mask.text(b.Output), "isError": b.Status != session.OK}
		if t.b && b.Status == session.Denied {
			finished["denied"] = true
		}
		t.emit(t.rendered(b.Tool, finished))
	}
}

// warned tells the caller what is wrong with an MCP server of its own. The run goes on without it.
func (t *translator) warned(message string) {
	for _, s := range t.servers {
		if strings.HasPrefix(message, fmt.Sprintf("the MCP server %q ", s.Name)) {
			t.emit(event{"type": "error", "message": t.mask.text(message)})
		}
	}
}

func (t *translator) step(step session.StepFinished) {
	said := map[model.Kind]string{}
	for _, p := range step.Parts {
		said[p.Kind] += p.Text
	}
	t.thought.WriteString(said[model.Reasoning])
	t.text.WriteString(said[model.Text])
	t.catchUp(model.Reasoning, said[model.Reasoning])
	t.catchUp(model.Text, said[model.Text])
	t.endStep()
	for _, p := range step.Parts {
		if p.Kind == model.Call {
			t.call(p.Call, p.Tool, p.Input)
		}
	}
}

func (t *translator) call(id, tool string, input json.RawMessage) {
	t.emit(t.rendered(tool, event{"type": "tool_call", "id": id, "name": tool, "input": t.mask.json(input)}))
}

// announce repeats an earlier run's call, since a caller expects every result to follow its call.
func (t *translator) announce(id string) {
	if call, ok := t.earlier[id]; ok {
		delete(t.earlier, id)
		t.call(id, call.Tool, call.Input)
	}
}

func (t *translator) rendered(tool string, e event) event {
	if render := t.renders[tool]; render != nil {
		e["render"] = render
	}
	return e
}

func (t *translator) ask(r session.ApprovalRequested) {
	t.announce(r.Call)
	input := t.mask.json(r.Input)
	call := event{"id": r.Call, "toolCallId": r.Call, "name": r.Tool, "resolvedName": r.Tool, "rawInput": input, "kind": "execute"}
	kind, payload := "user_approval", event{"toolCallId": r.Call, "toolName": r.Tool, "toolCall": call, "availableReplies": []string{"once", "reject"}}
	if r.Kind != "" {
		call["kind"] = "client"
		kind, payload = "client_tool", t.rendered(r.Tool, event{"toolCallId": r.Call, "toolName": r.Tool, "toolCall": call, "input": input})
	}
	t.emit(event{"type": "interaction_request", "id": r.Approval, "kind": kind, "payload": payload})
}

// finish ends a run that completed, paused or was cut by the output limit.
func (t *translator) finish(rest client.Result) result {
	t.endStep()
	output := strings.TrimSpace(t.mask.text(t.text.String()))
	r := result{OK: true, Output: &output, Messages: []reply{}, Usage: &t.usage, StopReason: "end_turn",
		Capabilities: capabilities(t.b, t.stream), TraceID: t.traceID}
	if thought := t.mask.text(t.thought.String()); !t.stream && thought != "" {
		t.emit(event{"type": "thought", "text": thought})
	}
	if output != "" {
		r.Messages = []reply{{"assistant", output}}
		if !t.stream {
			t.emit(event{"type": "message", "text": output})
		}
	}
	if rest.Reason == session.ReasonOutputLimit {
		r.StopReason = "max_tokens"
	}
	for _, request := range rest.Approvals {
		r.StopReason = "paused"
		t.ask(request)
	}
	t.spent()
	done := event{"type": "done", "stopReason": r.StopReason}
	if t.b {
		done["traceId"] = t.traceID
	}
	t.emit(done)
	return r
}

func (t *translator) spent() {
	t.emit(event{"type": "usage", "input": t.usage.Input, "output": t.usage.Output, "total": t.usage.Total, "cost": t.usage.Cost})
}

func (t *translator) fail(message string) result {
	t.endStep()
	r := failure(t.mask.text(message))
	if t.usage.Total > 0 {
		t.spent()
	}
	if t.b {
		t.emit(event{"type": "error", "message": r.Error})
	}
	return r
}
