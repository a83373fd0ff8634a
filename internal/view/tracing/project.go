package tracing

import (
	"cmp"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Log is the end of a session's log. The events before its first turn.started give no spans.
type Log struct {
	Events []session.Event
	Sent   int64 // The runs that had ended by this seq are left out.

	// Model and System stand in for earlier events.
	Model, System string
}

// Options says what a log does not.
type Options struct {
	Agent   string
	Session string // Session is the caller's name for the session, which is its ID by default.
	Skills  []string
	Child   func(id string) Log // Child returns a subagent's log.
}

// Project returns the spans of the runs that have ended, parents first.
//
// A run is a turn from its start or resumption until it ends or parks. A span
// cannot be sent open, or amended, so each run is a whole tree with totals of
// its own. A crash sends nothing, and so ends no run.
func Project(log Log, opts Options) []*Span { return project(log, opts, nil).spans }

// projector cuts a log into runs. What the runs hold, and when, comes from the view.
type projector struct {
	Log
	Options
	task *Span // If the session is a subagent's, task is the span of the call that runs it.

	turn  *turn // turn is nil between turns.
	spans []*Span
	usage model.Usage // usage is the total of the spans.
}

func project(log Log, opts Options, task *Span) *projector {
	p := &projector{Log: log, Options: opts, task: task}
	var fold view.Fold
	fold.Apply(session.Event{Body: session.Configured{Settings: session.Settings{Model: log.Model}}})
	for _, e := range log.Events {
		changes := fold.Apply(e)
		switch b := e.Body.(type) {
		case session.Configured:
			p.Model = b.Model
		case session.InstructionsLoaded:
			p.System = cmp.Or(p.System, b.Text)
		case session.Forked, session.Imported:
			p.spans = nil // The spans so far are another session's.
		case session.TurnStarted:
			p.turn = newTurn(e, b.Prompt, p.Model, p.System)
			continue // Any other change would be to a turn whose start was not read.
		}
		if p.turn != nil {
			p.inTurn(e, changes)
		}
	}
	return p
}

func (p *projector) inTurn(e session.Event, changes []view.Change) {
	t := p.turn
	t.now = e
	for _, change := range changes {
		t.apply(change)
	}
	switch b := e.Body.(type) {
	case session.TurnResumed:
		t.running()
		if b.Crashed {
			t.note()
		}
	case session.TurnParked:
		t.park(b.Suspended)
		p.endRun(t.text)
	case session.TurnFinished:
		t.finish(b)
		p.endRun(b.Output)
		p.turn = nil
	}
}

// endRun completes the root of the run that has just ended, and puts its subagents' spans under it.
func (p *projector) endRun(output string) {
	e, r := p.turn.now, p.turn.run
	p.turn.run = nil
	if e.Seq <= p.Sent {
		return
	}
	root, conversation := r.spans[0], cmp.Or(p.Session, e.Session)
	if p.task != nil {
		root.Parent = p.task.context()
		for _, s := range r.spans {
			s.Parent.Trace, s.Parent.Sampled = root.Parent.Trace, root.Parent.Sampled
		}
	}
	for _, task := range r.tasks {
		child := project(p.Child(task.child), Options{Agent: "task", Child: p.Child}, task.span)
		r.spans = append(r.spans, child.spans...)
		r.usage = state.Sum(r.usage, child.usage)
	}
	root.End = e.Time
	root.set("gen_ai.operation.name", "invoke_agent")
	root.set("gen_ai.agent.name", p.Agent)
	root.set("gen_ai.conversation.id", conversation)
	root.setInput(object("prompt", p.turn.prompt))
	root.set("output.value", clip(output))
	if p.task == nil { // A subagent is no session of the user's, and its usage is in these totals.
		root.set("session.id", conversation)
		root.setUsage(r.usage)
	}
	if len(p.Skills) > 0 {
		root.set("ag.meta.skills.loaded", p.Skills)
		root.set("ag.meta.skills.count", int64(len(p.Skills)))
	}
	p.spans = append(p.spans, r.spans...)
	p.usage = state.Sum(p.usage, r.usage)
}
