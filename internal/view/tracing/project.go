package tracing

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Log is the end of a session's log. What precedes its first turn.started gives no spans.
type Log struct {
	Events []session.Event
	Sent   int64 // the runs that had ended by this seq are left out

	// These stand in for earlier events.
	Model, System string
}

// Options says what a log does not.
type Options struct {
	Agent   string
	Session string // the caller's name for it; by default its ID
	Skills  []string
	Child   func(id string) Log // gives a subagent's log
}

// Project gives the spans of the runs that have ended, parents first.
//
// A run is a turn from its start or resumption until it ends or parks. A span
// cannot be sent open, or amended, so each run is a whole tree with totals of
// its own. A crash sends nothing, and so ends no run.
func Project(log Log, opts Options) []*Span { return project(log, opts, nil).spans }

func project(log Log, opts Options, task *Span) *projector {
	p := &projector{Log: log, Options: opts, task: task}
	for _, e := range log.Events {
		p.see(e)
	}
	return p
}

type projector struct {
	Log
	Options
	task *Span // that runs this session, if it is a subagent's

	spans []*Span
	usage total // of spans
	turn  *turn // nil between turns
}

// turn is what outlasts a run.
type turn struct {
	started session.Event
	prompt  string
	model   string
	text    string    // of the last reply
	step    int64     // from 0
	unsent  []message // that no chat span has shown yet
	calls   []*call   // that are open
	run     *run      // nil while it is parked

	attempt    *Span // of the last failed request that was billed
	attemptSeq int64 // of the event that said so
}

type run struct {
	spans []*Span // the root is the first
	step  *Span   // nil between steps
	tasks []task
	usage total
	since time.Time // when what it is doing began
}

// task is a call's span, and the session of the subagent that goes under it.
type task struct {
	span  *Span
	child string
}

// total tells no usage, whose cost is nothing, from usage whose cost is unknown.
type total struct {
	model.Usage
	any bool
}

func (t *total) add(u total) {
	if !t.any {
		*t = u
	} else if u.any {
		t.Usage = t.Plus(u.Usage)
	}
}

func (p *projector) see(e session.Event) {
	switch b := e.Body.(type) {
	case session.Configured:
		p.Model = b.Model
	case session.InstructionsLoaded:
		p.System = cmp.Or(p.System, b.Text)
	case session.Forked, session.Imported:
		p.spans = nil // they are another session's
	case session.TurnStarted:
		p.turn = &turn{started: e, prompt: b.Prompt, model: p.Model, unsent: []message{{role: "user", text: b.Prompt}}}
		if p.System != "" {
			p.turn.unsent = append([]message{{role: "system", text: p.System}}, p.turn.unsent...)
		}
		p.turn.running(e)
	case session.TurnParked:
		if p.turn != nil {
			p.park(e, b)
		}
	case session.TurnFinished:
		if p.turn != nil {
			p.finish(e, b)
		}
	default:
		if p.turn != nil {
			p.turn.see(e)
		}
	}
}

// running gives the open run, and starts one if the turn was parked.
func (t *turn) running(e session.Event) *run {
	if t.run != nil {
		return t.run
	}
	root := &Span{Parent: Caller(t.started), ID: spanID(e, "run"), Name: "invoke_agent", Start: e.Time}
	if e.Seq != t.started.Seq && root.Parent.Span == [8]byte{} {
		root.Parent.Span = spanID(t.started, "run") // a trace has one top
	}
	root.set("openinference.span.kind", "AGENT")
	t.run = &run{spans: []*Span{root}, since: e.Time}
	return t.run
}

// add makes a span in the current step, which ends with an event. The role tells apart the spans of one event.
func (t *turn) add(e session.Event, role, name, kind string, start time.Time) *Span {
	r := t.running(e)
	if r.step == nil {
		r.step = &Span{Parent: r.spans[0].context(), ID: spanID(e, "step"), Name: fmt.Sprint("turn ", t.step), Start: r.since}
		r.step.set("openinference.span.kind", "CHAIN")
		r.step.set("pi.turn.index", t.step)
		r.spans = append(r.spans, r.step)
	}
	s := &Span{Parent: r.step.context(), ID: spanID(e, role), Name: name, Start: start, End: e.Time}
	s.set("openinference.span.kind", kind)
	r.spans, r.step.End, r.since = append(r.spans, s), e.Time, e.Time
	return s
}

func (p *projector) park(e session.Event, b session.TurnParked) {
	t := p.turn
	for _, c := range t.calls {
		if c.child != "" { // what the subagent has done so far needs a parent now
			t.execute(e, c).set("belay.call.status", "parked")
		}
	}
	root := t.running(e).spans[0]
	if b.Suspended {
		root.set("belay.outcome", "suspended")
	} else {
		root.set("belay.outcome", "parked")
	}
	p.endRun(e, t.text)
}

func (p *projector) finish(e session.Event, b session.TurnFinished) {
	t := p.turn
	if b.Reason == session.ReasonModelError {
		t.chat(e, 0).fail(string(b.Reason), b.Error)
	}
	root := t.running(e).spans[0]
	root.End = e.Time
	root.set("belay.outcome", string(b.Outcome))
	root.set("belay.reason", string(b.Reason))
	if b.Outcome == session.Failed {
		provider, _, _ := strings.Cut(t.model, "/")
		root.fail(string(b.Reason), b.Error)
		root.set("ag.exception.message", clip(b.Error))
		root.set("ag.exception.provider", provider)
	}
	p.endRun(e, b.Output)
	p.turn = nil
}

func (p *projector) endRun(e session.Event, output string) {
	t, r := p.turn, p.turn.run
	if t.run = nil; e.Seq <= p.Sent {
		return
	}
	root := r.spans[0]
	if p.task != nil {
		root.Parent = p.task.context()
		for _, s := range r.spans {
			s.Parent.Trace, s.Parent.Sampled = root.Parent.Trace, root.Parent.Sampled
		}
	}
	for _, task := range r.tasks {
		child := project(p.Child(task.child), Options{Agent: "task", Child: p.Child}, task.span)
		r.spans = append(r.spans, child.spans...)
		r.usage.add(child.usage)
	}
	root.End = e.Time
	root.set("gen_ai.operation.name", "invoke_agent")
	root.set("gen_ai.agent.name", p.Agent)
	conversation := e.Session
	if p.task == nil {
		conversation = cmp.Or(p.Session, conversation)
	}
	root.set("gen_ai.conversation.id", conversation)
	root.setInput(object("prompt", t.prompt))
	root.set("output.value", clip(output))
	if p.task == nil { // a subagent's usage is in these totals, and it is no session of the user's
		root.set("session.id", conversation)
		root.setUsage(r.usage.Usage)
	}
	if len(p.Skills) > 0 {
		root.set("ag.meta.skills.loaded", p.Skills)
		root.set("ag.meta.skills.count", int64(len(p.Skills)))
	}
	p.spans = append(p.spans, r.spans...)
	p.usage.add(r.usage)
}
