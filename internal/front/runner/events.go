package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// translator turns one run's updates into the contract's events, and gives each to emit.
type translator struct {
	b       bool // The request is in dialect B.
	stream  bool
	mask    *masker
	renders map[string]json.RawMessage // The key is a tool's name.
	servers []serverSpec
	emit    func(event)

	fold          view.Fold
	blocks        blocks
	text, thought strings.Builder
	usage         usage
	meter         state.Meter
	traceID       string

	earlier map[string]state.Call // earlier holds the open calls of an earlier run, until this run has announced them.
}

// resume starts from a turn that an earlier run left open.
func (t *translator) resume(started session.Event, turn state.Turn) {
	t.traceID = service.TraceID(started)
	t.meter = turn.Meter
	for _, call := range turn.Calls {
		t.earlier[call.ID] = call
	}
}

func (t *translator) see(u session.Update) {
	if e, ok := u.(session.Event); ok {
		t.usage.add(t.meter.Count(e.Body))
		if _, starts := e.Body.(session.TurnStarted); starts {
			t.traceID = service.TraceID(e)
		}
	}
	for _, c := range t.fold.Apply(u) {
		switch c.Kind {
		case view.KindText, view.KindReasoning:
			t.prose(c)
		case view.KindStep:
			t.step(c.Step.Finished)
		case view.KindCall:
			t.call(c)
		case view.KindNotice:
			t.warned(c.Text)
		}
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

// step keeps a logged reply for the run's result.
func (t *translator) step(reply *session.StepFinished) {
	if reply != nil {
		t.thought.WriteString(strings.Join(view.Texts(reply.Parts, model.Reasoning), ""))
		t.text.WriteString(reply.Text())
	}
}

func (t *translator) call(c view.Change) {
	switch call := c.Call; c.Op {
	case view.Opened:
		t.toolCall(call.ID, call.Tool, call.Input)
	case view.Answered:
		answer, request := call.Answer, cmp.Or(call.Request, t.earlier[call.ID].Request)
		isClientTool := request != nil && request.Kind != ""
		if t.b && answer.By == by && answer.Decision != session.Cancel && !isClientTool {
			t.announce(call.ID)
			t.emit(event{"type": "interaction_response", "id": answer.Approval, "kind": "user_approval",
				"payload": event{"approved": answer.Decision.Allows(), "toolCallId": call.ID}})
		}
	case view.Closed:
		t.announce(call.ID)
		finished := event{"type": "tool_result", "id": call.ID, "output": t.mask.text(call.Result.Output), "isError": call.Result.Status != session.OK}
		if t.b && call.Result.Status == session.Denied {
			finished["denied"] = true
		}
		t.emit(t.rendered(call.Tool, finished))
	}
}

func (t *translator) toolCall(id, tool string, input json.RawMessage) {
	t.emit(t.rendered(tool, event{"type": "tool_call", "id": id, "name": tool, "input": t.mask.json(input)}))
}

// announce repeats an earlier run's call, since a caller expects every result to follow its call.
func (t *translator) announce(id string) {
	if call, ok := t.earlier[id]; ok {
		delete(t.earlier, id)
		t.toolCall(id, call.Tool, call.Input)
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
func (t *translator) finish(rest service.Result) result {
	t.closeBlock()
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
	t.closeBlock()
	r := failure(t.mask.text(message))
	if t.usage.Total > 0 {
		t.spent()
	}
	if t.b {
		t.emit(event{"type": "error", "message": r.Error})
	}
	return r
}

// maxDelta keeps a delta's line under [maxLine] even if every byte takes six to escape.
const maxDelta = 8 << 10

// blocks is the state of a stream's text and reasoning, of which at most one block is open.
type blocks struct {
	count    int
	kind     view.Kind // kind is empty if no block is open.
	name, id string
	held     string // held may be the start of a secret.
}

// prose streams text or reasoning. A block ends with its item, so a reply that starts afresh starts a new message.
func (t *translator) prose(c view.Change) {
	t.delta(c.Kind, c.Added)
	if c.Op == view.Closed && c.Kind == t.blocks.kind {
		t.closeBlock()
	}
}

func (t *translator) delta(kind view.Kind, text string) {
	if !t.stream || text == "" {
		return
	}
	b := &t.blocks
	if b.kind != kind {
		t.closeBlock()
		t.openBlock(kind)
	}
	text, b.held = t.mask.streamed(b.held + text)
	t.pieces(text)
}

func (t *translator) openBlock(kind view.Kind) {
	name, prefix := "message", "msg"
	switch {
	case kind == view.KindReasoning && t.b:
		name, prefix = "thought", "reason"
	case kind == view.KindReasoning:
		name, prefix = "reasoning", "reason"
	}
	b := &t.blocks
	b.kind, b.name, b.id = kind, name, fmt.Sprint(prefix, "-", b.count)
	b.count++
	t.emit(event{"type": name + "_start", "id": b.id})
}

func (t *translator) closeBlock() {
	if b := &t.blocks; b.kind != "" {
		t.pieces(t.mask.text(b.held))
		t.emit(event{"type": b.name + "_end", "id": b.id})
		b.kind, b.held = "", ""
	}
}

func (t *translator) pieces(text string) {
	for text != "" {
		piece := head(text, maxDelta)
		t.emit(event{"type": t.blocks.name + "_delta", "id": t.blocks.id, "delta": piece})
		text = text[len(piece):]
	}
}

// head gives up to n bytes, and splits no character.
func head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for i := n; i > max(0, n-utf8.UTFMax); i-- {
		if utf8.RuneStart(s[i]) {
			return s[:i]
		}
	}
	return s[:n]
}

// repeat says again what an earlier run has said.
func (t *translator) repeat(text string) {
	t.text.WriteString(text)
	t.delta(view.KindText, text)
}
