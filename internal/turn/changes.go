package turn

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/session"
)

// top gives the person's turn. Its subagents' changes to files are recorded as its own.
func (t *turn) top() *turn {
	for t.parent != nil {
		t = t.parent
	}
	return t
}

// Recording gives the log as a [workspace.Recorder] writes to it.
func (l *Log) Recording(ctx context.Context) workspace.Log { return recording{l, ctx} }

type recording struct {
	*Log
	ctx context.Context
}

func (r recording) Record(cmd state.Command) error { return r.Do(r.ctx, cmd) }

// work says how a call may change files, with the hooks that follow it.
func (t *turn) work(j job) workspace.Work {
	return t.ownWork(j, t.hookWork(session.AfterCall, j.Tool))
}

// ownWork adds to some work what a call itself does.
func (t *turn) ownWork(j job, w workspace.Work) workspace.Work {
	a := j.action
	switch w.Call = j.ID; {
	case j.parts != nil: // Each is recorded by itself.
	case a.Foreign || a.Command != "" || a.Contained:
		w.Commands = true
	case a.Change != nil && t.Policy.Scratch(j.path): // It is no part of the person's files.
	case a.Change != nil:
		w.File = j.path
	default:
		w.Outside, w.Beside = true, true
	}
	return w
}

func (t *turn) hookWork(on session.HookPoint, tool string) (w workspace.Work) {
	for _, h := range t.Hooks {
		if h.Matches(on, tool) {
			w.Beside, w.Commands, w.Outside = true, w.Commands || h.IsCommand, w.Outside || !h.IsCommand
		}
	}
	return w
}

// uncovered says why a call could not be undone, if it could not.
func (t *turn) uncovered(j job) string {
	if j.action.Change != nil && len(j.others) == 0 && t.Policy.Scratch(j.path) {
		return ""
	}
	if t.top().Changes == nil {
		return errNoCheckpoints.Error()
	}
	return t.top().Changes.Uncovered(t.writing, t.work(j))
}

var errNoCheckpoints = errors.New("checkpoints are off")

// changing comes before some work that may change files. If it succeeds, done must follow the work.
func (t *turn) changing(ctx context.Context, w workspace.Work) (done func() error, err error) {
	top := t.top()
	if top.Changes == nil {
		if !top.toldOfNoUndo.Swap(true) {
			err = top.Record(session.CheckpointSkipped{Reason: errNoCheckpoints.Error()})
		}
		return func() error { return nil }, err
	}
	log := top.log.Recording(t.writing)
	return func() error { return top.Changes.After(t.writing, log, w) }, top.Changes.Before(ctx, log, w)
}

// Hosting implements [engine.Gate].
func (t *turn) Hosting() (done func() error, _ error) {
	return t.changing(t.writing, workspace.Work{Commands: true})
}

// finishChanges records what commands that were left running have changed, before the turn ends.
func (t *turn) finishChanges() error {
	if t.Changes == nil || t.parent != nil {
		return nil
	}
	return t.Changes.Finish(t.writing, t.log.Recording(t.writing))
}

// permit lets a call write what it was approved for, until end is called: paths that
// an ask rule covers and, if it was allowed to go without undo, what cannot be saved.
func (t *turn) permit(j job) (end func()) {
	if j.tool.ReadOnly {
		return func() {}
	}
	endClearance := t.Policy.Enforcer.Clear(j.ID, j.verdict.Cleared, j.request.Grants)
	changes := t.top().Changes
	if changes == nil || !j.action.Access.NoUndo {
		return endClearance
	}
	endPermit := changes.Journal.Permit()
	return func() {
		endPermit()
		endClearance()
	}
}

// account adds to a call's result the writes that were refused.
func (t *turn) account(j job, f session.CallFinished) session.CallFinished {
	changes := t.top().Changes
	if changes == nil || j.tool.ReadOnly {
		return f
	}
	if refused := changes.Journal.Refused(); len(refused) > 0 {
		f.Output = joinLines(f.Output, t.log.redactor.Load().Text(fmt.Sprintf(refusedNote, strings.Join(refused, ", "))))
	}
	return f
}

const refusedNote = "[These writes failed, because the old bytes could not be saved for an undo: %s. " +
	"If they must be made, use bash in a new call with no_undo: true, which the user is asked about.]"
