package owner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/resolve"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace/journal"
	"github.com/belay/belay/session"
)

// Claim is a session that this process owns, with a turn taken up.
type Claim struct {
	ID   string
	From int64 // The events of taking the turn up come after this seq.

	owner     *Owner
	log       *turn.OwnedLog
	parts     turn.Parts
	private   Private
	counted   bool // The roster counts it among the running turns.
	retention time.Duration

	// These say how the session stood when it was claimed.
	foundSeq  int64
	foundOpen bool
}

// Seq gives the place that the session's log has reached.
func (cl *Claim) Seq() int64 { return cl.log.State().Seq }

// Rest says where a session that had nothing to do stands.
func (cl *Claim) Rest(ctx context.Context) (_ turn.Rest, parked bool, _ error) {
	pending, _, err := cl.log.Standing(ctx)
	last := cl.log.State().Turn
	return turn.Rest{TurnFinished: last.Result, Approvals: pending}, last.Parked, err
}

// prepare finds the session's secrets, unless the run brings its own, and records the deadlines that have passed.
func (cl *Claim) prepare(ctx context.Context, private *Private) (err error) {
	if private != nil {
		cl.private = *private
	} else if cl.private.Secrets, err = cl.owner.Registry.Vault.Secrets(ctx, cl.ID); err != nil {
		return err
	}
	if cl.private.Responder == nil {
		cl.private.Responder = cl.owner.Responder
	}
	return cl.log.Do(ctx, state.Expire{})
}

// begin starts a prompt's turn in the folder that it names, or else in the session's.
func (cl *Claim) begin(ctx context.Context, p Prompt) error {
	if err := cl.mayBegin(ctx, p); err != nil {
		return err
	}
	stays := p.Settings.Dir == cl.log.State().Settings.Dir
	if err := cl.bring(ctx, p.Settings.Dir); err != nil {
		return err
	}
	if stays { // The folder may have another path on this machine.
		p.Settings.Dir = cl.log.State().Settings.Dir
	}
	return cl.owner.Registry.Folders.Make(p.Settings.Dir, func() error { return cl.start(ctx, p) })
}

func (cl *Claim) mayBegin(ctx context.Context, p Prompt) error {
	current := cl.log.State()
	crashedOnServer := current.Turn.Open && !current.Turn.Parked && current.Settings.Served != ""
	switch {
	case current.Repeats(p.Origin.Key):
		return state.ErrRepeated
	case crashedOnServer && p.Settings.Served == store.ServedAPI:
		return session.ErrBusy // The server is about to carry the turn on.
	case current.Turn.Parked && !current.Turn.Cancelled:
		pending, _, err := cl.log.Standing(ctx)
		return cmp.Or[error](err, &ParkedError{Session: cl.ID, Approvals: pending})
	case current.Seq > 0:
		return checkOwnable(cl.ID, current)
	}
	return nil
}

// start makes the turn's parts, and only then records anything.
func (cl *Claim) start(ctx context.Context, p Prompt) error {
	if err := cl.count(); err != nil {
		return err
	}
	current := cl.log.State()
	cfg, next, err := cl.owner.Settings.Choose(current, p.Settings)
	if err != nil {
		return err
	}
	if err := cl.private.Lacks(next.Settings); err != nil {
		return err
	}
	if err := cl.assemble(cfg, next.Settings); err != nil {
		return err
	}
	if err := cl.log.Abandon(ctx); err != nil {
		return err
	}
	if current.Turn.Open {
		cl.owner.Registry.Warn(fmt.Sprintf("turn %d was left unfinished, and has been ended as interrupted", current.Turn.Number))
	}
	cl.From, cl.retention = cl.Seq(), cfg.Retention
	if current.Seq > 0 && next.Dir != current.Settings.Dir { // What a crash left was about another folder.
		if err := journal.Abandon(cl.owner.Registry.Folders.Archive.Folder(cl.ID).Journals()); err != nil {
			return err
		}
	}
	if err := cl.log.Do(ctx, next); err != nil {
		return err
	}
	if err := cl.bring(ctx, next.Dir); err != nil {
		return err
	}
	return cl.log.Begin(ctx, cl.parts, state.Begin{Prompt: p.Text, Images: p.Images, Asked: resolve.ForTurn(p.Settings), Origin: cl.owner.Origin(p)})
}

// resume takes up what the session has to do. If its settings have changed, it logs them first.
func (cl *Claim) resume(ctx context.Context, ask bool) error {
	current := cl.log.State()
	_, runnable, err := cl.log.Standing(ctx)
	if err != nil {
		return err
	}
	if err := checkOwnable(cl.ID, current); err != nil {
		return err
	}
	asksAgain := ask && current.Turn.Parked && cl.private.Responder != nil
	if !runnable && !asksAgain {
		return ErrIdle
	}
	if err := cl.needSecrets(ctx); err != nil {
		return err
	}
	if err := cl.count(); err != nil {
		return err
	}
	if err := cl.bring(ctx, ""); err != nil {
		return err
	}
	cfg, next, err := cl.owner.Settings.Restore(cl.log.State())
	if err != nil {
		return err
	}
	if err := cl.assemble(cfg, next.Settings); err != nil {
		return err
	}
	if err := cl.log.Do(ctx, next); err != nil {
		return err
	}
	return cl.log.Resume(ctx, cl.parts)
}

// needSecrets parks or ends a turn whose secrets this process lacks, and then returns an error.
func (cl *Claim) needSecrets(ctx context.Context) error {
	s := cl.log.State()
	missing := cl.private.Missing(s.Settings)
	cancelled := s.Turn.Open && s.Turn.Cancelled
	if cl.owner.Registry.Vault.Node != nil && !cancelled { // What only another node had will never come.
		_, err := cl.log.Exact(ctx)
		if len(missing) > 0 && s.Settings.Served == store.ServedAPI {
			err = fmt.Errorf("the turn needs the secrets %q: %w", missing, store.ErrNotKept)
		}
		if errors.Is(err, store.ErrNotKept) {
			return cmp.Or(cl.failAll(ctx, err.Error()), ErrIdle)
		} else if err != nil {
			return err
		}
	}
	switch {
	case len(missing) == 0:
		return nil
	case s.Turn.Cancelled:
		return cmp.Or(cl.log.Abandon(ctx), ErrIdle)
	}
	return cmp.Or(cl.log.Want(ctx, missing), noSecrets(missing))
}

func (cl *Claim) failAll(ctx context.Context, why string) (err error) {
	for s := cl.log.State(); err == nil && (s.Turn.Open || len(s.Queue) > 0); s = cl.log.State() {
		err = cl.log.Fail(ctx, why)
	}
	return err
}

func (cl *Claim) count() error {
	cl.counted = true
	return cl.owner.Roster.addTurn()
}

func (cl *Claim) bring(ctx context.Context, wanted string) error {
	return cl.owner.Placement.Bring(ctx, cl.ID, cl.log.Recording(ctx), wanted, false)
}

func (cl *Claim) assemble(cfg *config.Config, s session.Settings) (err error) {
	cl.parts, err = cl.owner.Make(Order{cl.ID, cfg, s, cl.private})
	return err
}

// giveUp releases a session in which no turn is running. Nobody takes such an owner for one that will carry the session on.
func (cl *Claim) giveUp(ctx context.Context) {
	if cl.counted {
		cl.owner.Roster.turns.Add(-1)
	}
	if endedTurn := cl.foundOpen && !cl.log.State().Turn.Open; endedTurn {
		cl.trace(ctx)
	}
	_, _ = cl.log.Release(ctx)
}

// Drive runs turns until the session rests, and releases it. A turn is interrupted if ctx ends or the runtime closes.
func (cl *Claim) Drive(ctx context.Context) (rest turn.Rest, _ error) {
	o := cl.owner
	defer o.Roster.leave()
	ctx, stop := context.WithCancelCause(store.Hurry(ctx, false))
	defer stop(nil)
	defer context.AfterFunc(o.Roster.work, func() { stop(context.Cause(o.Roster.work)) })()
	defer o.Registry.Prune(ctx, cl.retention, cl.ID)
	for {
		err := cl.run(ctx, stop, &rest)
		again, releaseErr := cl.log.Release(ctx)
		if err = cmp.Or(err, releaseErr); err != nil || !again || ctx.Err() != nil {
			return rest, err
		}
		private, _ := cl.renewed(ctx)
		if cl, err = o.Resume(context.WithoutCancel(ctx), cl.ID, &private, false); err != nil {
			return rest, UnlessDeclined(err)
		}
		o.Roster.leave() // The first claim's place on the roster covers this one.
	}
}

// stale reports whether the next queued turn has other secrets or settings than the parts were made for.
func (cl *Claim) stale(ctx context.Context) bool {
	s := cl.log.State()
	_, renewed := cl.renewed(ctx)
	_, next, err := cl.owner.Settings.Restore(s) // An error comes again when the session is next claimed.
	return renewed || err != nil || !s.HasSettings(next.Settings)
}

// run runs the turns that one set of parts is good for, and closes the parts.
func (cl *Claim) run(ctx context.Context, stop context.CancelCauseFunc, rest *turn.Rest) error {
	o := cl.owner
	cl.parts.Drain = o.Roster.Draining
	cl.parts.Stale = func() bool { return cl.stale(ctx) }
	defer o.Roster.turns.Add(-1)
	o.Roster.driven.Store(cl.ID, driven{cl.log, stop})
	defer o.Roster.driven.Delete(cl.ID)
	defer context.AfterFunc(o.Link.Life(), func() { stop(store.ErrFenced) })()

	err := cl.log.Run(ctx, cl.parts, rest)
	if goesOn := len(rest.Approvals) > 0 || o.Roster.Draining.Err() != nil; goesOn {
		cl.parts.Shelve()
	} else if o.Linger && err == nil && len(cl.log.State().Queue) == 0 {
		<-ctx.Done()
	}
	// Processes end before the session is free, so those of two owners never overlap.
	err = errors.Join(err, cl.parts.Close())
	if !errors.Is(err, store.ErrFenced) {
		cl.trace(ctx)
	}
	return err
}
