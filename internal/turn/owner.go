// Package turn runs turns: it owns a session, recovers what the last owner
// left, takes every call through one gate and ends each turn in one place.
package turn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/guard/hook"
	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/guard/policy/grants"
	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/prompt/surroundings"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/output"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/session"
)

// Parts is what a session's turns run with, for as long as it has one owner.
type Parts struct {
	Engine    engine.Engine
	Tools     []tool.Tool
	Source    tool.Source // of more tools; may be nil
	Sandbox   sandbox.Sandbox
	Policy    policy.Policy
	Project   *grants.Project // nil for a subagent, and if the session has no grants but its own
	Veto      Veto
	Responder Responder // if nil, a turn that needs a person parks at once

	// An external agent is kept alive for up to Patience while an approval waits: for
	// the responder, and then, if the session is Attended, for an answer from elsewhere.
	Patience time.Duration
	Attended bool

	Changes *workspace.Recorder // nil if there are no checkpoints, and for a subagent

	// Drain, once it has ended, suspends a turn as soon as no call is running. It may be nil.
	Drain context.Context

	// Stale reports that a queued turn needs its parts made anew. It may be nil.
	Stale func() bool

	Hooks []hook.Hook

	// Spawn makes a subagent's engine, tools and instructions. The rest is its parent's.
	Spawn    func(s session.Settings) (Parts, error)
	readOnly bool

	// Secrets are masked, beside those of the whole process.
	Secrets []string

	// Variables finds more of them as the session goes on. It may be nil.
	Variables Variables

	// Outputs keeps the whole of each result that is too long for the model. It may be nil.
	Outputs *output.Folder

	// Shelve keeps the temporary files of a turn that another owner is to carry on. It comes before Close.
	Shelve func()

	// Close frees what the turns have taken up, the sandbox among it.
	Close func() error

	// Instructions reads the standing instructions. It is called for each turn.
	Instructions func() session.InstructionsLoaded

	// Place is what the model is briefed on. It is nil if the model has no tools that act there.
	Place *surroundings.Place
}

// Owner holds the right to run one session's effects.
type Owner struct {
	*Log
	release func()
	live    atomic.Pointer[drafts] // of the running turn

	// A subagent is owned by the turn, and for the call, that runs it.
	parent *turn
	call   string
}

// Lock takes a session without reading its log, or fails with [session.ErrBusy].
// An owner with no running turn is on its way in or out, as when it is stopping
// background commands, so Lock waits for it: whoever has seen a turn end or park
// must not be told that it is running.
func Lock(ctx context.Context, s store.Store, id string) (release func(), err error) {
	const patience = 30 * time.Second
	for began := time.Now(); ; time.Sleep(2*time.Millisecond + time.Since(began)/20) {
		if release, err = s.Own(ctx, id); !errors.Is(err, session.ErrBusy) {
			return release, err
		}
		found, lookErr := s.Sessions(ctx, store.Filter{ID: id})
		if lookErr != nil || len(found) > 0 && found[0].Status == store.Running || time.Since(began) > patience {
			return nil, fmt.Errorf("session %s is busy: %w", id, err)
		}
	}
}

// Own locks a session and replays its log.
func Own(ctx context.Context, s store.Store, r *redact.Redactor, id string) (*Owner, error) {
	release, err := Lock(ctx, s, id)
	if err != nil {
		return nil, err
	}
	log, err := Load(ctx, s, r, id)
	if err == nil { // a crash may have left the arguments of calls that have settled
		err = s.ForgetArguments(ctx, id, keptCalls(log.State()))
	}
	if err != nil {
		release()
		return nil, err
	}
	return &Owner{Log: log, release: release}, nil
}

// Release lets the session go, and then looks at the log once more: a command
// that was appended while we still held it is counting on us. It reports
// whether one came that leaves work to do.
func (o *Owner) Release(ctx context.Context) (again bool, err error) {
	o.release()
	ctx = context.WithoutCancel(ctx)
	if err = o.Refresh(ctx); err == nil {
		_, again, err = o.Standing(ctx)
	}
	return again, err
}

// Abandon ends, as interrupted, a turn that the last owner left open.
func (o *Owner) Abandon(ctx context.Context) error {
	t := o.State().Turn
	if !t.Open {
		return nil
	}
	end := state.End{Outcome: session.Interrupted, Reason: session.ReasonCrashed, Crashed: !t.Parked}
	if t.Cancelled {
		end.Reason = session.ReasonCancelled
	}
	return o.recover(ctx, func(p state.Partial) state.Command {
		end.Partial = p
		return end
	})
}

// Fail ends the open turn, or else the next that is queued, as one that cannot be run.
func (o *Owner) Fail(ctx context.Context, why string) error {
	end := state.End{Outcome: session.Failed, Reason: session.ReasonError, Error: why}
	if t := o.State().Turn; t.Open {
		end.Crashed = !t.Parked
	} else if err := o.Do(ctx, state.Begin{}); err != nil {
		return err
	}
	return o.recover(ctx, func(p state.Partial) state.Command {
		end.Partial = p
		return end
	})
}

// Begin starts a turn, with the oldest queued input if there is any.
func (o *Owner) Begin(ctx context.Context, parts Parts, begin state.Begin) error {
	o.Hold(parts.Secrets)
	o.Follow(parts.Variables, begin.Prompt)
	if err := o.Do(ctx, session.BackgroundEnded{}); err != nil {
		return err
	}
	return o.open(ctx, parts, begin)
}

// open brings what the model knows up to date, and starts a turn.
func (o *Owner) open(ctx context.Context, parts Parts, begin state.Begin) error {
	if err := o.Do(ctx, parts.Instructions()); err != nil {
		return err
	}
	if err := o.brief(ctx, parts); err != nil {
		return err
	}
	if err := o.introduceServers(ctx, parts.Source); err != nil {
		return err
	}
	return o.Do(ctx, o.placed(begin))
}

// placed adds where a turn begins.
func (o *Owner) placed(begin state.Begin) state.Begin {
	if dir := o.State().Settings.Dir; o.parent == nil {
		begin.Commit, begin.Folder = workspace.Commit(dir), workspace.Identity(dir)
	}
	return begin
}

// Resume takes up whatever there is to do: a parked or crashed turn, or else
// queued input. A turn that must not go on is ended instead.
func (o *Owner) Resume(ctx context.Context, parts Parts) error {
	o.Hold(parts.Secrets)
	o.Follow(parts.Variables)
	if !o.State().Turn.Open {
		return o.Begin(ctx, parts, state.Begin{})
	}
	err := o.recover(ctx, func(p state.Partial) state.Command { return state.Resume{Partial: p} })
	if err != nil {
		return err
	}
	return o.Do(ctx, session.BackgroundEnded{})
}

// recover turns the last owner's drafts into events.
func (o *Owner) recover(ctx context.Context, command func(state.Partial) state.Command) error {
	saved, err := o.store.Drafts(ctx, o.id)
	if err != nil {
		return err
	}
	partial, keys := recovered(saved)
	s := o.State()
	bodies, _ := s.Decide(command(partial), time.Now()) // a refusal comes again below
	if slices.ContainsFunc(bodies, func(b session.Body) bool { _, ends := b.(session.TurnFinished); return ends }) {
		if err := o.cancelTasks(ctx); err != nil {
			return err
		}
	}
	return o.do(ctx, command(partial), keys)
}

// Rest is where an owner left a session.
type Rest struct {
	// TurnFinished is the ending of the last turn that ran or, if one of them
	// did not complete, of the first such. It is zero if none ended.
	session.TurnFinished

	// Approvals is what the last turn waited for when it parked, if it did.
	Approvals []session.ApprovalRequested
}

// Run carries on what [Owner.Begin] or [Owner.Resume] took up, and then the
// queued turns, until none is left or one parks, and updates rest. When ctx
// ends, the running turn is interrupted and the queue waits for the next owner.
// An error means that the log could not be written, so that the turn is left as
// after a crash.
func (o *Owner) Run(ctx context.Context, parts Parts, rest *Rest) (err error) {
	for rest.Approvals = nil; ; {
		if o.State().Turn.Open {
			if rest.Approvals, err = o.run(ctx, parts); err != nil || rest.Approvals != nil {
				return err
			}
		}
		s := o.State()
		if rest.Outcome == "" || rest.Outcome == session.Completed {
			rest.TurnFinished = s.Turn.Result
		}
		if len(s.Queue) == 0 || ctx.Err() != nil || parts.Drain != nil && parts.Drain.Err() != nil || parts.Stale != nil && parts.Stale() {
			return nil
		}
		err := o.open(context.WithoutCancel(ctx), parts, state.Begin{})
		if errors.Is(err, session.ErrNoTurn) {
			return nil // the queue was dropped just now
		} else if err != nil {
			return err
		}
	}
}
