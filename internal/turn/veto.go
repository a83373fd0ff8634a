package turn

import "github.com/belay/belay/internal/guard/policy"

// Veto is a session's own say on its calls, which can only make the policy stricter.
// Neither a mode nor a grant overrides it.
type Veto struct {
	Judge    func(policy.Request) policy.Effect // may be nil
	NoAsking bool                               // whatever would ask is denied
}

// tighten gives the stricter of the policy's verdict and the session's own.
func (t *turn) tighten(v policy.Verdict, r policy.Request) policy.Verdict {
	own := policy.Allow
	// A session that allows only the tools that it names must still be able to load them.
	if t.Veto.Judge != nil && !t.isLoader(r.Tool) {
		own = t.Veto.Judge(r)
	}
	switch {
	case own > v.Effect:
		v = policy.Verdict{Effect: own, Reason: "the session's permissions say " + own.String() + " for " + r.Tool, Cleared: v.Cleared}
	case own == policy.Ask:
		v.Grants = nil // the next such call would ask all the same
	}
	if v.Effect == policy.Ask && (t.Veto.NoAsking || t.Policy.Mode == policy.ModeNone) {
		return policy.Verdict{Effect: policy.Deny, Reason: v.Reason + ", which needs an approval that this session may not ask for"}
	}
	return v
}
