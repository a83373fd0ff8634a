package tracing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// turn makes spans of a turn's items. It holds what outlasts a run.
type turn struct {
	started, now session.Event
	prompt       string

	model, text string       // These are from the last request and the last reply.
	step        int64        // Steps are numbered from 0.
	unsent      []message    // No chat span has shown these messages yet.
	calls       []*view.Item // These calls are open.
	approvals   []*view.Item // These waits are over, and get their spans with their calls.
	run         *run         // run is nil while the turn is parked.
}

type run struct {
	spans []*Span // The first span is the root.
	step  *Span   // step is nil between steps.
	tasks []task
	usage model.Usage
}

// task is a call's span, and the session of the subagent that goes under it.
type task struct {
	span  *Span
	child string
}

func newTurn(started session.Event, prompt, model, system string) *turn {
	t := &turn{started: started, now: started, prompt: prompt, model: model}
	if system != "" {
		t.unsent = []message{{role: "system", text: system}}
	}
	t.unsent = append(t.unsent, message{role: "user", text: prompt})
	t.running()
	return t
}

func (t *turn) apply(c view.Change) {
	switch {
	case c.Kind == view.KindCall && c.Op == view.Opened:
		t.calls = append(t.calls, c.Item)
	case c.Op == view.Asked:
		t.note(Attr{"belay.approval.id", c.Call.Request.Approval}, Attr{"gen_ai.tool.name", c.Call.Tool}, Attr{"gen_ai.tool.call.id", c.Call.ID})
	case c.Op != view.Closed:
	case c.Kind == view.KindPrompt:
		t.unsent = append(t.unsent, message{role: "user", text: c.Text})
		t.note()
	case c.Kind == view.KindWait && c.Wait.Decision != "":
		t.approvals = append(t.approvals, c.Item)
	case c.Kind == view.KindStep:
		t.request(c.Item)
	case c.Kind == view.KindCall:
		t.settled(c.Item)
	}
}

// running returns the open run, and starts one if the turn was parked.
func (t *turn) running() *run {
	if t.run == nil {
		root := &Span{Parent: Caller(t.started), ID: spanID(t.now, "run"), Name: "invoke_agent", Start: t.now.Time}
		if t.now.Seq != t.started.Seq && root.Parent.Span == [8]byte{} {
			root.Parent.Span = spanID(t.started, "run") // A trace has only one top.
		}
		root.set("openinference.span.kind", "AGENT")
		t.run = &run{spans: []*Span{root}}
	}
	return t.run
}

func (t *turn) root() *Span { return t.running().spans[0] }

// note puts the current event on the run's root.
func (t *turn) note(attrs ...Attr) {
	root := t.root()
	root.Events = append(root.Events, Event{t.now.Body.Type(), t.now.Time, attrs})
}

// inRun moves a time from before the run to the run's start.
func (t *turn) inRun(at time.Time) time.Time {
	if start := t.root().Start; at.Before(start) {
		return start
	}
	return at
}

// add makes an item's span in the current step. An item that is still open ends now.
func (t *turn) add(item *view.Item, name, kind string) *Span {
	r := t.running()
	if r.step == nil {
		r.step = &Span{Parent: t.root().context(), ID: spanID(t.now, "step "+item.ID), Name: fmt.Sprint("turn ", t.step), Start: t.inRun(item.Start)}
		r.step.set("openinference.span.kind", "CHAIN")
		r.step.set("pi.turn.index", t.step)
		r.spans = append(r.spans, r.step)
	}
	s := &Span{Parent: r.step.context(), ID: spanID(t.now, item.ID), Name: name, Start: t.inRun(item.Start), End: cmp.Or(item.End, t.now.Time)}
	s.set("openinference.span.kind", kind)
	r.spans = append(r.spans, s)
	r.step.End = s.End
	return s
}

// endStep does nothing while a call is open.
func (t *turn) endStep() {
	if len(t.calls) == 0 {
		t.run.step = nil
		t.step++
	}
}

// request makes the span of a request to a model.
func (t *turn) request(item *view.Item) {
	step := item.Step
	t.model = step.Model
	if b := step.Finished; b != nil && b.Continues && b.Text() == "" && step.Usage == (model.Usage{}) {
		return // An external agent has added one more call to a reply that already has its span.
	}
	name := "chat " + modelID(step.Model)
	if step.Summary {
		name = "compact"
	}
	s := t.add(item, name, "LLM")
	s.setModel(step.Model)
	if step.Failure == nil || step.Usage != (model.Usage{}) {
		s.setUsage(step.Usage)
	}
	t.run.usage = state.Sum(t.run.usage, step.Usage)
	if step.Failure != nil {
		s.fail(step.Failure.Class, step.Failure.Message)
	}
	switch {
	case step.Retried != nil:
		s.set("belay.retry.attempt", int64(step.Retried.Attempt))
		s.set("belay.retry.wait_ms", step.Retried.WaitMS)
	case step.Switched != nil:
		s.set("belay.fallback", step.Switched.Model)
	case step.Compacted != nil:
		s.set("belay.compaction.reason", string(step.Compacted.Reason))
		s.set("belay.compaction.tokens_before", step.Compacted.TokensBefore)
		s.set("belay.compaction.tokens_after", step.Compacted.TokensAfter)
		s.set("output.value", clip(step.Compacted.Summary))
	case step.Finished != nil:
		t.reply(s, *step.Finished)
	}
}

// reply shows only the input that is new, or a trace would grow with the square of its steps.
func (t *turn) reply(s *Span, b session.StepFinished) {
	t.text = b.Text()
	calls := slices.DeleteFunc(slices.Clone(b.Parts), func(p model.Part) bool { return p.Kind != model.Call })
	s.set("gen_ai.response.model", modelID(t.model))
	s.set("gen_ai.response.finish_reasons", []string{string(b.Stop)})
	s.setMessages("input", t.unsent...)
	s.setMessages("output", message{role: "assistant", text: t.text, calls: calls, stop: b.Stop})
	t.unsent = nil
	t.endStep()
}

func (t *turn) settled(item *view.Item) {
	result := item.Call.Result
	s := t.execute(item, string(result.Status))
	s.set("output.value", clip(result.Output))
	if result.Status != session.OK {
		s.fail(string(result.Status), "")
	}
	t.unsent = append(t.unsent, message{role: "tool", text: result.Output, answers: result.Call})
	t.calls = slices.DeleteFunc(t.calls, func(open *view.Item) bool { return open == item })
	t.endStep()
}

// execute makes the span of a call in this run, after the spans of its approvals.
func (t *turn) execute(item *view.Item, status string) *Span {
	call := item.Call
	var others []*view.Item
	for _, approval := range t.approvals {
		if approval.Wait.Call != call.ID {
			others = append(others, approval)
			continue
		}
		s := t.add(approval, "approval "+call.Tool, "CHAIN")
		s.Start = approval.Start // The wait may have begun in an earlier run.
		s.set("gen_ai.tool.call.id", call.ID)
		s.set("belay.approval.id", approval.Wait.Approval)
		s.set("belay.approval.decision", string(approval.Wait.Decision))
		s.set("belay.approval.by", approval.Wait.By)
	}
	t.approvals = others
	s := t.add(item, "execute_tool "+call.Tool, "TOOL")
	s.set("gen_ai.operation.name", "execute_tool")
	s.set("gen_ai.tool.name", call.Tool)
	s.set("gen_ai.tool.call.id", call.ID)
	s.set("belay.call.status", status)
	s.setInput(clipObject(call.Input))
	if call.Child != "" {
		t.run.tasks = append(t.run.tasks, task{s, call.Child})
	}
	return s
}

func (t *turn) park(suspended bool) {
	for _, item := range t.calls {
		if item.Call.Child != "" { // What the subagent has done so far needs a parent now.
			t.execute(item, "parked")
		}
	}
	outcome := "parked"
	if suspended {
		outcome = "suspended"
	}
	t.root().set("belay.outcome", outcome)
}

func (t *turn) finish(b session.TurnFinished) {
	root := t.root()
	root.End = t.now.Time
	root.set("belay.outcome", string(b.Outcome))
	root.set("belay.reason", string(b.Reason))
	if b.Outcome == session.Failed {
		provider, _, _ := strings.Cut(t.model, "/")
		root.fail(string(b.Reason), b.Error)
		root.set("ag.exception.message", clip(b.Error))
		root.set("ag.exception.provider", provider)
	}
}
