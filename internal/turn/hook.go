package turn

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/guard/hook"
	"github.com/belay/belay/internal/platform/awake"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/session"
)

// maxSentBack keeps a hook that is never satisfied from holding a turn for ever.
const maxSentBack = 5

// stoppingGrace is how long the hooks at the end of an interrupted turn may take.
const stoppingGrace = 3 * time.Second

// Hooks is a session's hooks, in the order in which they run.
type Hooks []hook.Hook

// has reports whether some hook runs for a tool at any of these points.
func (hooks Hooks) has(tool string, points ...session.HookPoint) bool {
	return slices.ContainsFunc(hooks, func(h hook.Hook) bool {
		return slices.ContainsFunc(points, func(on session.HookPoint) bool { return h.Matches(on, tool) })
	})
}

// work says how the hooks for a tool at a point may change files.
func (hooks Hooks) work(tool string, on session.HookPoint) (w workspace.Work) {
	for _, h := range hooks {
		if h.Matches(on, tool) {
			w = workspace.Work{Beside: true, Commands: w.Commands || h.IsCommand, Outside: w.Outside || !h.IsCommand}
		}
	}
	return w
}

// evadedBy reports whether a tool would let calls past a hook that was written for the tools that it stands for.
// Such a hook could not read the tool's arguments, so the tool is withheld until the hook names it.
func (hooks Hooks) evadedBy(tl tool.Tool) bool {
	return slices.ContainsFunc(hooks, func(h hook.Hook) bool {
		guards := func(name string) bool { return Hooks{h}.has(name, session.BeforeCall, session.AfterCall) }
		return slices.ContainsFunc(tl.StandsFor, guards) && !strings.Contains(h.Tools, tl.Name)
	})
}

// outcome adds up what the log says that the hooks have made of an input, up to the first
// hook that blocks or allows. It also gives the next hook that has yet to run, if there is one.
func (hooks Hooks) outcome(s state.State, in session.HookInput) (sum session.HookOutcome, next *hook.Hook) {
	for _, h := range hooks {
		if !h.Matches(in.On, in.Tool) {
			continue
		}
		i := slices.IndexFunc(s.Turn.Hooks, func(f session.HookFinished) bool {
			return f.Hook == h.Name && f.On == in.On && f.Call == in.Call && f.Approval == in.Approval
		})
		if i < 0 {
			return sum, &h
		}
		f := s.Turn.Hooks[i]
		sum = session.HookOutcome{Block: f.Block, Allow: f.Allow, Output: cmp.Or(f.Output, sum.Output), Context: joinLines(sum.Context, f.Context)}
		if sum.Block != "" || sum.Allow {
			break
		}
	}
	return sum, nil
}

// runHooks runs the hooks for an input that have not run yet, in order. Each sees what the one before it has amended.
func (t *turn) runHooks(ctx context.Context, in session.HookInput) (session.HookOutcome, error) {
	for {
		s := t.State()
		sum, next := t.Hooks.outcome(s, in)
		if next == nil {
			return sum, nil
		}
		in.Session, in.Turn, in.Dir, in.Output = t.log.id, s.Turn.Number, s.Settings.Dir, cmp.Or(sum.Output, in.Output)
		if call, found := findCall(s, in.Call); found {
			var err error
			if in.Input, err = t.log.exactInput(ctx, call); err != nil {
				return sum, err
			}
		}
		f := runHook(ctx, *next, in)
		if ctx.Err() != nil {
			return sum, context.Cause(ctx)
		}
		maySendBack := in.Outcome == session.Completed && s.Turn.SentBack != maxSentBack
		if in.On == session.TurnEnd && f.Block != "" && !maySendBack {
			f.Block, f.Error = "", "it would have the turn go on, which is over: "+f.Block
		}
		if err := t.Record(f); err != nil {
			return sum, err
		}
	}
}

// runHook runs one hook. If a hook that comes before something fails, that thing is blocked.
func runHook(ctx context.Context, h hook.Hook, in session.HookInput) session.HookFinished {
	limit := cmp.Or(h.Timeout, hook.DefaultTimeout)
	ctx, stop := awake.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not finish in %v", limit))
	defer stop()
	o, err := guarded(ctx, abandonAfter, func() (session.HookOutcome, error) { return h.Run(ctx, in) })
	err = cmp.Or(context.Cause(ctx), err, checkOutcome(in.On, o))
	if err != nil {
		o = session.HookOutcome{}
	}
	o.Block, o.Output, o.Context = bounded(o.Block, tool.MaxText), bounded(o.Output, tool.MaxText), bounded(o.Context, tool.MaxText)
	f := session.HookFinished{Hook: h.Name, On: in.On, Call: in.Call, Approval: in.Approval, HookOutcome: o}
	if err != nil {
		f.Error = bounded(err.Error(), 4<<10)
		if in.On == session.BeforeCall || in.On == session.BeforeCompaction {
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

// runAfterHooks lets the hooks see a result, and returns the result with all that the call's hooks have said.
func (t *turn) runAfterHooks(ctx context.Context, j job, f session.CallFinished) (session.CallFinished, error) {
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
	before, _ := t.Hooks.outcome(t.State(), j.hookInput(session.BeforeCall))
	if text := joinLines(before.Context, after.Context); text != "" {
		f.Output = joinLines(f.Output, "[From a hook: "+text+"]")
	}
	if wasReplaced := !strings.HasPrefix(f.Output, strings.TrimSpace(in.Output)); wasReplaced {
		t.Outputs.RemoveNamedIn(in.Output) // The model could otherwise read the original in the file that has the whole of it.
	}
	return f, err
}

// askHooks is the [Responder] that the hooks on approvals make.
func (t *turn) askHooks(ctx context.Context, q Question) (session.Answer, error) {
	o, err := t.runHooks(ctx, session.HookInput{On: session.OnApproval, Call: q.Call, Tool: q.Tool, Approval: q.Approval, Preview: q.Preview, Reason: q.Reason})
	switch {
	case o.Allow:
		return session.Answer{Decision: session.Allow}, err
	case o.Block != "":
		return session.Answer{Decision: session.Deny, Reason: o.Block}, err
	}
	return session.Answer{}, err
}

// BeforeCompaction implements [engine.Steps].
func (t *turn) BeforeCompaction(ctx context.Context, why session.Trigger) (session.HookOutcome, error) {
	return t.runHooks(ctx, session.HookInput{On: session.BeforeCompaction, Reason: string(why)})
}

// runEndHooks reports whether a hook has sent the answer back to the model. A subagent's turn has no such hooks.
func (t *turn) runEndHooks(ctx context.Context, end state.End) (sentBack bool, err error) {
	if t.log.parent != nil || !t.Hooks.has("", session.TurnEnd) {
		return false, nil
	}
	if ctx.Err() != nil || end.Outcome == session.Interrupted { // A person is waiting for the turn to stop.
		var stop func()
		ctx, stop = context.WithTimeout(t.writing, stoppingGrace)
		defer stop()
	}
	if t.Changes != nil { // What a hook such as a formatter changes is undone with the turn.
		done, startErr := t.changes.begin(t.writing, t.Hooks.work("", session.TurnEnd))
		if startErr != nil {
			return false, startErr
		}
		defer func() { err = errors.Join(err, done()) }()
	}
	o, err := t.runHooks(ctx, session.HookInput{On: session.TurnEnd, Outcome: end.Outcome, Reason: string(end.Reason), Output: t.State().Turn.Text})
	if ctx.Err() != nil {
		return false, nil // The ending stands.
	}
	return o.Block != "" && end.Outcome == session.Completed, err
}
