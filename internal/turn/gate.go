package turn

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/session"
)

// maxParallel bounds the read-only calls that run at once.
const maxParallel = 8

// Call implements [engine.Turn], and is the gate: every call is checked, judged,
// approved if need be, checkpointed, recorded as started, run and recorded as finished here.
func (t *turn) Call(ctx context.Context) error {
	for ctx.Err() == nil {
		current := t.State()
		if len(current.Turn.Calls) == 0 {
			return nil
		}
		var err error
		if t.offered == nil { // the turn has just been taken up
			if _, err = t.Offer(ctx); err != nil {
				return err
			}
		}
		if jobs := t.ready(current); len(jobs) > 0 {
			err = t.settle(ctx, jobs)
		} else {
			err = t.await(ctx, current)
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// ready returns the calls that can be settled now: the next run of read-only
// calls, or the next call that writes. Each is judged only once the calls that
// write before it have run, since they may change what a path leads to.
func (t *turn) ready(current state.State) (jobs []job) {
	held := false // by a subagent, whose work the calls that write may count on
	for _, call := range current.Turn.Calls {
		if _, waiting := t.waiting.Load(call.ID); waiting || call.Finished != nil {
			held = held || call.Finished == nil
			continue
		}
		switch j := t.judge(current, call, nil); {
		case j.action.Task == nil && slices.ContainsFunc(jobs, func(j job) bool { return j.action.Task != nil && !j.action.Task.ReadOnly }):
			return jobs // it may be meant to see what they do
		case j.action.InOrder && slices.ContainsFunc(jobs, func(earlier job) bool { return earlier.path == j.path }):
			return jobs
		case j.refusal != nil, j.tool.ReadOnly && (j.asking == "" || j.unhooked):
			jobs = append(jobs, j)
		case j.tool.ReadOnly: // waits, and holds nothing up
		case len(jobs) == 0 && !held && (j.asking == "" || j.unhooked):
			return []job{j}
		default:
			return jobs
		}
	}
	return jobs
}

// settle gives each job its result, unless hooks must see some first: they are then judged again.
func (t *turn) settle(ctx context.Context, jobs []job) (err error) {
	if i := slices.IndexFunc(jobs, func(j job) bool { return j.unhooked && j.refusal == nil }); i >= 0 {
		_, err := t.runHooks(ctx, jobs[i].hookInput(session.BeforeCall))
		return err
	}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(maxParallel)
	for _, j := range jobs {
		// Refusals and starts are recorded here, so that they keep the calls' order.
		if err = context.Cause(running); err != nil || !t.drain.enter() {
			break
		}
		if err = t.start(running, &j); err != nil || j.refusal != nil {
			t.drain.leave()
			if err != nil {
				break
			}
			continue
		}
		execute := func() (err error) {
			defer t.drain.leave()
			defer catch(&err)
			_, err = t.execute(running, j)
			return err
		}
		if len(jobs) == 1 {
			err = execute()
		} else {
			group.Go(execute)
		}
	}
	return cmp.Or(group.Wait(), err)
}

// start records a job's refusal, or its start.
func (t *turn) start(ctx context.Context, j *job) error {
	if t.parent != nil && j.refusal == nil {
		t.parent.Delta(session.Delta{Kind: session.DeltaProgress, Phase: session.PhaseDelta, Call: t.owner.call, Text: t.log.id + ": " + j.Tool})
	}
	started := session.CallStarted{Call: j.ID, ReadOnly: j.tool.ReadOnly}
	switch {
	case j.refusal != nil && j.Started != nil && j.Started.Child != "":
		child, err := Load(ctx, t.log.store, t.log.base.Load(), j.Started.Child)
		if err != nil {
			return err
		}
		if err := child.cancel(ctx); err != nil {
			return err
		}
		return t.Record(*j.refusal)
	case j.refusal != nil:
		return t.Record(*j.refusal)
	case !j.tool.ReadOnly:
		return t.startWriting(ctx, j, started)
	case j.Started != nil:
		return nil
	case j.action.Task != nil:
		started.Child = newChildID()
	}
	j.Started = &started
	return t.Record(started)
}

// startWriting records the start of a call that may change files, once its changes can be told from earlier ones.
func (t *turn) startWriting(ctx context.Context, j *job, started session.CallStarted) (err error) {
	if j.done, err = t.changing(ctx, t.work(*j)); err != nil {
		return err
	}
	if err := t.Record(started); err != nil {
		return errors.Join(err, j.done())
	}
	return nil
}
