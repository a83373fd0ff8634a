package turn

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/guard/hook"
	"github.com/belay/belay/internal/platform/awake"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

// maxSentBack keeps a hook that is never satisfied from holding a turn for ever.
const maxSentBack = 5

// stoppingGrace is how long the hooks at the end of an interrupted turn may take.
const stoppingGrace = 3 * time.Second

// logged finds what a hook said about the same thing before.
func logged(s state.State, h hook.Hook, in session.HookInput) (session.HookFinished, bool) {
	i := slices.IndexFunc(s.Turn.Hooks, func(f session.HookFinished) bool {
		return f.Hook == h.Name && f.On == in.On && f.Call == in.Call && f.Approval == in.Approval
	})
	if i < 0 {
		return session.HookFinished{}, false
	}
	return s.Turn.Hooks[i], true
}

// outcome adds up what the hooks for something have said, up to the first that
// settles it. It also gives the next that has yet to run, if there is one.
func (t *turn) outcome(s state.State, in session.HookInput) (sum session.HookOutcome, next *hook.Hook) {
	for i, h := range t.Hooks {
		if !h.Matches(in.On, in.Tool) {
			continue
		}
		f, ran := logged(s, h, in)
		if !ran {
			return sum, &t.Hooks[i]
		}
		sum.Block, sum.Allow, sum.Output, sum.Context = f.Block, f.Allow, cmp.Or(f.Output, sum.Output), joinLines(sum.Context, f.Context)
		if sum.Block != "" || sum.Allow {
			break
		}
	}
	return sum, nil
}

// runHooks runs, in order, those that have not run. Each sees what the last has amended.
func (t *turn) runHooks(ctx context.Context, in session.HookInput) (session.HookOutcome, error) {
	for {
		s := t.State()
		sum, next := t.outcome(s, in)
		if next == nil {
			return sum, nil
		}
		in.Session, in.Turn, in.Dir, in.Output = t.log.id, s.Turn.Number, s.Settings.Dir, cmp.Or(sum.Output, in.Output)
		if i := slices.IndexFunc(s.Turn.Calls, func(c state.Call) bool { return c.ID == in.Call }); i >= 0 {
			var err error
			if in.Input, err = t.log.exactInput(ctx, s.Turn.Calls[i]); err != nil {
				return sum, err
			}
		}
		f := runHook(ctx, *next, in)
		if ctx.Err() != nil {
			return sum, context.Cause(ctx)
		}
		if in.On == session.TurnEnd && f.Block != "" && (in.Outcome != session.Completed || s.Turn.SentBack == maxSentBack) {
			f.Block, f.Error = "", "it would have the turn go on, which is over: "+f.Block
		}
		if err := t.Record(f); err != nil {
			return sum, err
		}
	}
}

func runHook(ctx context.Context, h hook.Hook, in session.HookInput) session.HookFinished {
	limit := cmp.Or(h.Timeout, hook.DefaultTimeout)
	ctx, stop := awake.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not finish in %v", limit))
	defer stop()
	o, err := guarded(ctx, abandonAfter, func() (session.HookOutcome, error) { return h.Run(ctx, in) })
	if err = cmp.Or(context.Cause(ctx), err, checkOutcome(in.On, o)); err != nil {
		o = session.HookOutcome{}
	}
	o.Block, o.Output, o.Context = bounded(o.Block, tool.MaxText), bounded(o.Output, tool.MaxText), bounded(o.Context, tool.MaxText)
	f := session.HookFinished{Hook: h.Name, On: in.On, Call: in.Call, Approval: in.Approval, HookOutcome: o}
	if err != nil {
		if f.Error = bounded(err.Error(), 4<<10); in.On == session.BeforeCall || in.On == session.BeforeCompaction {
			f.Block = "the hook failed: " + f.Error
		}
	}
	return f
}

func checkOutcome(on session.HookPoint, o session.HookOutcome) error {
	switch {
	case o.Input != nil && (on != session.BeforeCall || !json.Valid(o.Input) || !bytes.HasPrefix(o.Input, []byte("{"))):
		return errors.New("input must be a JSON object, from a hook on before_call")
	case o.Output != "" && on != session.AfterCall:
		return errors.New("output is only for a hook on after_call")
	case o.Allow && (on != session.OnApproval || o.Block != ""):
		return errors.New("allow is only for a hook on approval, and does not go with block")
	}
	return nil
}

func (j job) hookInput(on session.HookPoint) session.HookInput {
	return session.HookInput{On: on, Call: j.ID, Tool: j.Tool}
}

// afterCall lets the hooks see a result, and gives it with what all of the call's hooks have said.
func (t *turn) afterCall(ctx context.Context, j job, f session.CallFinished) (session.CallFinished, error) {
	if len(t.Hooks) == 0 {
		return f, nil
	}
	in := j.hookInput(session.AfterCall)
	in.Status, in.Output = f.Status, f.Output
	after, err := t.runHooks(ctx, in)
	if after.Block != "" || after.Output != "" {
		f.Images, f.Documents = nil, nil
	}
	if after.Block != "" {
		f.Status, f.Output = session.Error, "tool_result_blocked: The call ran, and a hook withheld its result: "+after.Block
	} else if after.Output != "" {
		f.Output = after.Output
	}
	if j.Amended > 0 {
		f.Output = joinLines(f.Output, "[A hook changed the arguments to: "+bounded(string(j.Input), 2000)+"]")
	}
	before, _ := t.outcome(t.State(), j.hookInput(session.BeforeCall))
	if text := joinLines(before.Context, after.Context); text != "" {
		f.Output = joinLines(f.Output, "[From a hook: "+text+"]")
	}
	return f, err
}

// hooked reports whether some hook runs at a point, for a tool.
func (t *turn) hooked(on session.HookPoint, tool string) bool {
	return slices.ContainsFunc(t.Hooks, func(h hook.Hook) bool { return h.Matches(on, tool) })
}

// askHooks is the [Responder] that the hooks on approvals make.
func (t *turn) askHooks(ctx context.Context, q Question) (session.Answer, error) {
	o, err := t.runHooks(ctx, session.HookInput{On: session.OnApproval, Call: q.Call, Tool: q.Tool, Approval: q.Approval, Preview: q.Preview, Reason: q.Reason})
	switch {
	case o.Allow:
		return session.Answer{Decision: session.Allow, By: "hook"}, err
	case o.Block != "":
		return session.Answer{Decision: session.Deny, Reason: o.Block, By: "hook"}, err
	}
	return session.Answer{}, err
}

// BeforeCompaction implements [engine.Turn].
func (t *turn) BeforeCompaction(ctx context.Context, why session.Trigger) (session.HookOutcome, error) {
	return t.runHooks(ctx, session.HookInput{On: session.BeforeCompaction, Reason: string(why)})
}

// endHooks reports whether a hook has sent the answer back. A subagent's turn is not the person's, and has none.
func (t *turn) endHooks(ctx context.Context, end state.End) (again bool, err error) {
	if t.parent != nil || !t.hooked(session.TurnEnd, "") {
		return false, nil
	}
	if ctx.Err() != nil || end.Outcome == session.Interrupted { // a person is waiting for the turn to stop
		var stop func()
		ctx, stop = context.WithTimeout(t.writing, stoppingGrace)
		defer stop()
	}
	if t.Changes != nil { // a formatter's changes are the turn's
		done, startErr := t.changing(t.writing, t.hookWork(session.TurnEnd, ""))
		if startErr != nil {
			return false, startErr
		}
		defer func() { err = errors.Join(err, done()) }()
	}
	o, err := t.runHooks(ctx, session.HookInput{On: session.TurnEnd, Outcome: end.Outcome, Reason: string(end.Reason), Output: t.State().Turn.Text})
	if ctx.Err() != nil {
		return false, nil // the ending stands
	}
	return o.Block != "" && end.Outcome == session.Completed, err
}
