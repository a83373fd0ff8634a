package turn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

// errTaskParked leaves a call open, because its subagent has parked.
var errTaskParked = errors.New("the subagent waits for a person")

// runTask carries a subagent on from wherever its log stands, so the call may be run any number of times.
func (t *turn) runTask(ctx context.Context, j job) (tool.Result, error) {
	for {
		t.runningTasks.Add(1)
		rest, err := t.runSubagent(ctx, j)
		t.runningTasks.Add(-1)
		t.log.wake()
		switch {
		case errors.Is(err, session.ErrBusy):
			return tool.Result{}, err
		case err != nil:
			return tool.Result{}, fatal(err)
		case ctx.Err() != nil:
			return tool.Result{}, context.Cause(ctx)
		case rest.Approvals == nil && rest.Outcome == session.Completed:
			return tool.Result{Text: rest.Output}, nil
		case rest.Approvals == nil:
			why := strings.TrimSuffix(string(rest.Reason)+": "+rest.Error, ": ")
			return tool.Result{Text: rest.Output}, fmt.Errorf("the subagent did not finish (%s), and may have done part of the work", why)
		case t.draining() || t.runningTasks.Load() == 0:
			return tool.Result{}, errTaskParked
		}
		if err := t.awaitSubagent(ctx, j, rest.Approvals); err != nil {
			return tool.Result{}, err
		}
	}
}

// awaitSubagent returns nil when a parked subagent can go on. It waits only for as long as other subagents keep the turn running.
// The turn may not park for a long time, so warnings say what the subagent waits for.
func (t *turn) awaitSubagent(ctx context.Context, j job, approvals []session.ApprovalRequested) error {
	for _, a := range approvals {
		text := fmt.Sprintf("the subagent %s waits for approval %s, of %s", j.Started.Child, a.Approval, a.Tool)
		if err := t.Record(session.Warned{Topic: a.Approval, Message: text}); err != nil {
			return fatal(err)
		}
	}
	waiting, stop := untilDeadline(ctx, approvals...)
	defer stop()
	canGoOn, err := t.followSubagents(waiting, j.Call)
	if err != nil {
		return fatal(err)
	}
	t.log.await(waiting, func(state.State) bool { return canGoOn() || t.runningTasks.Load() == 0 })
	if waiting.Err() == nil && !canGoOn() {
		return errTaskParked
	}
	return context.Cause(ctx)
}

// followSubagents has the turn's waits check their conditions whenever the log of one of some calls' subagents grows, until ctx ends.
// A subagent whose log can no longer be read counts as one that can go on, so that running it reports the error.
func (t *turn) followSubagents(ctx context.Context, calls ...state.Call) (canGoOn func() bool, _ error) {
	family, err := t.log.descendants(t.writing, calls...)
	for _, l := range family {
		context.AfterFunc(ctx, l.store.Subscribe(l.id, func(store.Notice) { go t.log.wake() }))
	}
	return func() bool {
		isUnreadable := slices.ContainsFunc(family, func(l *Log) bool { return l.Refresh(t.writing) != nil })
		_, woken := subagentsStanding(family)
		return isUnreadable || woken
	}, err
}

// runSubagent owns a subagent's session until its turn ends or parks.
func (t *turn) runSubagent(ctx context.Context, j job) (rest Rest, err error) {
	child, err := Own(t.writing, t.log.store, t.log.base.Load(), j.Started.Child)
	if err != nil {
		return rest, err
	}
	defer child.release()
	child.parent, child.call = t, j.ID
	parts, settings, err := t.childParts(*j.action.Task)
	if err != nil {
		return rest, err
	}
	defer func() { err = errors.Join(err, parts.Close(), child.report()) }()

	pending, runnable, err := child.Standing(t.writing)
	switch s := child.State(); {
	case err != nil:
	case s.Turn.Number == 0:
		if err = child.Do(t.writing, session.Configured{Settings: settings}); err == nil {
			err = child.Begin(t.writing, parts, state.Begin{Prompt: j.action.Task.Prompt})
		}
	case s.Turn.Parked && !runnable && t.Responder == nil:
		return Rest{Approvals: pending}, nil
	case s.Turn.Open:
		err = child.Resume(t.writing, parts)
	}
	if err != nil {
		return rest, err
	}
	// Whatever stops the parent's step cancels the subagent, unless both are to go on later.
	inner, cancel := context.WithCancelCause(t.writing)
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() {
		if cause := context.Cause(ctx); errors.Is(cause, ErrSuspended) || errors.Is(cause, store.ErrFenced) {
			cancel(cause)
		}
		cancel(state.ErrCancelled)
	})()
	err = child.Run(inner, parts, &rest)
	return rest, err
}

// childParts makes a subagent's parts from the parent's at every start, so that nothing in the subagent's log can loosen them.
func (t *turn) childParts(task tool.Task) (Parts, session.Settings, error) {
	s := settings.ForSubagent(t.State().Settings)
	s.Parent = t.log.id
	if task.ReadOnly {
		s.Approve, s.Allow = string(policy.ModeNone), nil
	}
	parts, err := t.Spawn(s)
	parts.Sandbox, parts.Source, parts.Outputs, parts.Variables = t.Sandbox, t.Source, t.Outputs, t.Variables
	parts.Policy, parts.Project, parts.Veto, parts.Hooks = t.Policy, t.Project, t.Veto, t.Hooks
	parts.Drain = t.Drain
	parts.readOnly = t.readOnly || task.ReadOnly
	if parts.readOnly {
		parts.Policy = parts.Policy.ReadOnly()
	}
	if t.Responder != nil {
		parts.Responder = func(ctx context.Context, q Question) (session.Answer, error) {
			q.Seq = 0 // No front end is showing the subagent's log.
			return t.Responder(ctx, q)
		}
	}
	return parts, s, err
}

// report adds what a subagent has used to its parent's turn, and so on up.
func (o *OwnedLog) report() error {
	turn := o.State().Turn
	if o.parent == nil {
		return nil
	}
	return o.parent.Record(session.UsageRecorded{For: "task", Call: o.call, Usage: turn.Usage, Steps: turn.Steps + turn.TaskSteps})
}

// Budget implements [engine.Log].
func (t *turn) Budget() state.State {
	if t.log.parent != nil {
		return t.log.parent.Budget()
	}
	return t.State()
}

// descendants loads the logs of the subagents that some calls have started and not finished. Each is followed by its own, to any depth.
func (l *Log) descendants(ctx context.Context, calls ...state.Call) (family []*Log, _ error) {
	for _, c := range calls {
		if c.Started == nil || c.Started.Child == "" || c.Finished != nil {
			continue
		}
		child, err := Load(ctx, l.store, l.base.Load(), c.Started.Child)
		if err != nil {
			return nil, err
		}
		below, err := child.descendants(ctx, child.State().Turn.Calls...)
		if err != nil {
			return nil, err
		}
		family = append(append(family, child), below...)
	}
	return family, nil
}

// Standing gives the approvals that a session and its subagents wait for, and reports whether an owner would have something to do.
func (l *Log) Standing(ctx context.Context) (pending []session.ApprovalRequested, runnable bool, _ error) {
	s := l.State()
	family, err := l.descendants(ctx, s.Turn.Calls...)
	pending, woken := subagentsStanding(family)
	return append(s.Pending(), pending...), woken || hasWork(s), err
}

// subagentsStanding gives the approvals that some subagents wait for, and reports whether any of them can go on or has ended.
func subagentsStanding(family []*Log) (pending []session.ApprovalRequested, woken bool) {
	for _, l := range family {
		s := l.State()
		pending = append(pending, s.Pending()...)
		woken = woken || hasWork(s) || !s.Turn.Open
	}
	return pending, woken
}

func hasWork(s state.State) bool {
	return s.Runnable() || slices.ContainsFunc(s.Pending(), func(a session.ApprovalRequested) bool { return state.Expired(a, time.Now()) })
}

// cancelSubagents ends the subagents of some calls that are parked or have crashed. It comes before
// the calls are settled, so that a crash in between leaves no approval to be answered in vain.
func (l *Log) cancelSubagents(ctx context.Context, calls ...state.Call) error {
	family, err := l.descendants(ctx, calls...)
	for _, child := range family {
		if err := child.cancel(ctx); err != nil {
			return err
		}
	}
	return err
}

func (l *Log) cancel(ctx context.Context) error {
	if !l.State().Turn.Open {
		return nil
	}
	if err := l.Do(ctx, session.CancelRequested{By: "belay"}); err != nil && !errors.Is(err, session.ErrNoTurn) {
		return err
	}
	owner, err := Own(ctx, l.store, l.base.Load(), l.id)
	if errors.Is(err, session.ErrBusy) {
		return nil // The subagent's owner will see the request.
	}
	if err != nil {
		return err
	}
	defer owner.release()
	return owner.Abandon(ctx)
}
