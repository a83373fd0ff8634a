package acp

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/tool"
)

// askGrace is how long a call may be in progress before it counts as unasked. Some agents report progress first, and then ask.
const askGrace = 3 * time.Second

// call is a call that the agent carries out. It enters the log when the agent asks, or is seen to have begun.
type call struct {
	agent.Report
	ignored bool // The reports are not logged, because belay carries the call out itself or the call has ended.
	timer   *time.Timer
	*attempt
	*gated
}

// attempt is the gate's side of a call: a run that does nothing but wait for the agent to report the result.
type attempt struct {
	asked   bool // The agent asked for permission.
	spawned bool // belay has run the call's command in a terminal.

	began chan struct{} // This is closed once at is set.
	at    tool.Call
	shown string // This much of the output has been passed on.

	ended   chan struct{} // This is closed once result and failure are set.
	once    sync.Once
	result  tool.Result
	failure error
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (c *call) running() bool { return c.gated != nil && closed(c.began) && !closed(c.done) }

func (a *attempt) end(text string, failed bool) {
	a.once.Do(func() {
		a.result.Text = text
		if failed {
			a.failure = errors.New("") // The text says why.
		}
		close(a.ended)
	})
}

// admit sends a call to the gate, in the form in which the agent has reported it so far. It needs the lock.
func (g *guest) admit(x *exchange, c *call, asked bool, through gateFunc) {
	a := &attempt{asked: asked, began: make(chan struct{}), ended: make(chan struct{})}
	run := func(ctx context.Context, at tool.Call) (tool.Result, error) {
		a.at = at
		close(a.began)
		select {
		case <-a.ended:
			return a.result, a.failure
		case <-g.exited: // If the run ended sooner, the checkpoint would miss what the agent writes as it stops.
			<-ctx.Done()
			return tool.Result{}, context.Cause(ctx)
		}
	}
	reported := c.Report.Call(g.Sandbox.Dir())
	c.attempt = a
	c.gated = g.enter(x, reported, standIn(reported, run), through)
}

// observe logs a call that the agent has begun without asking. It needs the lock.
func (g *guest) observe(x *exchange, c *call) {
	g.admit(x, c, false, g.t.Observe)
	select {
	case <-c.began:
	case <-c.done:
	}
}

// track finds or adds the call that a report is about. It needs the lock.
func (g *guest) track(x *exchange, r *agent.Report, announces bool) *call {
	if g.Profile.Mend != nil {
		g.Profile.Mend(r)
	}
	c := x.calls[r.ID]
	if c != nil && announces {
		if _, _, ended := c.Result(); ended {
			c = nil // The agent is using the ID again.
		}
	}
	if c == nil {
		c = &call{}
		x.calls[r.ID] = c
	}
	c.Merge(*r)
	c.ignored = c.ignored || g.isOurs(c)
	return c
}

// isOurs reports whether a call is to one of belay's tools.
func (g *guest) isOurs(c *call) bool {
	var names []string
	for _, t := range g.tools {
		names = append(names, t.Name)
	}
	return c.Ours(names)
}

// report takes a tool_call or its update. It returns when any result is in the log, so that whatever the agent sends next is logged after it.
func (g *guest) report(x *exchange, u agent.Update) {
	if !x.takesCalls() {
		return
	}
	c := g.track(x, &u.Report, u.Type == "tool_call")
	text, failed, ended := u.Result()
	switch printed := u.Printed(); {
	case c.ignored || c.gated != nil:
	case ended || printed != "":
		g.observe(x, c)
	default:
		g.expect(x, c)
	}
	if c.running() && c.spawned { // belay ran the command, and has all of its output.
		text = ""
	} else if c.running() {
		c.show(u)
	}
	if ended && c.gated != nil {
		c.end(strings.TrimPrefix(text, c.shown), failed)
		if !closed(c.began) {
			c.withdraw()
		}
		<-c.done
	}
	if ended {
		c.Report = agent.Report{ID: c.ID, Status: c.Status} // This is enough to recognise a repeated report.
		c.ignored = true
	}
}

// show passes on what an update adds to a running call's output.
func (c *call) show(u agent.Update) {
	printed := u.Printed()
	if rest, all := strings.CutPrefix(u.Shown(), c.shown); all && u.Status == "in_progress" && c.Command != "" {
		printed += rest // This agent sends all of the output so far.
	}
	_, _ = io.WriteString(c.at.Output, printed)
	if len(c.shown) < tool.MaxText*16 {
		c.shown += printed
	}
}

// expect logs a call that is in progress and silent, unless the agent asks about it first.
func (g *guest) expect(x *exchange, c *call) {
	if c.Status != "in_progress" || c.timer != nil {
		return
	}
	if len(g.Profile.Asks) == 0 {
		g.observe(x, c)
		return
	}
	c.timer = time.AfterFunc(askGrace, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if c.gated == nil && !c.ignored && x.takesCalls() {
			g.observe(x, c)
		}
	})
}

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
