package turn

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

// errWaiting leaves a task's call open, because its session has parked.
var errWaiting = errors.New("the subagent waits for a person")

// fatal is a failure to write a subagent's log, which stops its parent as a failure of its own would.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// lookEvery is how often a parked subagent is looked at while its siblings run.
const lookEvery = 50 * time.Millisecond

func newChildID() string { return "task-" + strings.ToLower(rand.Text()[:12]) }

// runTask takes a subagent from wherever its log stands, so a call of task may
// be run any number of times.
func (t *turn) runTask(ctx context.Context, j job) (tool.Result, error) {
	for {
		t.working.Add(1)
		rest, err := t.drive(ctx, j)
		if t.working.Add(-1) == 0 {
			t.wakeWaiters()
		}
		switch {
		case errors.Is(err, session.ErrBusy):
			return tool.Result{}, err
		case err != nil:
			return tool.Result{}, fatal{err}
		case ctx.Err() != nil:
			return tool.Result{}, context.Cause(ctx)
		case rest.Approvals != nil && t.draining():
			return tool.Result{}, errWaiting
		case rest.Approvals == nil && rest.Outcome == session.Completed:
			return tool.Result{Text: rest.Output}, nil
		case rest.Approvals == nil:
			return tool.Result{Text: rest.Output}, fmt.Errorf("the subagent did not finish (%s), and may have done part of the work", strings.TrimSuffix(string(rest.Reason)+": "+rest.Error, ": "))
		}
		for _, a := range rest.Approvals {
			if t.working.Load() > 0 { // so the turn will not park and say so for a while
				text := fmt.Sprintf("the subagent %s waits for approval %s, of %s", j.Started.Child, a.Approval, a.Tool)
				if err := t.Record(session.Warned{Topic: a.Approval, Message: text}); err != nil {
					return tool.Result{}, fatal{err}
				}
			}
		}
		if err := t.awaitAnswer(ctx, j.Started.Child); err != nil {
			return tool.Result{}, err
		}
	}
}

func (t *turn) wakeWaiters() {
	for range cap(t.calm) {
		select {
		case t.calm <- struct{}{}:
		default:
		}
	}
}

// awaitAnswer waits for a parked subagent for only as long as others keep the turn going.
func (t *turn) awaitAnswer(ctx context.Context, id string) error {
	child, err := Load(ctx, t.log.store, t.log.base.Load(), id)
	for runnable := false; err == nil && !runnable; {
		if t.working.Load() == 0 {
			return errWaiting
		}
		select {
		case <-time.After(lookEvery):
		case <-t.calm:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if err = child.Refresh(ctx); err == nil {
			_, runnable, err = child.Standing(ctx)
		}
	}
	if err != nil {
		return fatal{err}
	}
	return nil
}

// drive owns a subagent's session until it ends or parks.
func (t *turn) drive(ctx context.Context, j job) (rest Rest, err error) {
	owner, err := Own(t.writing, t.log.store, t.log.base.Load(), j.Started.Child)
	if err != nil {
		return rest, err
	}
	defer owner.release()
	owner.parent, owner.call = t, j.ID
	parts, settings, err := t.childParts(*j.action.Task)
	if err != nil {
		return rest, err
	}
	defer func() { err = errors.Join(err, parts.Close(), owner.report()) }()

	pending, runnable, err := owner.Standing(t.writing)
	switch s := owner.State(); {
	case err != nil:
	case s.Turn.Number == 0:
		if err = owner.Do(t.writing, session.Configured{Settings: settings}); err == nil {
			err = owner.Begin(t.writing, parts, state.Begin{Prompt: j.action.Task.Prompt})
		}
	case s.Turn.Parked && !runnable && t.Responder == nil:
		return Rest{Approvals: pending}, nil
	case s.Turn.Open:
		err = owner.Resume(t.writing, parts)
	}
	if err != nil {
		return rest, err
	}
	// Whatever stops the parent's step, to the subagent it is a cancellation, unless both are to go on later.
	inner, cancel := context.WithCancelCause(t.writing)
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() {
		if cause := context.Cause(ctx); errors.Is(cause, ErrSuspended) || errors.Is(cause, store.ErrFenced) {
			cancel(cause)
		}
		cancel(session.ErrCancelled)
	})()
	err = owner.Run(inner, parts, &rest)
	return rest, err
}

// childParts are made from the parent's at every start, so that nothing in a subagent's log can loosen them.
func (t *turn) childParts(task tool.Task) (Parts, session.Settings, error) {
	s := t.State().Settings
	s.Parent, s.OutputSchema, s.MaxSteps, s.MaxTokens, s.MaxCost, s.TimeoutMS = t.log.id, "", 0, 0, 0, 0
	if task.ReadOnly {
		s.Approve, s.Allow = string(policy.ModeNone), nil
	}
	parts, err := t.Spawn(s)
	parts.Drain, parts.Sandbox, parts.Source, parts.Hooks, parts.Policy, parts.Veto = t.Drain, t.Sandbox, t.Source, t.Hooks, t.Policy, t.Veto
	parts.Variables = t.Variables
	parts.Outputs = t.Outputs
	if parts.readOnly = t.readOnly || task.ReadOnly; parts.readOnly {
		parts.Policy = parts.Policy.ReadOnly()
	}
	if t.Responder != nil {
		parts.Responder = func(ctx context.Context, q Question) (session.Answer, error) {
			q.Seq = 0 // no front end is showing that log
			return t.Responder(ctx, q)
		}
	}
	return parts, s, err
}

// report adds what a subagent has used to its parent's turn, and so on up.
func (o *Owner) report() error {
	turn := o.State().Turn
	if o.parent == nil {
		return nil
	}
	return o.parent.Record(session.UsageRecorded{For: "task", Call: o.call, Usage: turn.Usage, Steps: turn.Steps + turn.TaskSteps})
}

// Budget implements [engine.Turn].
func (t *turn) Budget() state.State {
	if t.parent != nil {
		return t.parent.Budget()
	}
	return t.State()
}

// children replays the sessions of the subagents whose calls are open.
func (l *Log) children(ctx context.Context) (children []*Log, _ error) {
	for _, c := range l.State().Turn.Calls {
		if c.Started != nil && c.Started.Child != "" && c.Finished == nil {
			child, err := Load(ctx, l.store, l.base.Load(), c.Started.Child)
			if err != nil {
				return nil, err
			}
			children = append(children, child)
		}
	}
	return children, nil
}

// Standing gives the approvals that a session and its subagents wait for, and
// reports whether an owner would have something to do.
func (l *Log) Standing(ctx context.Context) (pending []session.ApprovalRequested, runnable bool, _ error) {
	s := l.State()
	waiting, moved, err := l.tasksStanding(ctx)
	pending = s.Pending()
	expired := slices.ContainsFunc(pending, func(a session.ApprovalRequested) bool { return a.Expired(time.Now()) })
	return append(pending, waiting...), s.Runnable() || moved || expired, err
}

func (l *Log) tasksStanding(ctx context.Context) (pending []session.ApprovalRequested, runnable bool, _ error) {
	children, err := l.children(ctx)
	for _, child := range children {
		waiting, moved, err := child.Standing(ctx)
		if err != nil {
			return nil, false, err
		}
		pending, runnable = append(pending, waiting...), runnable || moved || !child.State().Turn.Open
	}
	return pending, runnable, err
}

// cancelTasks ends the subagents that are parked or have crashed. It comes before
// their calls are settled, so that a crash in between leaves no approval to be answered in vain.
func (l *Log) cancelTasks(ctx context.Context) error {
	children, err := l.children(ctx)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := child.cancel(ctx); err != nil {
			return err
		}
	}
	return nil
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
		return nil // its owner has been told
	} else if err != nil {
		return err
	}
	defer owner.release()
	return owner.Abandon(ctx)
}
