package acp

import (
	"context"
	"slices"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/settings/agent"
)

type permissionRequest struct {
	ToolCall agent.Report
	Options  []sdk.PermissionOption
}

func (r permissionRequest) find(kind sdk.PermissionOptionKind) int {
	return slices.IndexFunc(r.Options, func(o sdk.PermissionOption) bool { return o.Kind == kind })
}

// choose picks the option of a kind, or cancels the request if there is none.
// belay never picks "always", after which the agent would no longer ask.
func (r permissionRequest) choose(kind sdk.PermissionOptionKind) (sdk.RequestPermissionResponse, error) {
	if i := r.find(kind); i >= 0 {
		return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeSelected(r.Options[i].OptionId)}, nil
	}
	return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeCancelled()}, nil
}

// permit takes a call through the gate, and allows it once its start is in the log.
func (g *guest) permit(ctx context.Context, r permissionRequest) (sdk.RequestPermissionResponse, error) {
	const cancelled = ""
	x, a, p := g.ask(r.ToolCall)
	if x == nil {
		return r.choose(cancelled)
	}
	if p == nil {
		return r.choose(sdk.PermissionOptionKindAllowOnce)
	}
	defer context.AfterFunc(ctx, p.withdraw)()
	select {
	case <-a.began:
		if r.find(sdk.PermissionOptionKindAllowOnce) < 0 {
			a.end("This call did not run, because the agent offers no way to allow it only once.", true)
			<-p.done
		}
		return r.choose(sdk.PermissionOptionKindAllowOnce)
	case <-p.done:
	}
	if p.err != nil {
		<-x.mayCancel
		return r.choose(cancelled)
	}
	if g.denied(x, p) {
		g.cancel(nil)
	}
	return r.choose(sdk.PermissionOptionKindRejectOnce)
}

// ask sends the call of a request to the gate. It gives no exchange if no prompt is running, and no call if the call needs no more permission.
func (g *guest) ask(r agent.Report) (*exchange, *attempt, *gated) {
	g.mu.Lock()
	defer g.mu.Unlock()
	x := g.exchange
	if x == nil {
		return nil, nil, nil
	}
	r.Status = ""
	c := g.track(x, &r, true)
	inputMayFollow := func() bool { return g.Profile.LateInput && (c.Status == "" || c.Status == "pending") }
	for wait := time.Second; inputMayFollow() && wait > 0; wait -= 10 * time.Millisecond {
		g.mu.Unlock()
		time.Sleep(10 * time.Millisecond)
		g.mu.Lock()
	}
	switch {
	case !x.takesCalls():
		return nil, nil, nil
	case g.isOurs(c): // The gate judges the call when it reaches belay's MCP server.
		return x, nil, nil
	case c.running() && c.asked && string(c.Report.Call(g.Sandbox.Dir()).Input) == string(c.gated.Input):
		return x, nil, nil
	case c.running():
		c.end("The agent asked before it went on.", false)
		<-c.done
	}
	c.ignored = false
	g.admit(x, c, true, g.unlessDenied(c.Report.Call(g.Sandbox.Dir())))
	return x, c.attempt, c.gated
}

// denied notes a denial, and reports whether the prompt should end now. ACP cannot carry a denial's reason, so a reason needs a prompt of its own.
func (g *guest) denied(x *exchange, p *gated) (endPrompt bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if x.over {
		return false
	}
	x.denied = append(x.denied, resultOf(p.Tool, p.Input, p.result.Output))
	if !p.result.HasReason {
		return false
	}
	x.retell = true
	return len(g.t.State().Turn.Calls) == 0
}
