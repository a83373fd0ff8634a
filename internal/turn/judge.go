package turn

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/guard/policy/grants"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

const reasonStale = "what it would touch has changed since it was approved"

// job is a call together with all that the gate has worked out about it.
//
// A call such as a patch is made of parts, each a change to one file. It has one verdict, approval
// and result, but every part is checked, judged and unmasked as a call of its own would be.
type job struct {
	state.Call
	standIn *tool.Tool // If standIn is set, it is the call's tool, in place of an offered one.
	via     string     // If the job is a part of another call, via names that call's tool.

	// [checker.check] fills these in. The paths are the real ones of the action's, and others includes from.
	tool       tool.Tool
	action     tool.Action
	path, from string
	others     []string
	parts      []job
	request    policy.Request

	// [checker.judge] fills these in.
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
func (c *checker) judge(current state.State, j job, files overlay) job {
	if j.Answer != nil && !j.Answer.Decision.Allows() {
		return j.refused(denial(*j.Answer, j.Request.Kind))
	}
	if err := c.check(&j); err != nil {
		return j.refused(failure(j.ID, err))
	}
	if err := cmp.Or(checkCopiedMasks(j, current.Messages), c.checkOutgoing(j)); err != nil {
		return j.refused(failure(j.ID, err))
	}
	if c.readOnly && !j.tool.ReadOnly && j.action.Command == "" { // The policy can tell whether a command writes.
		return j.refused(engine.NotAllowed.Result(j.ID, "This subagent may change nothing."))
	}
	j.request.Grants = c.log.grants(c.Project)
	j.verdict = c.verdict(j)
	if j.verdict.Effect == policy.Deny { // A rule that has come since an answer was given still wins.
		return j.refused(engine.NotAllowed.Result(j.ID, "Policy does not allow this call: "+j.verdict.Reason+"."))
	}
	said, nextHook := c.Hooks.outcome(current, j.hookInput(session.BeforeCall))
	if said.Block != "" {
		return j.refused(engine.Blocked.Result(j.ID, joinLines("A hook blocked this call: "+said.Block, said.Context)))
	}
	if err := files.unmask(&j); err != nil {
		return j.refused(failure(j.ID, err))
	}
	j = c.judgeApproval(j, files)
	if nextHook != nil && j.Started == nil && (j.stage == toAsk || j.stage == toStart) {
		j.stage = toHook
	}
	return j
}

// judgeApproval gives the stage of a call that nothing but its approval can still hold back.
func (c *checker) judgeApproval(j job, files overlay) job {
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
	if j.preview.err != nil && c.Policy.Judge(readRequest(j.preview.quotes)).Effect == policy.Allow {
		return j.refused(failure(j.ID, j.preview.err))
	}
	return j
}

// judgeOpen judges one call of an external agent.
func (c *checker) judgeOpen(id string, as *tool.Tool) (job, error) {
	current := c.log.State()
	call, found := findCall(current, id)
	if !found || call.Finished != nil {
		return job{}, fmt.Errorf("call %q is not open", id)
	}
	j := c.judge(current, job{Call: call, standIn: as}, c.files())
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

// Veto is a session's own say on its calls. It can only make the policy stricter, and neither a mode nor a grant overrides it.
type Veto struct {
	Judge    func(policy.Request) policy.Effect // Judge may be nil.
	NoAsking bool                               // NoAsking denies every call that would need approval.
}

// verdict gives the strictest verdict on any part of a call, and on any file that the call names.
func (c *checker) verdict(j job) policy.Verdict {
	if j.parts != nil {
		return c.verdictOnParts(j)
	}
	all := c.verdictOnPath(j)
	for _, path := range j.others {
		j.path, j.request.Path = path, path
		all = stricter(all, c.verdictOnPath(j))
	}
	return all
}

// verdictOnParts gives the reasons of all the parts that have the strictest effect.
func (c *checker) verdictOnParts(j job) (all policy.Verdict) {
	reasons := map[policy.Effect][]string{}
	for _, part := range j.parts {
		part.request.Grants = j.request.Grants
		v := c.verdict(part)
		if !slices.Contains(reasons[v.Effect], v.Reason) {
			reasons[v.Effect] = append(reasons[v.Effect], v.Reason)
		}
		all = stricter(all, v)
	}
	all.Reason = strings.Join(reasons[all.Effect], "; ")
	slices.Sort(all.Grants)
	all.Grants = slices.Compact(all.Grants)
	return all
}

// stricter gives the stricter effect of two verdicts, with the findings, grants and cleared paths of both.
func stricter(a, b policy.Verdict) policy.Verdict {
	if b.Effect > a.Effect {
		a.Effect, a.Reason = b.Effect, b.Reason
	}
	a.Findings = append(a.Findings, b.Findings...)
	a.Grants = append(a.Grants, b.Grants...)
	a.Cleared = append(a.Cleared, b.Cleared...)
	return a
}

// verdictOnPath asks the policy and the veto. Mode auto lets a change run unasked only if undo covers it.
func (c *checker) verdictOnPath(j job) policy.Verdict {
	v := c.Policy.Judge(j.request)
	if reliesOnUndo := c.Policy.Mode == policy.ModeAuto && !j.tool.ReadOnly && v.Effect == policy.Allow; reliesOnUndo {
		if why := c.whyNoUndo(j); why != "" {
			v = c.Policy.WithoutUndo().Judge(j.request)
			if v.Effect == policy.Ask {
				v.Reason += "; it could not be undone, because " + why
			}
		}
	}
	own := policy.Allow
	if c.Veto.Judge != nil && !j.tool.Essential {
		own = c.Veto.Judge(j.request)
	}
	switch {
	case own > v.Effect:
		v = policy.Verdict{Effect: own, Reason: "the session's permissions say " + own.String() + " for " + j.request.Tool, Cleared: v.Cleared}
	case own == policy.Ask:
		v.Grants = nil // The next such call would ask all the same.
	}
	if v.Effect == policy.Ask && (c.Veto.NoAsking || c.Policy.Mode == policy.ModeNone) {
		return policy.Verdict{Effect: policy.Deny, Reason: v.Reason + ", which needs an approval that this session may not ask for"}
	}
	return v
}

// Readable implements [engine.Gate].
func (t *turn) Readable(path string) bool {
	j := job{tool: tool.Tool{ReadOnly: true}, request: readRequest(path)}
	return t.checker.verdictOnPath(j).Effect == policy.Allow && !t.Hooks.has(j.request.Tool, session.BeforeCall)
}

// readRequest asks the policy whether a real path may be read.
func readRequest(path string) policy.Request {
	input, _ := json.Marshal(map[string]string{"path": path}) // Strings always encode.
	return policy.Request{Tool: "read", Input: input, ReadOnly: true, Path: path}
}

// grants gives all that has been granted to a session, to the sessions above it, and to the project.
// The project's grants are read each time, since another process may give or revoke one.
func (o *OwnedLog) grants(project *grants.Project) (covers []string) {
	for _, grant := range o.State().Grants {
		covers = append(covers, grant.Covers...)
	}
	if o.parent != nil {
		return append(covers, o.parent.log.grants(o.parent.Project)...)
	}
	kept, _ := project.List() // A damaged grant allows nothing, and "belay grants" names it.
	for _, grant := range kept {
		covers = append(covers, grant.Covers...)
	}
	return covers
}
