package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// Options says what to take back.
type Options struct {
	To           string // To is a turn's number or a checkpoint's label. The default is before the last turn that changed files and is not undone.
	Files        bool   // This is the default, if Conversation is not set.
	Conversation bool
	Uncertain    bool // Uncertain also reverts the changes that may not be the agent's.
	DryRun       bool
	Yes          bool // The person confirms that what a scan inferred is the agent's.
}

// ErrNothing refuses an undo or a redo that has no work.
var ErrNothing = errors.New("there is nothing")

// ErrParked refuses an undo or a redo while a turn waits for an answer.
var ErrParked = fmt.Errorf("no undo or redo: %w", session.ErrParked)

// Undo takes back what the agent changed. It finishes an undo that was cut short, and reverses such a redo.
func (h *Held) Undo(ctx context.Context, u Options) (Undone, error) {
	h.dry = u.DryRun
	if h.State.Workspace.Undoing != nil {
		return h.recover(ctx, h.State.Workspace.Undoing.Redo != 0)
	}
	if err := h.endOpenTurn(ctx); err != nil {
		return Undone{}, err
	}
	return h.undo(ctx, u)
}

// Redo takes back the last undo. It finishes a redo that was cut short, and reverses such an undo.
func (h *Held) Redo(ctx context.Context, dryRun bool) (Undone, error) {
	h.dry = dryRun
	if h.State.Workspace.Undoing != nil {
		return h.recover(ctx, h.State.Workspace.Undoing.Redo == 0)
	}
	if err := h.endOpenTurn(ctx); err != nil {
		return Undone{}, err
	}
	return h.redo(ctx)
}

// endOpenTurn ends a turn that has crashed, as a new prompt would.
func (h *Held) endOpenTurn(ctx context.Context) error {
	switch t := h.State.Turn; {
	case !t.Open:
		return nil
	case t.Parked && !t.Cancelled:
		return ErrParked
	case h.dry:
		return h.do(ctx, state.End{Outcome: session.Interrupted, Crashed: !t.Parked})
	}
	if err := h.owner.Abandon(ctx); err != nil {
		return err
	}
	return h.catchUp(ctx)
}

func (h *Held) undo(ctx context.Context, u Options) (r Undone, err error) {
	start := session.UndoStarted{Files: u.Files || !u.Conversation, Conversation: u.Conversation, Uncertain: u.Uncertain}
	var found bool
	if u.To != "" {
		start.After, err = h.Place(u.To)
	} else if start.After, found = h.Next(start); !found {
		err = fmt.Errorf("%w to undo in session %s", ErrNothing, h.id)
	}
	if err != nil {
		return r, err
	}
	r = h.report(start)
	if !start.Files {
		return h.carryOut(ctx, start, checkpoint.Plan{}, r)
	}

	all, err := h.Objects.Resolve(ctx, h.Dir(), h.Since(start.After), h.Standing(start.After))
	if err != nil {
		return r, err
	}
	changes, doubtful := splitUncertain(all, u.Uncertain)
	plan, err := h.Objects.Revert(ctx, h.Dir(), checkpoint.Changes(changes))
	if err != nil {
		return r, err
	}
	r.addPlan(plan)
	r.addGaps(changes)
	r.addUnseen(h.History, start.After)
	if err := r.addUncertain(ctx, h.Objects, doubtful); err != nil {
		return r, err
	}
	r.markInferred(plan, changes)
	if !u.Yes && r.Unconfirmed {
		return r, nil
	}
	r.Unconfirmed = false
	return h.carryOut(ctx, start, plan, r)
}

// splitUncertain sets aside the changes that may not be the agent's, unless those are wanted too.
func splitUncertain(all []checkpoint.Found, uncertain bool) (wanted, doubtful []checkpoint.Found) {
	for _, f := range all {
		if f.By == session.Uncertain && !uncertain && f.Gap == "" {
			doubtful = append(doubtful, f)
		} else {
			wanted = append(wanted, f)
		}
	}
	return wanted, doubtful
}

func (h *Held) redo(ctx context.Context) (r Undone, err error) {
	last, latest := h.Last()
	if last.Seq == 0 {
		return r, fmt.Errorf("%w to redo in session %s", ErrNothing, h.id)
	}
	start := session.UndoStarted{Redo: last.Seq, After: last.After, Files: last.Files, Conversation: last.Conversation && latest}
	r = h.report(start)
	if last.Conversation && !latest {
		r.Warnings = append(r.Warnings, "the conversation has gone on since, and stays as it is")
	}
	var plan checkpoint.Plan
	if start.Files {
		made, err := h.madeBy(ctx, last.Step)
		if err != nil {
			return r, err
		}
		changes := slices.DeleteFunc(checkpoint.Changes(made), checkpoint.Among(last.Unreached))
		if undone := checkpoint.Among(last.Unredone); last.Unredone != nil {
			changes = slices.DeleteFunc(changes, func(c checkpoint.Change) bool { return !undone(c) })
		}
		if plan, err = h.Objects.Revert(ctx, h.Dir(), changes); err != nil {
			return r, err
		}
		r.addPlan(plan)
		r.addGaps(made)
	}
	return h.carryOut(ctx, start, plan, r)
}

// madeBy gives what an undo or a redo did, or set out to do.
func (h *Held) madeBy(ctx context.Context, step checkpoint.Step) ([]checkpoint.Found, error) {
	if i := slices.IndexFunc(h.Steps, func(s checkpoint.Step) bool { return s.Seq == step.Seq }); i >= 0 {
		step = h.Steps[i]
	}
	return h.Objects.Resolve(ctx, h.Dir(), []checkpoint.Step{step}, func(checkpoint.Found) bool { return true })
}

// carryOut checks all that can be checked, records the start, and only then changes files.
func (h *Held) carryOut(ctx context.Context, start session.UndoStarted, plan checkpoint.Plan, r Undone) (Undone, error) {
	finish, err := h.ending(ctx, start)
	if err != nil || h.dry {
		return r, err
	}
	start.Conflicts, start.Lost, start.Doubtful = r.paths(Conflict), r.paths(Lost), r.paths(Uncertain) != nil
	start.Lost = start.Lost[:min(len(start.Lost), maxLost)]
	if len(plan.Changes) == 0 && h.repeats(start) {
		return r, nil
	}
	if len(plan.Changes) > 0 {
		list, err := h.Objects.KeepPlan(ctx, plan, h.Rules)
		if err != nil {
			return r, err
		}
		start.Changes = list.String()
	}
	if err := h.do(ctx, start); err != nil {
		return r, err
	}
	return h.finish(ctx, plan, finish, r)
}

// maxLost bounds the lost paths that the log names.
const maxLost = 1000

// repeats reports whether an undo is a second try of the last. If it gets no further, it must not stand between the first and its redo.
func (h *Held) repeats(u session.UndoStarted) bool {
	last, latest := h.Last()
	onlyFiles := u.Redo == 0 && !u.Conversation && last.Files
	return latest && onlyFiles && last.After == u.After && last.Uncertain == u.Uncertain && slices.Equal(last.Conflicts, u.Conflicts)
}

// ending gives the command that will end an undo.
func (h *Held) ending(ctx context.Context, start session.UndoStarted) (f state.FinishUndo, err error) {
	if !start.Conversation {
		return f, nil
	}
	then, err := checkpoint.Replay(store.Events(ctx, h.store, h.id, 0), cmp.Or(start.Redo, start.After))
	if err != nil {
		return f, err
	}
	f.Conversation = &then.State
	if len(then.State.Turn.Calls) > 0 {
		return f, fmt.Errorf("%w place: a conversation cannot go back to the middle of a step", session.ErrInvalid)
	}
	return f, nil
}

// finish changes the files, and ends the undo that has started.
func (h *Held) finish(ctx context.Context, plan checkpoint.Plan, f state.FinishUndo, r Undone) (Undone, error) {
	ctx = context.WithoutCancel(ctx)
	if len(plan.Changes) > 0 {
		keep, err := h.keptNames(ctx, f.Reversed)
		var overtaken []string
		if err == nil {
			overtaken, err = h.Objects.CarryOut(ctx, h.Dir(), plan.Changes, keep)
		}
		if err != nil {
			return r, fmt.Errorf("%w: %w", session.ErrHalfUndone, err)
		}
		f.Conflicts = r.overtaken(overtaken)
	}
	if !f.Reversed {
		f.Note = r.note()
	}
	return r, h.do(ctx, f)
}

// keptNames says under which names the files that the undo removes are kept for its redo.
func (h *Held) keptNames(ctx context.Context, reversed bool) (map[string]string, error) {
	step, err := checkpoint.StepOf(0, *h.State.Workspace.Undoing)
	if err != nil || reversed || step.List == (checkpoint.Hash{}) {
		return nil, err
	}
	list, err := h.Objects.List(ctx, step.List)
	return list.KeptNames(), err
}

// recover takes an undo or a redo that was cut short to its end, or back to its start.
func (h *Held) recover(ctx context.Context, reverse bool) (r Undone, err error) {
	start := *h.State.Workspace.Undoing
	r = h.report(start)
	if reverse {
		start.Conversation, r.Conversation = false, false
		r.Redo = !r.Redo
	}
	r.Recovered = true
	plan, err := h.resume(ctx, start, reverse, &r)
	if err != nil {
		return r, err
	}
	if !reverse {
		r.addQuoted(start.Conflicts, Conflict, checkpoint.ChangedSince)
		r.addQuoted(start.Lost, Lost, "it was not saved")
	}
	if !reverse && start.Doubtful {
		if err := h.addDoubtful(ctx, start.After, &r); err != nil {
			return r, err
		}
	}
	finish, err := h.ending(ctx, start)
	if err != nil || h.dry {
		return r, err
	}
	finish.Reversed = reverse
	return h.finish(ctx, plan, finish, r)
}

func (h *Held) resume(ctx context.Context, start session.UndoStarted, reverse bool, r *Undone) (plan checkpoint.Plan, _ error) {
	step, err := checkpoint.StepOf(0, start)
	if err != nil || !start.Files {
		return plan, err
	}
	made, err := h.madeBy(ctx, step)
	if err != nil {
		return plan, err
	}
	changes := checkpoint.Changes(made)
	if !reverse { // To finish a change is to take its opposite back.
		changes = checkpoint.Opposites(changes)
	}
	if !h.dry {
		checkpoint.Tidy(h.Dir(), changes)
	}
	plan, err = h.Objects.Resume(ctx, h.Dir(), changes)
	r.addPlan(plan)
	r.addGaps(made)
	return plan, err
}

func (h *Held) addDoubtful(ctx context.Context, after int64, r *Undone) error {
	standing := h.Standing(after)
	doubtful, err := h.Objects.Resolve(ctx, h.Dir(), h.Since(after), func(f checkpoint.Found) bool { return f.By == session.Uncertain && standing(f) })
	if err != nil {
		return err
	}
	return r.addUncertain(ctx, h.Objects, doubtful)
}
