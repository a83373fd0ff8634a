package acp

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

// settleRefused gives its result to a call whose approval did not allow it while no agent ran.
// The agent never had that answer, and may well issue the call again, so a person's denial is kept for that.
func (g *guest) settleRefused(ctx context.Context, c state.Call) error {
	result, err := g.t.Pass(ctx, c.ID, nil)
	if err == nil && c.Answer.Decision == session.Deny && c.Request.Kind == "" {
		c.Finished = &result
		g.denials = append(g.denials, c)
	}
	return err
}

// unlessDenied gives a call's way through the gate, or one that repeats a kept denial. It needs the lock.
func (g *guest) unlessDenied(c agent.Call, through way) way {
	i := slices.IndexFunc(g.denials, func(denied state.Call) bool { return g.t.Same(denied, c.Tool, c.Input) })
	if i < 0 {
		return through
	}
	denial := g.denials[i].Finished.Output
	g.denials = slices.Delete(g.denials, i, i+1)
	return func(_ context.Context, id string, _ *tool.Tool) (session.CallFinished, error) {
		result := session.CallFinished{Call: id, Status: session.Denied, Output: denial}
		return result, g.t.Record(result)
	}
}
