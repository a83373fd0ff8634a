package tracing

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// call is a call with no result yet.
type call struct {
	id, tool string
	input    json.RawMessage
	child    string
	started  time.Time
	asked    time.Time
	waits    []wait // that have no span yet
}

// wait is an approval that has been resolved.
type wait struct {
	session.ApprovalResolved
	from, to time.Time
}

func (t *turn) see(e session.Event) {
	switch b := e.Body.(type) {
	case session.TurnResumed:
		if t.running(e).since = e.Time; b.Crashed {
			t.note(e)
		}
	case session.InputDelivered:
		t.unsent = append(t.unsent, message{role: "user", text: b.Text})
		t.note(e)
	case session.StepFinished:
		t.reply(e, b)
	case session.StepRetried:
		s := t.failedChat(e)
		s.fail(string(b.Class), b.Error)
		s.set("belay.retry.attempt", int64(b.Attempt))
		s.set("belay.retry.wait_ms", b.WaitMS)
		t.run.since = e.Time.Add(time.Duration(b.WaitMS) * time.Millisecond)
	case session.ModelSwitched:
		s := t.failedChat(e)
		s.fail(string(session.ReasonModelError), b.Error)
		s.set("belay.fallback", b.Model)
		t.model = b.Model
	case session.ContextCompacted:
		s := t.compact(e, b.Usage)
		s.set("belay.compaction.reason", string(b.Reason))
		s.set("belay.compaction.tokens_before", b.TokensBefore)
		s.set("belay.compaction.tokens_after", b.TokensAfter)
		s.set("output.value", clip(b.Summary))
	case session.UsageRecorded:
		switch b.For { // a task's is counted from its own log
		case "summary":
			t.compact(e, b.Usage).fail("unfinished", "")
		case "attempt":
			t.attempt, t.attemptSeq = t.chat(e, 0), e.Seq
			t.attempt.fail("unfinished", "")
			t.spend(t.attempt, b.Usage)
		case "agent":
			t.spend(t.chat(e, 0), b.Usage)
		}
	case session.AgentPrompted:
		t.model = cmp.Or(t.model, b.Model, b.Agent)
	case session.ApprovalRequested:
		t.call(b.Call).asked = e.Time
		t.note(e, Attr{"belay.approval.id", b.Approval}, Attr{"gen_ai.tool.name", b.Tool}, Attr{"gen_ai.tool.call.id", b.Call})
	case session.ApprovalResolved:
		c := t.call(b.Call)
		c.waits = append(c.waits, wait{b, c.asked, e.Time})
	case session.CallStarted:
		c := t.call(b.Call)
		c.started, c.input, c.child = e.Time, b.Input, b.Child
	case session.CallFinished:
		t.result(e, b)
	}
}

// note puts an event on the run's root.
func (t *turn) note(e session.Event, attrs ...Attr) {
	root := t.running(e).spans[0]
	root.Events = append(root.Events, Event{e.Body.Type(), e.Time, attrs})
}

// began gives the start of what an event ends, which took so long, if that is known.
func (t *turn) began(e session.Event, took time.Duration) time.Time {
	start := t.running(e).since
	if exact := e.Time.Add(-took); took > 0 && exact.After(start) {
		return exact
	} else if start.After(e.Time) { // the wait for a retry was cut short
		return e.Time
	}
	return start
}

func (t *turn) chat(e session.Event, took time.Duration) *Span {
	s := t.add(e, "chat", "chat "+modelID(t.model), "LLM", t.began(e, took))
	s.setModel(t.model)
	return s
}

// failedChat gives the span of the request whose failure an event tells of. If
// the request was billed, the event before has made that span.
func (t *turn) failedChat(e session.Event) *Span {
	if t.attempt != nil && t.attemptSeq == e.Seq-1 {
		// That event also says what kind of failure it was.
		t.attempt.Attrs = slices.DeleteFunc(t.attempt.Attrs, func(a Attr) bool { return a.Key == "error.type" })
		return t.attempt
	}
	return t.chat(e, 0)
}

// modelID leaves out the provider, which an external agent may not name.
func modelID(name string) string { return name[strings.Index(name, "/")+1:] }

func (t *turn) compact(e session.Event, u model.Usage) *Span {
	s := t.add(e, "compact", "compact", "LLM", t.began(e, 0))
	s.setModel(t.model)
	t.spend(s, u)
	return s
}

func (t *turn) spend(s *Span, u model.Usage) {
	s.setUsage(u)
	t.run.usage.add(total{u, u != model.Usage{}})
}

// reply shows only the input that is new, or a trace would grow with the square of its steps.
func (t *turn) reply(e session.Event, b session.StepFinished) {
	t.model, t.text = cmp.Or(b.Model, t.model), b.Text()
	reply := message{role: "assistant", text: t.text, stop: b.Stop}
	for _, part := range b.Parts {
		if part.Kind == model.Call {
			reply.calls = append(reply.calls, part)
			t.calls = append(t.calls, &call{id: part.Call, tool: part.Tool, input: part.Input})
		}
	}
	if b.Continues && t.text == "" && b.Usage == (model.Usage{}) {
		return // it is one more call of a reply that has its span
	}
	s := t.chat(e, time.Duration(b.DurationMS)*time.Millisecond)
	s.set("gen_ai.response.model", modelID(t.model))
	s.set("gen_ai.response.finish_reasons", []string{string(b.Stop)})
	s.setMessages("input", t.unsent...)
	s.setMessages("output", reply)
	t.spend(s, b.Usage)
	t.unsent = nil
	t.endStep()
}

func (t *turn) result(e session.Event, b session.CallFinished) {
	c := t.call(b.Call)
	c.tool = b.Tool
	s := t.execute(e, c)
	s.set("belay.call.status", string(b.Status))
	s.set("output.value", clip(b.Output))
	if b.Status != session.OK {
		s.fail(string(b.Status), "")
	}
	t.unsent = append(t.unsent, message{role: "tool", text: b.Output, answers: b.Call})
	t.calls = slices.DeleteFunc(t.calls, func(open *call) bool { return open == c })
	t.endStep()
}

// endStep does nothing while a call is open.
func (t *turn) endStep() {
	if len(t.calls) == 0 {
		t.run.step = nil
		t.step++
	}
}

func (t *turn) call(id string) *call {
	if i := slices.IndexFunc(t.calls, func(c *call) bool { return c.id == id }); i >= 0 {
		return t.calls[i]
	}
	return &call{id: id}
}

// execute makes the span of a call in this run, after those of its waits, which may have begun in an earlier one.
func (t *turn) execute(e session.Event, c *call) *Span {
	for _, w := range c.waits {
		s := t.add(e, "approval "+w.Approval, "approval "+c.tool, "CHAIN", cmp.Or(w.from, w.to))
		s.End = w.to
		s.set("gen_ai.tool.call.id", c.id)
		s.set("belay.approval.id", w.Approval)
		s.set("belay.approval.decision", string(w.Decision))
		s.set("belay.approval.by", w.By)
	}
	c.waits = nil
	start := cmp.Or(c.started, e.Time)
	if resumed := t.running(e).spans[0].Start; start.Before(resumed) {
		start = resumed
	}
	s := t.add(e, "call "+c.id, "execute_tool "+c.tool, "TOOL", start)
	s.set("gen_ai.operation.name", "execute_tool")
	s.set("gen_ai.tool.name", c.tool)
	s.set("gen_ai.tool.call.id", c.id)
	s.setInput(clipObject(c.input))
	if c.child != "" {
		t.run.tasks = append(t.run.tasks, task{s, c.child})
	}
	return s
}
