package acp

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
)

// denial is a person's refusal of a call, given while no agent ran. It holds once more if the agent issues the same call again.
type denial struct {
	call   state.Call
	result engine.Result
}

// settleRefused settles a call whose approval did not allow it while no agent ran.
// The agent never had that answer, and may well issue the call again, so a person's denial is kept for that.
func (g *guest) settleRefused(ctx context.Context, c state.Call) error {
	result, err := g.t.Pass(ctx, c.ID, nil)
	if err == nil && result.Code == engine.Denied && c.Request.Kind == "" {
		g.denials = append(g.denials, denial{c, result})
	}
	return err
}

// unlessDenied gives a call's way through the gate, or one that repeats a kept denial. It needs the lock.
func (g *guest) unlessDenied(c agent.Call, through way) way {
	i := slices.IndexFunc(g.denials, func(d denial) bool { return g.t.Same(d.call, c.Tool, c.Input) })
	if i < 0 {
		return through
	}
	result := g.denials[i].result
	g.denials = slices.Delete(g.denials, i, i+1)
	return func(_ context.Context, id string, _ *tool.Tool) (engine.Result, error) {
		result.Call = id
		return result, g.t.Record(result.CallFinished)
	}
}
