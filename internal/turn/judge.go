package turn

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

const reasonStale = "what it would touch has changed since it was approved"

// job is a call together with all that the gate has worked out about it.
type job struct {
	state.Call
	standIn *tool.Tool // If standIn is set, it is the call's tool, in place of an offered one.
	via     string     // If the job is a part of another call, via names that call's tool.

	// [turn.check] fills these in. The paths are the real ones of the action's, and others includes from.
	tool       tool.Tool
	action     tool.Action
	path, from string
	others     []string
	parts      []job
	request    policy.Request

	// [turn.judge] fills these in.
	stage   stage
	verdict policy.Verdict
	asking  string        // If the call needs an answer that it does not have, asking says why.
	preview preview       // The preview is made only for a call that is to be asked about.
	result  engine.Result // The result is set at toRefuse, and once the call is settled.

	observed      bool         // An external agent began the call without asking.
	recordChanges func() error // [turn.start] sets this, and it must be called once the call has run.
}

func (j job) refused(result engine.Result) job {
	j.stage, j.result = toRefuse, result
	return j
}

// judge works out a call's stage from its arguments, the policy, the hooks' outcomes and its approval. It has no effects.
func (t *turn) judge(current state.State, j job, files overlay) job {
	if j.Answer != nil && !j.Answer.Decision.Allows() {
		return j.refused(denial(*j.Answer, j.Request.Kind))
	}
	if err := t.check(&j); err != nil {
		return j.refused(failure(j.ID, err))
	}
	if err := cmp.Or(checkCopiedMasks(j, current.Messages), t.checkOutgoing(j)); err != nil {
		return j.refused(failure(j.ID, err))
	}
	if t.readOnly && !j.tool.ReadOnly && j.action.Command == "" { // The policy can tell whether a command writes.
		return j.refused(engine.NotAllowed.Result(j.ID, "This subagent may change nothing."))
	}
	j.request.Grants = t.grants()
	j.verdict = t.verdict(j)
	if j.verdict.Effect == policy.Deny { // A rule that has come since an answer was given still wins.
		return j.refused(engine.NotAllowed.Result(j.ID, "Policy does not allow this call: "+j.verdict.Reason+"."))
	}
	said, nextHook := t.Hooks.outcome(current, j.hookInput(session.BeforeCall))
	if said.Block != "" {
		return j.refused(engine.Blocked.Result(j.ID, joinLines("A hook blocked this call: "+said.Block, said.Context)))
	}
	if err := t.unmask(&j, files); err != nil {
		return j.refused(failure(j.ID, err))
	}
	j = t.judgeApproval(j, files)
	if nextHook != nil && j.Started == nil && (j.stage == toAsk || j.stage == toStart) {
		j.stage = toHook
	}
	return j
}

// judgeApproval gives the stage of a call that nothing but its approval can still hold back.
func (t *turn) judgeApproval(j job, files overlay) job {
	switch {
	case j.Undecided():
		j.stage, j.asking = toWait, j.Request.Reason
		needsPerson := j.Request.Reason == reasonStale || j.Request.Kind != ""
		if j.verdict.Effect == policy.Allow && !needsPerson {
			j.stage = toAllow
		}
		return j
	case j.Answer != nil && !files.preview(j).matches(*j.Request):
		j.asking = reasonStale
	case j.Answer == nil && j.action.Ask != nil:
		j.asking, j.verdict.Grants = "the agent needs an answer", nil
	case j.Answer == nil && j.verdict.Effect == policy.Ask:
		j.asking = j.verdict.Reason
	default:
		j.stage = toStart
		return j
	}
	if j.Started != nil { // A crash cut this read short, and it may no longer simply be repeated.
		return j.refused(engine.Plain(j.ID, session.Unknown, "This call was cut short by a crash, and was not repeated: "+j.asking+"."))
	}
	// A change that cannot be made is not worth a person's time. But its error
	// may quote a file, so the call fails early only if the model may read that file.
	j.stage, j.preview = toAsk, files.preview(j)
	if j.preview.err != nil && t.Policy.Judge(readRequest(j.preview.quotes)).Effect == policy.Allow {
		return j.refused(failure(j.ID, j.preview.err))
	}
	return j
}

// judgeOpen judges one call of an external agent.
func (t *turn) judgeOpen(id string, as *tool.Tool) (job, error) {
	current := t.State()
	call, found := findCall(current, id)
	if !found || call.Finished != nil {
		return job{}, fmt.Errorf("call %q is not open", id)
	}
	j := t.judge(current, job{Call: call, standIn: as}, t.files())
	if j.stage != toRefuse && j.action.Foreign && j.Amended > 0 { // The agent would run the call as it stood.
		j = j.refused(engine.Blocked.Result(id, "A hook allows this call only with these arguments: "+bounded(string(j.Input), 2000)))
	}
	return j, nil
}

func findCall(s state.State, id string) (state.Call, bool) {
	if i := slices.IndexFunc(s.Turn.Calls, func(c state.Call) bool { return c.ID == id }); i >= 0 {
		return s.Turn.Calls[i], true
	}
	return state.Call{}, false
}

func failure(call string, err error) engine.Result {
	return engine.Plain(call, session.Error, err.Error())
}

// denial is the result of a call whose approval did not allow it.
func denial(a session.ApprovalResolved, kind session.RequestKind) engine.Result {
	switch {
	case a.Decision == session.Cancel:
		return engine.Cancelled.Result(a.Call, "This call did not run, because its approval was cancelled.")
	case a.Decision == session.Timeout:
		return engine.TimedOut.Result(a.Call, "This call did not run, because nobody answered its approval in time.")
	case kind == session.KindTool:
		return engine.Plain(a.Call, session.Error, cmp.Or(a.Reason, "The call failed."))
	case a.Reason == "":
		return engine.Denied.Result(a.Call, "The user denied this call.")
	}
	result := engine.Denied.Result(a.Call, "The user denied this call. Their reason: "+a.Reason)
	result.HasReason = true
	return result
}
