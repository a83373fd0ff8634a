package turn

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/guard/policy/grants"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

// Veto is a session's own say on its calls. It can only make the policy stricter, and neither a mode nor a grant overrides it.
type Veto struct {
	Judge    func(policy.Request) policy.Effect // Judge may be nil.
	NoAsking bool                               // NoAsking denies every call that would need approval.
}

// verdict gives the strictest verdict on any part of a call, and on any file that the call names.
func (t *turn) verdict(j job) policy.Verdict {
	if j.parts != nil {
		return t.verdictOnParts(j)
	}
	all := t.verdictOnPath(j)
	for _, path := range j.others {
		j.path, j.request.Path = path, path
		all = stricter(all, t.verdictOnPath(j))
	}
	return all
}

// verdictOnParts gives the reasons of all the parts that have the strictest effect.
func (t *turn) verdictOnParts(j job) (all policy.Verdict) {
	reasons := map[policy.Effect][]string{}
	for _, part := range j.parts {
		part.request.Grants = j.request.Grants
		v := t.verdict(part)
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
func (t *turn) verdictOnPath(j job) policy.Verdict {
	v := t.Policy.Judge(j.request)
	if reliesOnUndo := t.Policy.Mode == policy.ModeAuto && !j.tool.ReadOnly && v.Effect == policy.Allow; reliesOnUndo {
		if why := t.whyNoUndo(j); why != "" {
			v = t.Policy.WithoutUndo().Judge(j.request)
			if v.Effect == policy.Ask {
				v.Reason += "; it could not be undone, because " + why
			}
		}
	}
	own := policy.Allow
	if t.Veto.Judge != nil && !j.tool.Essential {
		own = t.Veto.Judge(j.request)
	}
	switch {
	case own > v.Effect:
		v = policy.Verdict{Effect: own, Reason: "the session's permissions say " + own.String() + " for " + j.request.Tool, Cleared: v.Cleared}
	case own == policy.Ask:
		v.Grants = nil // The next such call would ask all the same.
	}
	if v.Effect == policy.Ask && (t.Veto.NoAsking || t.Policy.Mode == policy.ModeNone) {
		return policy.Verdict{Effect: policy.Deny, Reason: v.Reason + ", which needs an approval that this session may not ask for"}
	}
	return v
}

// Readable implements [engine.Gate].
func (t *turn) Readable(path string) bool {
	j := job{tool: tool.Tool{ReadOnly: true}, request: readRequest(path)}
	return t.verdictOnPath(j).Effect == policy.Allow && !t.Hooks.has(j.request.Tool, session.BeforeCall)
}

// readRequest asks the policy whether a real path may be read.
func readRequest(path string) policy.Request {
	input, _ := json.Marshal(map[string]string{"path": path}) // Strings always encode.
	return policy.Request{Tool: "read", Input: input, ReadOnly: true, Path: path}
}

func (t *turn) grants() []string { return t.owner.grants(t.Project) }

// grants gives all that has been granted to a session, to the sessions above it, and to the project.
// The project's grants are read each time, since another process may give or revoke one.
func (o *Owner) grants(project *grants.Project) (covers []string) {
	for _, grant := range o.State().Grants {
		covers = append(covers, grant.Covers...)
	}
	if o.parent != nil {
		return append(covers, o.parent.grants()...)
	}
	kept, _ := project.List() // A damaged grant allows nothing, and "belay grants" names it.
	for _, grant := range kept {
		covers = append(covers, grant.Covers...)
	}
	return covers
}
