package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// Options says what to take back.
type Options struct {
	To           string // a turn's number or a checkpoint's label; by default, before the last turn that is not undone
	Files        bool   // the default, if Conversation is not set
	Conversation bool
	Uncertain    bool // revert too the changes that may not be the agent's
	DryRun       bool
}

// ErrNothing refuses an undo or a redo that has no work.
var ErrNothing = errors.New("there is nothing")

// ErrParked refuses one while a turn waits for an answer.
var ErrParked = fmt.Errorf("no undo or redo: %w", session.ErrParked)

// Undo takes back what the agent changed. It finishes an undo that was cut short, and reverses such a redo.
func (h *Held) Undo(ctx context.Context, u Options) (Undone, error) {
	if h.dry = u.DryRun; h.State.Workspace.Undoing != nil {
		return h.recover(ctx, h.State.Workspace.Undoing.Redo != 0)
	} else if err := h.rest(ctx); err != nil {
		return Undone{}, err
	}
	return h.undo(ctx, u)
}

// Redo takes back the last undo. It finishes a redo that was cut short, and reverses such an undo.
func (h *Held) Redo(ctx context.Context, dryRun bool) (Undone, error) {
	if h.dry = dryRun; h.State.Workspace.Undoing != nil {
		return h.recover(ctx, h.State.Workspace.Undoing.Redo == 0)
	} else if err := h.rest(ctx); err != nil {
		return Undone{}, err
	}
	return h.redo(ctx)
}

// rest ends a turn that has crashed, as a new prompt would.
func (h *Held) rest(ctx context.Context) error {
	switch t := h.State.Turn; {
	case !t.Open:
		return nil
	case t.Parked && !t.Cancelled:
		return ErrParked
	case h.dry:
		return h.do(ctx, session.End{Outcome: session.Interrupted, Crashed: !t.Parked})
	}
	return cmp.Or(h.owner.Abandon(ctx), h.catchUp(ctx))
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
	} else if r = h.report(start); !start.Files {
		return r, h.carryOut(ctx, start, checkpoint.Plan{}, r)
	}

	authors := []session.Author{session.ByAgent}
	if u.Uncertain {
		authors = append(authors, session.Uncertain)
	}
	objects := checkpoint.NewObjects(h.store, h.id)
	changes, err := h.Changes(ctx, objects, start.After, authors...)
	if err != nil {
		return r, err
	}
	tree, err := h.Take(ctx, "", changes)
	if err == nil { // that checkpoint may hold what a crashed call did
		changes, err = h.Changes(ctx, h.Objects, start.After, authors...)
	}
	if err != nil {
		return r, err
	}
	changes, closed := h.Writable(changes)
	plan, err := h.Revert(ctx, tree, changes)
	if err != nil {
		return r, err
	}
	r.addPlan(plan)
	for _, path := range closed {
		r.add(path, Conflict, "its folder may not be written to")
	}
	if err := h.addLeftAlone(ctx, &r, start); err != nil {
		return r, err
	}
	return r, h.carryOut(ctx, start, plan, r)
}

func (h *Held) redo(ctx context.Context) (r Undone, err error) {
	last, latest := h.Last()
	if last.Seq == 0 {
		return r, fmt.Errorf("%w to redo in session %s", ErrNothing, h.id)
	}
	start := session.UndoStarted{Redo: last.Seq, After: last.After, Files: last.Files, Conversation: last.Conversation && latest}
	if r = h.report(start); last.Conversation && !latest {
		r.Warnings = append(r.Warnings, "the conversation has gone on since, and stays as it is")
	}
	var plan checkpoint.Plan
	if start.Files {
		changes, err := h.between(ctx, last.From, last.To)
		if err != nil {
			return r, err
		}
		if last.Unredone != nil {
			changes = slices.DeleteFunc(changes, func(c checkpoint.Change) bool { return !slices.Contains(last.Unredone, checkpoint.Quote(c.Path)) })
		}
		tree, err := h.Take(ctx, "", changes)
		if err == nil {
			plan, err = h.Revert(ctx, tree, changes)
		}
		if err != nil {
			return r, err
		}
		r.addPlan(plan)
	}
	return r, h.carryOut(ctx, start, plan, r)
}

// between lists the changes from one tree in the log to another.
func (h *Held) between(ctx context.Context, from, to string) ([]checkpoint.Change, error) {
	a, errA := checkpoint.ParseHash(from)
	b, errB := checkpoint.ParseHash(to)
	if err := cmp.Or(errA, errB); err != nil {
		return nil, err
	}
	return checkpoint.NewObjects(h.store, h.id).Diff(ctx, a, b)
}

// carryOut checks all that can be checked, records the start, and only then changes files.
func (h *Held) carryOut(ctx context.Context, start session.UndoStarted, plan checkpoint.Plan, r Undone) error {
	finish, err := h.ending(ctx, start, plan, r)
	if err != nil || h.dry {
		return err
	}
	if start.Files {
		start.From, start.To = plan.From.String(), plan.To.String()
		start.Conflicts, start.Lost, start.Doubtful = r.paths(Conflict), r.paths(Lost), r.paths(Uncertain) != nil
	}
	// A second try that gets no further must not stand between the first and its redo.
	if last, latest := h.Last(); latest && start.Redo == 0 && !start.Conversation && len(plan.Changes) == 0 &&
		last.Files && last.After == start.After && last.Uncertain == start.Uncertain && slices.Equal(last.Conflicts, start.Conflicts) {
		return nil
	}
	if err := h.do(ctx, start); err != nil {
		return err
	}
	return h.finish(ctx, plan, finish)
}

// ending gives the command that will end an undo, once all that it needs is known to be whole and stored.
func (h *Held) ending(ctx context.Context, start session.UndoStarted, plan checkpoint.Plan, r Undone) (f session.FinishUndo, err error) {
	f.Note = r.note()
	if start.Conversation {
		then, err := checkpoint.Replay(store.Events(ctx, h.store, h.id, 0), cmp.Or(start.Redo, start.After))
		if err != nil {
			return f, err
		} else if f.Conversation = &then.State; len(then.State.Turn.Calls) > 0 {
			return f, fmt.Errorf("%w place: a conversation cannot go back to the middle of a step", session.ErrInvalid)
		}
	}
	if start.Files {
		f.Tree, err = plan.To.String(), h.Verify(ctx, plan.Changes)
	}
	if start.Files && err == nil && !h.dry {
		err = h.Keep(ctx, plan.To)
	}
	return f, err
}

func (h *Held) finish(ctx context.Context, plan checkpoint.Plan, f session.FinishUndo) error {
	ctx = context.WithoutCancel(ctx)
	if len(plan.Changes) > 0 {
		if err := h.Apply(ctx, h.Files.Dir(), plan.Changes); err != nil {
			return fmt.Errorf("%w: %w", session.ErrHalfUndone, err)
		}
	}
	return h.do(ctx, f)
}

// recover takes an undo or a redo that was cut short to its end, or back to its start.
func (h *Held) recover(ctx context.Context, reverse bool) (r Undone, err error) {
	start := *h.State.Workspace.Undoing
	from, to := start.From, start.To
	if r = h.report(start); reverse {
		from, to, start.Conversation, r.Conversation, r.Redo = to, from, false, false, !r.Redo
	}
	r.Recovered = true
	var plan checkpoint.Plan
	if start.Files {
		changes, err := h.between(ctx, to, from)
		if err != nil {
			return r, err
		}
		if !h.dry {
			checkpoint.Tidy(h.State.Settings.Dir, changes)
		}
		tree, err := h.look(ctx, changes)
		if err == nil {
			plan, err = h.Resume(ctx, tree, changes)
		}
		if err != nil {
			return r, err
		}
		r.addPlan(plan)
	}
	if !reverse {
		r.addQuoted(start.Conflicts, Conflict, reasonConflict)
		r.addQuoted(start.Lost, Lost, "it was not saved")
	}
	if !reverse && start.Doubtful {
		if err := r.addUncertain(ctx, h.History, h.Objects, start.After); err != nil {
			return r, err
		}
	}
	finish, err := h.ending(ctx, start, plan, r)
	if err != nil || h.dry {
		return r, err
	}
	if finish.Reversed = reverse; reverse {
		finish.Note = ""
	}
	return r, h.finish(ctx, plan, finish)
}
