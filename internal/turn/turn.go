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

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/dialect"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// errRedirected stops an engine for steering that will not wait.
var errRedirected = errors.New("redirected")

// parked stops an engine whose turn has been parked on these approvals.
type parked []session.ApprovalRequested

func (parked) Error() string { return "parked" }

// turn is a running turn, and the [engine.Turn] that its engine sees.
type turn struct {
	Parts
	owner  *Owner
	parent *turn // of a subagent
	log    *Log
	drafts *drafts

	// writing never ends: what an interrupted turn leaves must still be recorded.
	writing context.Context

	tools   []tool.Tool // as last offered
	offered []model.Tool
	shelf   shelf
	dialect dialect.Translator

	changed   chan struct{}   // holds a token once the state has changed
	schemas   schemas         // used only by the goroutine that runs the gate
	abstained map[string]bool // likewise: approvals that the responder left to others

	judging sync.Mutex    // stands in for that goroutine, for calls that pass alone
	asking  chan struct{} // holds a token while one of those has the responder

	editing      sync.Mutex // is held, in the top turn, by a call of write or edit
	toldOfNoUndo atomic.Bool

	drain   drain
	working atomic.Int32  // subagents that are running
	calm    chan struct{} // gets a token for each that may be waiting, when none is running
	waiting sync.Map      // the calls whose subagents have parked
}

func (o *Owner) newTurn(ctx context.Context, parts Parts, broke func(error)) *turn {
	t := &turn{
		Parts: parts, owner: o, parent: o.parent, log: o.Log, writing: context.WithoutCancel(ctx),
		asking: make(chan struct{}, 1), calm: make(chan struct{}, maxParallel), changed: make(chan struct{}, 1), schemas: schemas{}, abstained: map[string]bool{},
	}
	t.drafts = newDrafts(t.writing, o.Log, broke)
	return t
}

// run takes the open turn to its end, or until it parks on some approvals.
func (o *Owner) run(ctx context.Context, parts Parts) ([]session.ApprovalRequested, error) {
	// A write that fails outside the engine's sight stops the turn through fail.
	ctx, fail := context.WithCancelCause(context.WithValue(ctx, logKey{}, o.Log))
	defer fail(nil)
	if limit := time.Duration(o.State().Settings.TimeoutMS) * time.Millisecond; limit > 0 {
		late := &engine.Failure{Reason: session.ReasonTimeout, Err: fmt.Errorf("the turn ran for its limit of %v", limit)}
		defer time.AfterFunc(limit, func() { fail(late) }).Stop()
	}
	broke := func(err error) { fail(&engine.Failure{Reason: session.ReasonError, Err: err}) }
	t := o.newTurn(ctx, parts, broke)
	defer t.drafts.close()
	o.live.Store(t.drafts)
	defer o.live.Store(nil)
	defer o.follow(t.writing, broke)()
	if t.Changes != nil {
		if err := t.Changes.Start(t.writing, t.log.Recording(t.writing)); err != nil {
			broke(fmt.Errorf("what the last run changed cannot be recorded: %w", err))
		}
	}

	for {
		err := t.runEngine(ctx)
		if on, ok := errors.AsType[parked](err); ok {
			return on, nil
		}
		if errors.Is(err, store.ErrFenced) || errors.Is(context.Cause(ctx), store.ErrFenced) {
			return nil, store.ErrFenced // the turn is another's, and so are its hooks
		} else if errors.Is(err, ErrSuspended) && !t.State().Turn.Cancelled {
			return []session.ApprovalRequested{}, t.suspend()
		} else if errors.Is(err, ErrSuspended) {
			err = session.ErrCancelled
		}
		if errors.Is(err, errRedirected) {
			if err = t.cutShort(func(p state.Partial) state.Command { return state.Redirect{Partial: p} }); err == nil {
				continue
			}
		}
		again, hookErr := t.endHooks(ctx, ending(ctx, err))
		if again && hookErr == nil {
			continue
		}
		// This is the one place where a running turn ends.
		end := ending(ctx, cmp.Or(hookErr, t.finishChanges(), t.surveyWork(), err))
		return nil, t.cutShort(func(p state.Partial) state.Command {
			end.Partial = p
			return end
		})
	}
}

// cutShort records a command that settles whatever is open, subagents first.
func (t *turn) cutShort(command func(state.Partial) state.Command) error {
	if err := t.log.cancelTasks(t.writing); err != nil {
		return err
	}
	return t.drafts.settle(command)
}

// follow takes in other writers' commands as they are appended.
func (o *Owner) follow(ctx context.Context, broke func(error)) (stop func()) {
	refresh := func() {
		if err := o.Refresh(ctx); err != nil {
			broke(err)
		}
	}
	stop = o.store.Subscribe(o.id, func(n store.Notice) {
		e, _ := n.Update.(session.Event)
		switch e.Body.(type) {
		case session.InputQueued, session.InputDropped, session.CancelRequested, session.ApprovalResolved, session.GrantRevoked:
			go refresh()
		default:
			if n.Seq > 0 {
				go refresh()
			}
		}
	})
	refresh()
	return stop
}

// runEngine runs the engine until it returns or a command stops it.
func (t *turn) runEngine(ctx context.Context) (err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if t.Changes != nil && t.Changes.Remote != nil {
		t.Changes.Remote.Attach(ctx, stop)
	}
	defer t.drain.watch(t.Drain, func() { stop(ErrSuspended) })()
	t.log.observe(func(s *state.State) {
		if s.Turn.Cancelled {
			stop(session.ErrCancelled)
		} else if slices.ContainsFunc(s.Queue, func(in state.Input) bool { return in.Delivery == session.Now }) {
			stop(errRedirected)
		}
		select {
		case t.changed <- struct{}{}:
		default:
		}
	})
	defer catch(&err)
	for {
		if err := t.Engine.Run(ctx, t); !errors.Is(err, engine.ErrUnanswered) {
			return err
		}
		if current := t.State(); len(current.Pending()) > 0 {
			if err := t.park(current, nil); err != nil {
				return err
			}
		}
	}
}

// catch, when deferred, makes a panic an error, so that it fails one turn and not the process.
func catch(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v", p)
	}
}

// ending says how a turn ends, given what stopped its engine.
func ending(ctx context.Context, err error) state.End {
	end := state.End{Outcome: session.Failed, Reason: session.ReasonError}
	failure, classified := errors.AsType[*engine.Failure](err)
	switch {
	case err == nil:
		end.Outcome, end.Reason = session.Completed, session.ReasonDone
	case errors.Is(err, session.ErrCancelled):
		end.Outcome, end.Reason = session.Interrupted, session.ReasonCancelled
	case classified:
		end.Reason, end.Error = failure.Reason, err.Error()
	case ctx.Err() != nil && errors.Is(err, context.Cause(ctx)):
		end.Outcome, end.Reason = session.Interrupted, session.ReasonStopped
	default:
		end.Error = err.Error()
	}
	return end
}

// State implements [engine.Turn].
func (t *turn) State() state.State { return t.log.State() }

// Session implements [engine.Turn].
func (t *turn) Session() string { return t.log.id }

// Record implements [engine.Turn].
func (t *turn) Record(cmd state.Command) error {
	if step, ok := cmd.(session.StepFinished); ok {
		cmd = t.translate(step)
	}
	err := t.drafts.record(cmd)
	switch cmd.(type) {
	case session.StepFinished, session.ContextCompacted, session.UsageRecorded:
		if err == nil {
			err = t.owner.report()
		}
	}
	return err
}

// Delta implements [engine.Turn].
func (t *turn) Delta(d session.Delta) { t.drafts.add(d) }
