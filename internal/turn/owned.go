package turn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/engine"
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

// Parts is what a session's turns run with, for as long as the session has one owner.
type Parts struct {
	Engine  engine.Engine
	Sandbox sandbox.Sandbox
	Tools   []tool.Tool
	Source  tool.Source // Source supplies the tools that come and go. It may be nil.

	Policy    policy.Policy
	Project   *grants.Project // Project is nil if the session has no grants but its own.
	Veto      Veto
	Hooks     Hooks
	Responder Responder // Without a Responder, a turn that needs a person parks at once.

	// Patience says how long an external agent is kept alive while an approval waits.
	Patience Patience

	// Changes records what calls do to files. It is nil if checkpoints are off, and for a subagent, which uses its parent's.
	Changes *workspace.Recorder

	// Drain, once it has ended, suspends a turn as soon as no call is running. It may be nil.
	Drain context.Context

	// Stale reports that a queued turn needs its parts made anew. It may be nil.
	Stale func() bool

	// Spawn makes a subagent's engine, tools and instructions. The other parts are its parent's.
	Spawn    func(s session.Settings) (Parts, error)
	readOnly bool

	// Secrets are masked, beside those of the whole process. Variables, which may be nil, finds more as the session goes on.
	Secrets   []string
	Variables Variables

	// Outputs keeps the whole of each result that is too long for the model. It may be nil.
	Outputs *output.Folder

	// Shelve keeps the temporary files of a turn that another owner is to carry on. It comes before Close.
	Shelve func()

	// Close frees the sandbox, and all else that the turns have taken up.
	Close func() error

	// Instructions reads the standing instructions. It is called for each turn.
	Instructions func() session.InstructionsLoaded

	// Place is what the model is told about its surroundings. It is nil if the model has no tools that act there.
	Place *surroundings.Place
}

// OwnedLog is the log of a session that has been claimed, and so carries the right to run that session's effects.
type OwnedLog struct {
	*Log
	release func()
	live    atomic.Pointer[drafts] // These are the running turn's drafts, or nil between turns.

	// A subagent is owned by a turn of its parent, on behalf of one call. Any other session has no parent.
	parent *turn
	call   string
}

// Lock claims a session without reading its log, or fails with [session.ErrBusy]. An owner with no running turn
// is on its way in or out, as when it is stopping background commands, so Lock waits for that owner:
// whoever has seen a turn end or park must not be told that the turn is running.
func Lock(ctx context.Context, s store.Store, id string) (release func(), err error) {
	const patience = 30 * time.Second
	for began := time.Now(); ; time.Sleep(2*time.Millisecond + time.Since(began)/20) {
		if release, err = s.Own(ctx, id); !errors.Is(err, session.ErrBusy) {
			return release, err
		}
		found, listErr := s.Sessions(ctx, store.Filter{ID: id})
		isRunning := len(found) > 0 && found[0].Status == store.Running
		if listErr != nil || isRunning || time.Since(began) > patience {
			return nil, fmt.Errorf("session %s is busy: %w", id, err)
		}
	}
}

// Own claims a session and replays its log.
func Own(ctx context.Context, s store.Store, r *redact.Redactor, id string) (*OwnedLog, error) {
	release, err := Lock(ctx, s, id)
	if err != nil {
		return nil, err
	}
	log, err := Load(ctx, s, r, id)
	if err == nil { // A crash may have left the exact arguments of calls that are settled.
		err = s.ForgetArguments(ctx, id, keptCalls(log.State()))
	}
	if err != nil {
		release()
		return nil, err
	}
	return &OwnedLog{Log: log, release: release}, nil
}

// Release releases the session, and then reads the log once more, since whoever appended a command
// in the meantime is counting on this owner. It reports whether such a command has left work to do.
func (o *OwnedLog) Release(ctx context.Context) (again bool, err error) {
	o.release()
	ctx = context.WithoutCancel(ctx)
	if err = o.Refresh(ctx); err == nil {
		_, again, err = o.Standing(ctx)
	}
	return again, err
}

// Abandon ends, as interrupted, a turn that the last owner left open.
func (o *OwnedLog) Abandon(ctx context.Context) error {
	t := o.State().Turn
	if !t.Open {
		return nil
	}
	end := state.End{Outcome: session.Interrupted, Reason: session.ReasonCrashed, Crashed: !t.Parked}
	if t.Cancelled {
		end.Reason = session.ReasonCancelled
	}
	return o.recover(ctx, endingWith(end))
}

// Fail ends the open turn, or else the next that is queued, as one that cannot be run.
func (o *OwnedLog) Fail(ctx context.Context, why string) error {
	t := o.State().Turn
	if !t.Open {
		if err := o.Do(ctx, state.Begin{}); err != nil {
			return err
		}
	}
	return o.recover(ctx, endingWith(state.End{Outcome: session.Failed, Reason: session.ReasonError, Error: why, Crashed: t.Open && !t.Parked}))
}

// Want parks a turn that has crashed, and that cannot go on without the secrets of these names.
func (o *OwnedLog) Want(ctx context.Context, secrets []string) error {
	if t := o.State().Turn; !t.Open || t.Parked {
		return nil
	}
	return o.recover(ctx, suspending(secrets))
}

// Begin starts a turn, with the oldest queued input if there is any.
func (o *OwnedLog) Begin(ctx context.Context, parts Parts, begin state.Begin) error {
	o.Hold(parts.Secrets)
	o.Follow(parts.Variables, begin.Prompt)
	if err := o.Do(ctx, session.BackgroundEnded{}); err != nil {
		return err
	}
	return o.open(ctx, parts, begin)
}

// open brings what the model knows up to date, and starts a turn.
func (o *OwnedLog) open(ctx context.Context, parts Parts, begin state.Begin) error {
	if err := o.Do(ctx, parts.Instructions()); err != nil {
		return err
	}
	if err := o.brief(ctx, parts); err != nil {
		return err
	}
	for _, note := range o.serverNotes(parts.Source) { // The notes that are known before any server has started precede the prompt.
		if err := o.Do(ctx, note); err != nil {
			return err
		}
	}
	if dir := o.State().Settings.Dir; o.parent == nil {
		begin.Commit, begin.Folder = workspace.Commit(dir), workspace.Identity(dir)
	}
	return o.Do(ctx, begin)
}

// Resume takes up whatever there is to do: a parked or crashed turn, or else
// queued input. A turn that must not go on is ended instead.
func (o *OwnedLog) Resume(ctx context.Context, parts Parts) error {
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

// recover records a command that turns the last owner's drafts into events. If the command ends the turn, the subagents end first.
func (o *OwnedLog) recover(ctx context.Context, command withPartial) error {
	saved, err := o.store.Drafts(ctx, o.id)
	if err != nil {
		return err
	}
	partial, keys := partialOf(saved)
	s := o.State()
	bodies, _ := s.Decide(command(partial), time.Now()) // If the command is refused, recording it fails in the same way.
	if slices.ContainsFunc(bodies, func(b session.Body) bool { _, ends := b.(session.TurnFinished); return ends }) {
		if err := o.cancelSubagents(ctx, s.Turn.Calls...); err != nil {
			return err
		}
	}
	return o.do(ctx, command(partial), keys)
}

// Rest is where an owner left a session.
type Rest struct {
	// TurnFinished is the ending of the first turn that did not complete, or else of the last turn. It is zero if no turn ended.
	session.TurnFinished

	// Approvals is what the last turn waited for when it parked, if it did.
	Approvals []session.ApprovalRequested
}

// Run drives the turn that [OwnedLog.Begin] or [OwnedLog.Resume] took up, and then the queued turns, until none is left or one parks.
// It updates rest as it goes. When ctx ends, the running turn is interrupted and the queue waits for the next owner.
// An error means that the log could not be written, so that the turn is left as after a crash.
func (o *OwnedLog) Run(ctx context.Context, parts Parts, rest *Rest) (err error) {
	rest.Approvals = nil
	for {
		if o.State().Turn.Open {
			rest.Approvals, err = o.runTurn(ctx, parts)
			if err != nil || rest.Approvals != nil {
				return err
			}
		}
		s := o.State()
		if rest.Outcome == "" || rest.Outcome == session.Completed {
			rest.TurnFinished = s.Turn.Result
		}
		isStopping := ctx.Err() != nil || parts.draining()
		if len(s.Queue) == 0 || isStopping || parts.Stale != nil && parts.Stale() {
			return nil
		}
		switch err := o.open(context.WithoutCancel(ctx), parts, state.Begin{}); {
		case errors.Is(err, session.ErrNoTurn): // The queue was dropped just now.
			return nil
		case err != nil:
			return err
		}
	}
}

// Join calls f while nothing can be recorded or shown, with the log's end and all that has been streamed since.
// It reports false, and does not call f, if no turn is running.
func (o *OwnedLog) Join(f func(seq int64, sofar []session.Delta)) bool {
	d := o.live.Load()
	if d == nil {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	f(o.State().Seq, d.sofar())
	return true
}
