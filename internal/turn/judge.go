package turn

import (
	"cmp"
	"fmt"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

const reasonStale = "what it would touch has changed since it was approved"

// job is a call that has been checked and judged.
type job struct {
	state.Call
	standIn *tool.Tool // for one of an external agent's own
	tool    tool.Tool
	action  tool.Action
	path    string   // the real one
	others  []string // likewise
	from    string   // likewise, and among the others
	parts   []job
	via     string // This is the tool of the call that the job is a part of, if it is one.
	request policy.Request
	verdict policy.Verdict

	unhooked bool // hooks have yet to see it
	followed bool // by a hook, which may change any file

	done func() error // records what it changed; set once a call that writes has started

	refusal *session.CallFinished // set if the call may not run
	asking  string                // why it needs an answer that it does not have
}

// judge takes a call through its arguments, the policy and its approval. It
// sees the files as they would be after the changes in files.
func (t *turn) judge(current state.State, call state.Call, files overlay) job {
	return t.judgeJob(current, job{Call: call}, files)
}

func (t *turn) judgeJob(current state.State, j job, files overlay) job {
	call := j.Call
	refuse := func(status session.Status, output string) job {
		j.refusal = &session.CallFinished{Call: call.ID, Status: status, Output: output}
		return j
	}
	answer := call.Answer
	if answer != nil && !answer.Decision.Allows() {
		return refuse(denial(*answer, call.Request.Kind))
	}
	if err := t.check(&j); err != nil {
		return refuse(session.Error, err.Error())
	}
	if err := refuseCopiedMask(j, current.Messages); err != nil {
		return refuse(session.Error, err.Error())
	}
	if err := t.refuseOutgoingSecret(j); err != nil {
		return refuse(session.Error, err.Error())
	}
	if t.readOnly && !j.tool.ReadOnly && j.action.Command == "" { // of a command, the policy can tell
		return refuse(session.Denied, "tool_not_allowed: This subagent may change nothing.")
	}
	j.request.Grants = t.grants()
	// A rule that has come since an answer was given still wins.
	if j.verdict = t.verdictOnAll(j); j.verdict.Effect == policy.Deny {
		return refuse(session.Denied, fmt.Sprintf("tool_not_allowed: Policy does not allow this call: %s.", j.verdict.Reason))
	}
	hooks, next := t.outcome(current, j.hookInput(session.BeforeCall))
	if hooks.Block != "" {
		return refuse(session.Denied, joinLines("tool_blocked: A hook blocked this call: "+hooks.Block, hooks.Context))
	}
	j.unhooked, j.followed = next != nil && call.Started == nil && !call.Undecided(), t.hooked(session.AfterCall, j.Tool)
	if err := t.unmask(&j, files); err != nil {
		return refuse(session.Error, err.Error())
	}
	if err := t.unmaskParts(&j, files); err != nil {
		return refuse(session.Error, err.Error())
	}

	switch {
	case call.Undecided():
		j.asking = call.Request.Reason
		return j
	case answer != nil && !t.preview(j, files).matches(*call.Request):
		j.asking = reasonStale
	case answer == nil && j.action.Ask != nil:
		j.asking, j.verdict.Grants = "the agent needs an answer", nil
	case answer == nil && j.verdict.Effect == policy.Ask:
		j.asking = j.verdict.Reason
	default:
		return j
	}
	if call.Started != nil { // a read that a crash cut short, and that may no longer simply be repeated
		return refuse(session.Unknown, "This call was cut short by a crash, and was not repeated: "+j.asking+".")
	}

	// A change that cannot be made is not worth a person's time. But its error
	// may quote the file, so only a file that the model may read fails early.
	if p := t.preview(j, files); p.err != nil &&
		t.Policy.Judge(policy.Request{Tool: "read", ReadOnly: true, Path: p.quotes}).Effect == policy.Allow {
		return refuse(session.Error, p.err.Error())
	}
	return j
}

// verdictOnAll gives the strictest verdict on any of the files that a call names.
func (t *turn) verdictOnAll(j job) policy.Verdict {
	if j.parts != nil {
		return t.verdictOnParts(j)
	}
	all := t.tighten(t.verdict(j), j.request)
	for _, j.path = range j.others {
		j.request.Path = j.path
		v := t.tighten(t.verdict(j), j.request)
		if v.Effect > all.Effect {
			all.Effect, all.Reason = v.Effect, v.Reason
		}
		all.Findings, all.Grants = append(all.Findings, v.Findings...), append(all.Grants, v.Grants...)
		all.Cleared = append(all.Cleared, v.Cleared...)
	}
	return all
}

// verdict asks the policy. Mode auto lets a change run only if undo covers it.
func (t *turn) verdict(j job) policy.Verdict {
	p := t.Policy
	v := p.Judge(j.request)
	if p.Mode != policy.ModeAuto || j.tool.ReadOnly || v.Effect != policy.Allow {
		return v
	}
	why := t.uncovered(j)
	if why == "" {
		return v
	}
	if v = p.WithoutUndo().Judge(j.request); v.Effect == policy.Ask {
		v.Reason += "; it could not be undone, because " + why
	}
	return v
}

// denial is the result of a call whose approval did not allow it. The model
// can tell the cases apart by the code that comes first.
func denial(a session.ApprovalResolved, kind session.RequestKind) (session.Status, string) {
	switch {
	case a.Decision == session.Cancel:
		return session.Cancelled, "tool_execution_cancelled: This call did not run, because its approval was cancelled."
	case a.Decision == session.Timeout:
		return session.Denied, "tool_approval_timeout: This call did not run, because nobody answered its approval in time."
	case kind == session.KindTool:
		return session.Error, cmp.Or(a.Reason, "The call failed.")
	case a.Reason != "":
		return session.Denied, "tool_approval_denied: The user denied this call. Their reason: " + a.Reason
	}
	return session.Denied, "tool_approval_denied: The user denied this call."
}
