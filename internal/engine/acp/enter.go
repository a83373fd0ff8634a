package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

// gated is a call that is in the log, and on its way through the gate.
type gated struct {
	agent.Call
	withdraw func()

	done   chan struct{} // This is closed once result and err are set.
	result engine.Result
	err    error
}

// gateFunc is [engine.Gate.Pass] or [engine.Gate.Observe].
type gateFunc func(ctx context.Context, call string, as *tool.Tool) (engine.Result, error)

var errNoPrompt = errors.New("no prompt is running")

// enter logs a call, and takes it through the gate in the background. It needs the lock.
func (g *guest) enter(x *exchange, c agent.Call, as *tool.Tool, through gateFunc) *gated {
	ctx, withdraw := context.WithCancel(x.ctx)
	p := &gated{Call: c, withdraw: withdraw, done: make(chan struct{})}
	id, err := g.log(x, c)
	x.gated.Go(func() {
		defer close(p.done)
		defer withdraw()
		if err == nil {
			p.result, err = through(ctx, id, as)
		}
		p.err = err
		switch {
		case err == nil || x.ctx.Err() != nil:
		case ctx.Err() != nil:
			p.result = engine.Cancelled.Result(id, "The agent withdrew this call.")
			p.err = g.t.Record(p.result.CallFinished)
			if p.err != nil {
				g.fail(p.err)
			}
		case errors.Is(err, engine.ErrUnanswered):
			x.own.Lock() // Parking would lose the results of belay's own tools that are still running.
			defer x.own.Unlock()
			fallthrough
		default:
			g.fail(err)
		}
	})
	return p
}

// log records a call and gives its ID. A call that repeats a held one takes that call's ID, and so its approval.
func (g *guest) log(x *exchange, c agent.Call) (id string, _ error) {
	g.sent.Store(0)
	if i := slices.IndexFunc(g.held, func(held state.Call) bool { return g.t.Same(held, c.Tool, c.Input) }); i >= 0 {
		id = g.held[i].ID
		g.held = slices.Delete(g.held, i, i+1)
		return id, g.step(x, model.StopAborted, nil, model.Usage{})
	}
	s := g.t.State()
	if len(s.Turn.Calls) >= maxCalls {
		return "", fault("has made %d calls while one stays open", maxCalls)
	}
	if beginsStep := s.Turn.StepIsOver() || len(s.Turn.Calls) == len(g.held); beginsStep {
		if err := cmp.Or(engine.Looping(s), g.overBudget()); err != nil {
			g.fail(err) // The call is logged all the same, since it may be running.
		}
	}
	if err := g.step(x, model.StopEnd, &c, g.takeExact()); err != nil {
		return "", err
	}
	calls := g.t.State().Turn.Calls
	return calls[len(calls)-1].ID, nil
}

const maxCalls = 5000

// unlessDenied gives the way for a call to pass the gate, unless a kept denial settles the call. It needs the lock.
func (g *guest) unlessDenied(c agent.Call) gateFunc {
	i := slices.IndexFunc(g.denials, func(d denial) bool { return g.t.Same(d.call, c.Tool, c.Input) })
	if i < 0 {
		return g.t.Pass
	}
	result := g.denials[i].result
	g.denials = slices.Delete(g.denials, i, i+1)
	return func(_ context.Context, id string, _ *tool.Tool) (engine.Result, error) {
		result.Call = id
		return result, g.t.Record(result.CallFinished)
	}
}

// perform takes a call that belay carries out through the gate. If as is nil, the call is to one of the offered tools.
func (g *guest) perform(ctx context.Context, c agent.Call, as *tool.Tool) (engine.Result, error) {
	p, x, err := g.begin(c, as)
	if err != nil {
		return engine.Result{}, err
	}
	defer context.AfterFunc(ctx, p.withdraw)()
	<-p.done
	if p.err != nil {
		<-x.mayCancel
	}
	return p.result, p.err
}

func (g *guest) begin(c agent.Call, as *tool.Tool) (*gated, *exchange, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	x := g.exchange
	if x == nil || !x.takesCalls() {
		return nil, nil, errNoPrompt
	}
	for _, reported := range x.calls { // The agent's own report of this call would be a second call in the log.
		reported.ignored = reported.ignored || reported.gated == nil && g.describes(&reported.Report, c, as == nil)
	}
	pass := g.unlessDenied(c)
	return g.enter(x, c, as, func(ctx context.Context, id string, as *tool.Tool) (engine.Result, error) {
		if as == nil {
			x.own.RLock()
			defer x.own.RUnlock()
		}
		return pass(ctx, id, as)
	}), x, nil
}

// describes reports whether a report is of a call that the agent has asked belay to carry out.
func (g *guest) describes(r *agent.Report, c agent.Call, offered bool) bool {
	said := r.Call(g.Sandbox.Dir())
	if offered { // Each agent has its own way to name an MCP tool.
		return said.Command == "" && len(said.Paths) == 0 && strings.Contains(r.Name+" "+r.Title, c.Tool)
	}
	return said.ReadOnly == c.ReadOnly && said.Command == c.Command && (c.Command != "" || slices.Equal(said.Paths, c.Paths))
}

// standIn is the tool that the gate sees for a call of the agent's own.
func standIn(c agent.Call, run func(context.Context, tool.Call) (tool.Result, error)) *tool.Tool {
	action := tool.Action{Command: c.Command, Preview: c.Diff, Foreign: true, Run: run}
	if len(c.Paths) > 0 {
		action.Path, action.Others = c.Paths[0], c.Paths[1:]
	}
	if len(c.Paths) > 0 && !c.ReadOnly { // A change ties the approval to the file's content.
		action.Change = func(old tool.File) ([]byte, error) {
			if c.Content != nil {
				return []byte(*c.Content), nil
			}
			return old.Data, nil
		}
	}
	if c.Harmless {
		action.Need = tool.Never
	}
	return &tool.Tool{
		Tool: model.Tool{Name: c.Tool}, ReadOnly: c.ReadOnly, Unchecked: true,
		Prepare: func(json.RawMessage) (tool.Action, error) { return action, nil },
	}
}

// lastPlan gives the arguments of the last plan in the log, which an agent may send again with each prompt.
func (g *guest) lastPlan() string {
	for _, m := range slices.Backward(g.t.State().Messages) {
		for _, p := range slices.Backward(m.Parts) {
			if p.Kind == model.Call && p.Tool == g.Plan.Name {
				return string(p.Input)
			}
		}
	}
	return ""
}

// plan logs a plan that has changed, as a call that belay's own loop would make.
func (g *guest) plan(x *exchange, steps []agent.Step) {
	c := agent.Plan(steps)
	if isNew := string(c.Input) != cmp.Or(x.plan, string(agent.Plan(nil).Input)); isNew && x.takesCalls() {
		x.plan = string(c.Input)
		<-g.enter(x, c, &g.Plan, g.t.Observe).done
	}
}
