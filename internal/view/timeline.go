package view

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// timeline makes a turn's steps and waits, so that with its calls they leave none of its time out.
//
// The log tells of a request only when it is over. Unless the log says how long a request took, it
// is taken to have begun where the rows before it left off.
type timeline struct {
	configured string // The session's settings name this model.
	context    int64  // The model's context holds this many tokens.
	turnTimes
}

// turnTimes is the part of a timeline that starts afresh with each turn.
type turnTimes struct {
	model  string
	hosted bool // An external agent runs the turn.
	steps  int

	// The rows so far cover the turn up to reached. Before its latest move, reached was at earlier.
	reached, earlier time.Time

	running   map[string]bool  // The calls with these IDs have started and have no result.
	approvals map[string]*Item // These waits for people are open. The keys are approvals' IDs.
	parked    *Item
	retry     *Item
	cut       *Item // This request failed or was cut short. The next event may say why.
}

var unfinished = Failure{Class: "unfinished"}

func (t *timeline) event(out *outbox, body session.Body) {
	if t.running == nil { // The fold may start within a turn.
		t.reset(out.now)
	}
	switch b := body.(type) {
	case session.Configured:
		t.configured = b.Model
	case session.TurnStarted:
		t.closeWaits(out)
		t.reset(out.now)
	case session.AgentPrompted:
		t.model, t.hosted, t.context = cmp.Or(t.model, b.Model, b.Agent), true, 0
	case session.InputDelivered:
		t.closeCut(out, unfinished)
	case session.CallStarted:
		t.advance(out, out.now)
		t.running[b.Call] = true
	case session.CallFinished:
		t.advanceBesideCut(out)
		delete(t.running, b.Call)
	case session.TurnFinished:
		t.finish(out, b)
	default:
		t.request(out, body)
		t.wait(out, body)
	}
}

func (t *timeline) reset(now time.Time) {
	t.turnTimes = turnTimes{model: t.configured, reached: now, earlier: now, running: map[string]bool{}, approvals: map[string]*Item{}}
}

// request takes the events that tell of a request to a model.
func (t *timeline) request(out *outbox, body session.Body) {
	used, _ := state.Spent(body)
	switch b := body.(type) {
	case session.StepFinished:
		t.replied(out, b, used)
	case session.StepRetried:
		t.cutShort(out).Retried = &b
		t.closeCut(out, Failure{string(b.Class), b.Error})
		t.retry = t.openWait(out, Wait{Cause: ForRetry, Until: out.now.Add(time.Duration(b.WaitMS) * time.Millisecond)})
	case session.ModelSwitched:
		t.cutShort(out).Switched = &b
		t.closeCut(out, Failure{string(session.ReasonModelError), b.Error})
		t.model = b.Model
	case session.ContextCompacted:
		t.context = b.TokensAfter
		out.close(t.step(out, 0, Step{Summary: true, Usage: used, Context: t.context, Compacted: &b}))
	case session.UsageRecorded:
		switch b.For { // A subagent's steps are rows in its own log.
		case "attempt", "summary":
			t.cut = t.step(out, 0, Step{Summary: b.For == "summary", Usage: used})
		case "agent":
			out.close(t.step(out, 0, Step{Usage: used}))
		}
	}
}

func (t *timeline) replied(out *outbox, b session.StepFinished, used model.Usage) {
	t.model, t.steps = cmp.Or(b.Model, t.model), b.Step
	if b.Stop == model.StopAborted {
		step := t.cutShort(out)
		step.Number, step.Finished = b.Step, &b
		return
	}
	step := Step{Number: b.Step, Usage: used, Finished: &b}
	// An external agent's usage is that of all its requests, and says nothing of its context.
	if size := Tokens(used); size > 0 && !t.hosted {
		step.Context, t.context = size, size
	}
	out.close(t.step(out, time.Duration(b.DurationMS)*time.Millisecond, step))
}

// Tokens adds up all the tokens of a usage, in and out.
func Tokens(u model.Usage) int64 { return u.Input + u.CacheRead + u.CacheWrite + u.Output }

// step makes the row of a request that ends now. The time that it took is 0 if the log does not say.
func (t *timeline) step(out *outbox, took time.Duration, step Step) *Item {
	t.catchUp(out)
	if start := out.now.Add(-took); took > 0 && start.After(t.reached) {
		t.advance(out, start)
	}
	step.Model = t.model
	item := out.item(KindStep)
	item.Start, item.End, item.Step = t.reached, out.now, &step
	t.reach(out.now)
	return item
}

// cutShort gives the step of a request that has ended badly. Several events in a row may tell of the same request.
func (t *timeline) cutShort(out *outbox) *Step {
	if t.cut == nil {
		t.cut = t.step(out, 0, Step{})
	}
	t.cut.End = out.now
	t.reach(out.now)
	return t.cut.Step
}

func (t *timeline) closeCut(out *outbox, why Failure) {
	if t.cut != nil {
		t.cut.Step.Failure = &why
		out.close(t.cut)
		t.cut = nil
	}
}

// wait takes the events that start or end a wait for a person or for an owner.
func (t *timeline) wait(out *outbox, body session.Body) {
	switch b := body.(type) {
	case session.ApprovalRequested:
		wait := Wait{Cause: ForApproval, Call: b.Call, Tool: b.Tool, Approval: b.Approval}
		if b.Kind != "" {
			wait.Cause = ForAnswer
		}
		t.approvals[b.Approval] = t.openWait(out, wait)
	case session.ApprovalResolved:
		if item := t.approvals[b.Approval]; item != nil {
			t.advanceBesideCut(out)
			delete(t.approvals, b.Approval)
			item.Wait.Decision, item.Wait.By = b.Decision, b.By
			out.close(item)
		}
	case session.TurnParked:
		cause := Parked
		if b.Suspended {
			cause = Suspended
		}
		t.unpark(out)
		t.parked = t.openWait(out, Wait{Cause: cause})
	case session.TurnResumed:
		if b.Crashed {
			t.crashed(out)
		}
		t.unpark(out)
	}
}

func (t *timeline) openWait(out *outbox, wait Wait) *Item {
	t.advance(out, out.now)
	item := out.item(KindWait)
	item.Wait = &wait
	out.add(Opened, item)
	return item
}

func (t *timeline) unpark(out *outbox) {
	if t.parked != nil {
		t.advance(out, out.now)
		out.close(t.parked)
		t.parked = nil
	}
}

// crashed makes the wait from the last sign of life until now. What the next owner has just
// recorded of the crashed step bears the same time as its own event, and is no such sign.
func (t *timeline) crashed(out *outbox) {
	t.closeCut(out, Failure{Class: string(session.ReasonCrashed)})
	t.catchUp(out)
	t.reach(out.now)
	item := out.item(KindWait)
	item.Start, item.Wait = t.earlier, &Wait{Cause: Crashed}
	out.close(item)
}

func (t *timeline) finish(out *outbox, b session.TurnFinished) {
	t.closeRetry(out)
	switch b.Reason {
	case session.ReasonCrashed:
		t.crashed(out)
	case session.ReasonModelError:
		t.cutShort(out)
	case session.ReasonCancelled, session.ReasonStopped, session.ReasonTimeout, session.ReasonAgentError, session.ReasonContextFull:
		if !t.covered() && out.now.After(t.reached) { // Nothing else was under way, so a request was.
			t.cutShort(out)
		}
	}
	t.closeCut(out, Failure{string(b.Reason), b.Error})
	t.advance(out, out.now)
	t.closeWaits(out)
}

func (t *timeline) closeWaits(out *outbox) {
	t.catchUp(out)
	t.unpark(out)
	for _, approval := range slices.Sorted(maps.Keys(t.approvals)) {
		out.close(t.approvals[approval])
	}
	clear(t.approvals)
}

// catchUp closes the rows that only a later row shows to be over.
func (t *timeline) catchUp(out *outbox) {
	t.closeCut(out, unfinished)
	t.closeRetry(out)
}

func (t *timeline) closeRetry(out *outbox) {
	if t.retry == nil {
		return
	}
	if due := t.retry.Wait.Until; due.Before(out.now) {
		t.retry.End = due
	}
	out.close(t.retry)
	t.reach(t.retry.End)
	t.retry = nil
}

// covered reports whether a row is open, so that the time that passes is accounted for.
func (t *timeline) covered() bool {
	return len(t.running) > 0 || len(t.approvals) > 0 || t.parked != nil
}

// advance accounts for the turn's time up to a moment. What no row covers is belay's own.
func (t *timeline) advance(out *outbox, to time.Time) {
	t.catchUp(out)
	if !t.covered() && to.After(t.reached) {
		item := out.item(KindWait)
		item.Start, item.End, item.Wait = t.reached, to, &Wait{Cause: Overhead}
		out.close(item)
	}
	t.reach(to)
}

// advanceBesideCut is advance for the events that may come, in one append, between a cut request and the reason for the cut.
func (t *timeline) advanceBesideCut(out *outbox) {
	if t.cut == nil || out.now.After(t.reached) {
		t.advance(out, out.now)
	}
}

func (t *timeline) reach(to time.Time) {
	if to.After(t.reached) {
		t.earlier, t.reached = t.reached, to
	}
}
