// Package turn runs a session's turns. It owns the one way of writing to a log ([Log]), the recovery of what a
// crashed owner left ([OwnedLog]), the gate that every call goes through (gate.go), the wait for approval (wait.go)
// and the one place where a turn ends (turn.go).
//
// It is handed its engine, tools, sandbox and policy as [Parts], and reaches them only through their interfaces.
// It may not read config files, choose an adapter, or decide which session runs when.
package turn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// ErrSuspended is a cause for a context's end that parks a turn for the next process instead of interrupting it.
var ErrSuspended = errors.New("belay is shutting down")

// errRedirected stops an engine for steering that does not wait for the step to end.
var errRedirected = errors.New("redirected")

// turn is a running turn, and the [engine.Turn] that its engine sees.
type turn struct {
	Parts
	log *OwnedLog

	// writing is a context that never ends, since what an interrupted turn leaves must still be recorded.
	writing context.Context

	drafts  *drafts
	changes *changes
	tools   toolbox
	checker *checker

	runningCalls atomic.Int32
	stopEngine   context.CancelCauseFunc // This stops the engine's current run, and any later one.

	asking    chan struct{}   // This holds a token while a question is being put, and so guards abstained.
	abstained map[string]bool // The keys are a responder's name and an approval's ID.

	runningTasks atomic.Int32 // This counts the subagents that are running.
	parkedTasks  sync.Map     // The keys are the IDs of the calls whose subagents have parked.
}

// newTurn makes the handle of the open turn. It calls broke when a write fails that no engine is waiting for.
func (o *OwnedLog) newTurn(ctx context.Context, parts Parts, broke func(error)) *turn {
	t := &turn{
		Parts: parts, log: o, writing: context.WithoutCancel(ctx),
		asking: make(chan struct{}, 1), abstained: map[string]bool{},
	}
	t.drafts = newDrafts(t.writing, o.Log, broke)
	t.changes = &changes{recorder: parts.Changes, log: recording{o.Log, t.writing}}
	if o.parent != nil {
		t.changes = o.parent.changes
	}
	t.checker = &checker{Parts: &t.Parts, log: o, tools: &t.tools, changes: t.changes, writing: t.writing, schemas: map[string]*jsonschema.Resolved{}}
	t.tools.loader.Loaded = func() []string { return t.State().Loaded }
	t.tools.loader.Keep = func(names []string) error { return fatal(t.Record(session.ToolsLoaded{Tools: names})) }
	return t
}

// runTurn takes the open turn to its end. If the turn parks instead, the list of its approvals is not nil.
func (o *OwnedLog) runTurn(ctx context.Context, parts Parts) ([]session.ApprovalRequested, error) {
	ctx, fail := context.WithCancelCause(context.WithValue(ctx, logKey{}, o.Log))
	defer fail(nil)
	if limit := time.Duration(o.State().Settings.TimeoutMS) * time.Millisecond; limit > 0 {
		late := engine.Fail(session.ReasonTimeout, fmt.Errorf("the turn ran for its limit of %v", limit))
		defer time.AfterFunc(limit, func() { fail(late) }).Stop()
	}
	broke := func(err error) { fail(engine.Fail(session.ReasonError, err)) }
	t := o.newTurn(ctx, parts, broke)
	defer t.drafts.close()
	o.live.Store(t.drafts)
	defer o.live.Store(nil)
	defer o.receiveCommands(t.writing, broke)()
	if t.Changes != nil {
		if err := t.Changes.Start(t.writing, t.changes.log); err != nil {
			broke(fmt.Errorf("what the last run changed cannot be recorded: %w", err))
		}
	}

	engineCtx, stopEngine := context.WithCancelCause(ctx)
	defer stopEngine(nil)
	t.stopEngine = stopEngine
	t.suspendIfDrained()
	defer context.AfterFunc(cmp.Or(t.Drain, context.Background()), t.suspendIfDrained)()
	for {
		err := t.runEngine(engineCtx)
		switch approvals, isParked := errors.AsType[parked](err); {
		case isParked:
			return approvals, nil
		case errors.Is(err, store.ErrFenced) || errors.Is(context.Cause(ctx), store.ErrFenced):
			return nil, store.ErrFenced // Another node owns the turn now, and will run its hooks.
		case errors.Is(err, ErrSuspended) && t.State().Turn.Cancelled:
			err = state.ErrCancelled
		case errors.Is(err, ErrSuspended): // The subagents are left alone, since each has suspended itself.
			return []session.ApprovalRequested{}, t.drafts.cutShort(suspending(nil))
		case errors.Is(err, errRedirected):
			if err = t.redirect(); err == nil {
				continue
			}
		}
		sentBack, hookErr := t.runEndHooks(ctx, ending(ctx, err))
		if !sentBack || hookErr != nil {
			return nil, t.end(ctx, hookErr, err)
		}
	}
}

// runEngine runs the engine until it returns, or until a command or a shutdown stops it.
func (t *turn) runEngine(ctx context.Context) (err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if t.Changes != nil && t.Changes.Remote != nil {
		t.Changes.Remote.Attach(ctx, stop)
	}
	t.log.observe(func(s *state.State) {
		switch {
		case s.Turn.Cancelled:
			stop(state.ErrCancelled)
		case slices.ContainsFunc(s.Queue, func(in state.Input) bool { return in.Delivery == session.Now }):
			stop(errRedirected)
		}
	})
	defer catch(&err)
	for {
		if err := t.Engine.Run(ctx, t); !errors.Is(err, engine.ErrUnanswered) {
			return err
		}
		if err := t.park(t.State()); err != nil {
			return err
		}
	}
}

func (p Parts) draining() bool { return p.Drain != nil && p.Drain.Err() != nil }

// suspendIfDrained stops the engine if belay is shutting down and no call is running. A call is counted
// before it checks for a shutdown, so either that call sees the shutdown or this function sees the call.
func (t *turn) suspendIfDrained() {
	if t.draining() && t.runningCalls.Load() == 0 {
		t.stopEngine(ErrSuspended)
	}
}

func (t *turn) callEnded() {
	t.runningCalls.Add(-1)
	t.suspendIfDrained()
}

// redirect aborts the step and delivers the steering. If the budget leaves no room for a reply, the steering stays queued.
func (t *turn) redirect() error {
	budget := t.Budget()
	if t.drafts.holdsReply() { // What is kept of an aborted reply counts as a step.
		budget.Turn.Steps++
	}
	if err := engine.OverBudget(budget); err != nil {
		return err
	}
	return t.abortStep(func(p state.Partial) state.Command { return state.Redirect{Partial: p} })
}

// end is the one place where a running turn ends. A failure to wind the turn up outranks what stopped the engine.
func (t *turn) end(ctx context.Context, hookErr, engineErr error) error {
	var changesErr error
	if t.Changes != nil { // Commands that were left running may have changed files.
		changesErr = t.Changes.Finish(t.writing, t.changes.log)
	}
	surveyErr := t.surveyWork()
	return t.abortStep(endingWith(ending(ctx, cmp.Or(hookErr, changesErr, surveyErr, engineErr))))
}

// abortStep cancels the step's subagents, and then records a command that settles the calls which are open.
func (t *turn) abortStep(command withPartial) error {
	if err := t.log.cancelSubagents(t.writing, t.State().Turn.Calls...); err != nil {
		return err
	}
	return t.drafts.cutShort(command)
}

// withPartial makes a command that cuts a step short, given what the step has streamed.
type withPartial func(state.Partial) state.Command

func endingWith(end state.End) withPartial {
	return func(p state.Partial) state.Command {
		end.Partial = p
		return end
	}
}

func suspending(missingSecrets []string) withPartial {
	return func(p state.Partial) state.Command { return state.Suspend{Partial: p, Secrets: missingSecrets} }
}

// ending says how a turn ends, given what stopped its engine.
func ending(ctx context.Context, err error) state.End {
	switch failure, hasReason := errors.AsType[*engine.Failure](err); {
	case err == nil:
		return state.End{Outcome: session.Completed, Reason: session.ReasonDone}
	case errors.Is(err, state.ErrCancelled):
		return state.End{Outcome: session.Interrupted, Reason: session.ReasonCancelled}
	case hasReason:
		return state.End{Outcome: session.Failed, Reason: failure.Reason, Error: err.Error()}
	case ctx.Err() != nil && errors.Is(err, context.Cause(ctx)):
		return state.End{Outcome: session.Interrupted, Reason: session.ReasonStopped}
	}
	return state.End{Outcome: session.Failed, Reason: session.ReasonError, Error: err.Error()}
}

// catch, when it is deferred, turns a panic into an error, so that the panic fails one turn and not the process.
func catch(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v", p)
	}
}

// State implements [engine.Log].
func (t *turn) State() state.State { return t.log.State() }

// Session implements [engine.Steps].
func (t *turn) Session() string { return t.log.id }

// Delta implements [engine.Log].
func (t *turn) Delta(d session.Delta) { t.drafts.add(d) }

// Record implements [engine.Log].
func (t *turn) Record(cmd state.Command) error {
	if step, ok := cmd.(session.StepFinished); ok && t.State().Settings.Agent == "" { // An external agent calls tools of its own.
		step.Parts = t.tools.translate(step.Parts)
		cmd = step
	}
	err := t.drafts.record(cmd)
	switch cmd.(type) {
	case session.StepFinished, session.ContextCompacted, session.UsageRecorded:
		if err == nil {
			err = t.log.report()
		}
	}
	return err
}
