package turn

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

// Every call goes through the gate in this file. [checker.judge] works out a call's stage from the log,
// and [turn.advance] takes the one step that the stage needs. Call does so for the calls of a reply,
// in their order. Pass does so for a single call of an external agent, which chooses the order itself.

// stage names the step that a call needs next.
type stage int

const (
	toHook   stage = iota // The hooks that come before the call have yet to see it.
	toAsk                 // The call needs an approval that has not been requested.
	toWait                // The call's approval has no answer yet.
	toAllow               // A grant or a rule has come to cover the approval that the call waits for.
	toRefuse              // The call may not run.
	toStart               // The call may run.
	toRun                 // The call's start is in the log.
	settled               // The call's result is in the log.
)

// maxParallel bounds the read-only calls that run at once.
const maxParallel = 8

// advance takes one step for a call. After a step that leaves the job neither at toRun nor settled, the call must be judged again.
func (t *turn) advance(ctx context.Context, j *job) error {
	switch j.stage {
	case toHook:
		_, err := t.runHooks(ctx, j.hookInput(session.BeforeCall))
		return err
	case toAsk:
		return t.ask(j, store.NewApprovalID())
	case toAllow:
		err := t.Record(session.Answer{Approval: j.Request.Approval, Decision: session.Allow, By: "policy"})
		if errors.Is(err, session.ErrAnswered) { // Someone else was quicker, or the deadline has passed.
			return t.Record(state.Expire{})
		}
		return err
	case toRefuse:
		return t.settle(j, j.result)
	case toStart:
		return t.start(ctx, j)
	case toRun:
		return t.execute(ctx, j)
	}
	return nil
}

// Call implements [engine.Steps].
func (t *turn) Call(ctx context.Context) error {
	if t.tools.offered == nil && len(t.State().Turn.Calls) > 0 { // The turn has just been resumed.
		if _, err := t.Offer(ctx); err != nil {
			return err
		}
	}
	for ctx.Err() == nil {
		var err error
		current := t.State()
		switch jobs := t.ready(current); {
		case len(current.Turn.Calls) == 0:
			return nil
		case len(jobs) > 0:
			err = t.advanceTogether(ctx, jobs)
		default:
			err = t.unblock(ctx, current)
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// ready returns the calls that can go on now without a person: the next run of read-only calls, or the next call that writes.
// A call is judged only once the writing calls before it have run, since they may change what a path leads to.
func (t *turn) ready(current state.State) (jobs []job) {
	behindSubagent := false // A call that writes may count on the work of an earlier subagent that has parked.
	for _, call := range current.Turn.Calls {
		if call.Finished != nil {
			continue
		}
		if _, isParked := t.parkedTasks.Load(call.ID); isParked {
			behindSubagent = true
			continue
		}
		j := t.checker.judge(current, job{Call: call}, t.checker.files())
		switch {
		case slices.ContainsFunc(jobs, j.mustFollow):
			return jobs
		case j.stage == toRefuse, j.tool.ReadOnly && !j.needsAnswer():
			jobs = append(jobs, j)
		case j.tool.ReadOnly: // A read that waits holds up no other call.
		case len(jobs) == 0 && !behindSubagent && !j.needsAnswer():
			return []job{j}
		default:
			return jobs
		}
	}
	return jobs
}

func (j job) needsAnswer() bool { return j.stage == toAsk || j.stage == toWait || j.stage == toAllow }

// mustFollow reports whether a call has to see the work of an earlier one, though both count as read-only.
func (j job) mustFollow(earlier job) bool {
	afterWritingSubagent := j.action.Task == nil && earlier.action.Task != nil && !earlier.action.Task.ReadOnly
	return afterWritingSubagent || j.action.InOrder && earlier.path == j.path
}

// advanceTogether records the refusals and starts of some calls in their order, and runs the calls in parallel.
// None starts until the hooks have seen them all.
func (t *turn) advanceTogether(ctx context.Context, jobs []job) (err error) {
	if i := slices.IndexFunc(jobs, func(j job) bool { return j.stage == toHook }); i >= 0 {
		return t.advance(ctx, &jobs[i])
	}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(maxParallel)
	for _, j := range jobs {
		if err = context.Cause(running); err != nil {
			break
		}
		if err = t.advance(running, &j); err != nil {
			break
		}
		if j.stage == toRun {
			group.Go(func() error { return t.advance(running, &j) })
		}
	}
	return cmp.Or(group.Wait(), err)
}

// Pass implements [engine.Gate].
func (t *turn) Pass(ctx context.Context, id string, as *tool.Tool) (engine.Result, error) {
	for ctx.Err() == nil {
		grants := len(t.log.grants(t.Project))
		j, err := t.checker.judgeOpen(id, as)
		if err != nil {
			return engine.Result{}, err
		}
		if j.stage == toWait {
			grantsChanged := func(state.State) bool { return len(t.log.grants(t.Project)) != grants }
			err = t.wait(ctx, []session.ApprovalRequested{*j.Request}, t.Patience, grantsChanged)
		} else {
			err = t.advanceAlone(ctx, &j)
		}
		if err != nil || j.stage == settled {
			return j.result, err
		}
	}
	return engine.Result{}, context.Cause(ctx)
}

// Observe implements [engine.Gate]. The call is under way whatever the verdict, so a verdict against it only gives a warning.
func (t *turn) Observe(ctx context.Context, id string, as *tool.Tool) (engine.Result, error) {
	j, err := t.checker.judgeOpen(id, as)
	if err == nil && (j.verdict.Effect == policy.Deny || j.asking != "") {
		err = t.Record(session.Warned{Topic: "unasked " + j.Tool, Message: fmt.Sprintf(
			"the agent used %s without asking, where the policy says %s: %s", j.Tool, j.verdict.Effect, j.verdict.Reason)})
	}
	if err != nil {
		return engine.Result{}, err
	}
	if j.stage == toRefuse || j.asking != "" {
		j.verdict.Cleared = nil // Nobody has approved the call's paths.
	}
	j.stage, j.observed, j.Request, j.tool = toStart, true, nil, *as
	if j.action, err = as.Prepare(j.Input); err == nil {
		err = t.advanceAlone(ctx, &j)
	}
	return j.result, err
}

// advanceAlone takes one step for a call, and runs the call if that step has started it.
func (t *turn) advanceAlone(ctx context.Context, j *job) (err error) {
	defer catch(&err)
	if err = t.advance(ctx, j); err == nil && j.stage == toRun {
		err = t.advance(ctx, j)
	}
	j.result.Output = t.log.maskText(j.result.Output) // The agent may learn only what the log holds.
	return err
}

// start records the start of a call, which must then be run. While belay shuts down, it only waits for the engine to be stopped.
func (t *turn) start(ctx context.Context, j *job) (err error) {
	if j.observed {
		ctx = t.writing
	}
	t.runningCalls.Add(1)
	if t.draining() && !j.observed {
		t.callEnded()
		<-ctx.Done()
		return context.Cause(ctx)
	}
	defer func() {
		if j.stage != toRun {
			t.callEnded()
		}
	}()
	if t.log.parent != nil {
		t.log.parent.Delta(session.Delta{Kind: session.DeltaProgress, Phase: session.PhaseDelta, Call: t.log.call, Text: t.log.id + ": " + j.Tool})
	}
	j.recordChanges = func() error { return nil }
	if !j.tool.ReadOnly { // The checkpoint comes first, so that the call's changes can be told from earlier ones.
		if j.recordChanges, err = t.changes.begin(ctx, t.checker.work(*j)); err != nil {
			return err
		}
	}
	if isRepeat := j.Started != nil && j.tool.ReadOnly; !isRepeat {
		j.Started = &session.CallStarted{Call: j.ID, ReadOnly: j.tool.ReadOnly, Observed: j.observed}
		if j.action.Task != nil {
			j.Started.Child = "task-" + store.NewID()
		}
		if err := t.Record(*j.Started); err != nil {
			return errors.Join(err, j.recordChanges())
		}
	}
	j.stage = toRun
	return nil
}

// settle records a call's result. If the call is refused after its subagent has begun, the subagent is cancelled first.
func (t *turn) settle(j *job, result engine.Result) error {
	if j.stage == toRefuse {
		if err := t.log.cancelSubagents(t.writing, j.Call); err != nil {
			return err
		}
	}
	j.stage, j.result = settled, result
	return t.Record(result.CallFinished)
}

// Same implements [engine.Gate].
func (t *turn) Same(c state.Call, name string, input json.RawMessage) bool {
	exact, err := t.log.exactInput(t.writing, c)
	return err == nil && c.Tool == name && bytes.Equal(canonical(exact), canonical(input))
}

// canonical sorts the keys of some JSON, and drops its spaces and needless escapes. It keeps every digit of a number.
func canonical(input json.RawMessage) []byte {
	value := jsontext.Value(input).Clone()
	_ = value.Format(jsontext.ReorderRawObjects(true)) // JSON that cannot be formatted is left as it is.
	return value
}
