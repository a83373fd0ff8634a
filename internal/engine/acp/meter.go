package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

const totalsLimit = 30 * time.Second

// meter holds what an agent has reported and the log does not have yet.
type meter struct {
	exact model.Usage // The agent has reported this for single requests.

	cost, counted float64 // These are the agent's running total, and how much of that total this process has recorded.

	// The size of the agent's context is no spending, but each request sends the whole context, which allows a guess.
	used, before int64
	guess        model.Usage
}

func (m *meter) see(u agent.Update) {
	m.used = u.Used
	if u.Cost.Currency == "USD" {
		m.cost = u.Cost.Amount
	}
}

// request adds a guess at the agent's last request. It assumes that the context of the request before was cached.
func (m *meter) request() {
	if m.used > 0 {
		cached := min(m.before, m.used)
		m.guess = m.guess.Plus(model.Usage{Input: m.used - cached, CacheRead: cached})
		m.before, m.used = m.used, 0
	}
}

// takeExact gives the usage for a step that is not the last.
func (g *guest) takeExact() model.Usage {
	u := g.meter.exact
	if u != (model.Usage{}) {
		g.meter.exact, g.meter.used = model.Usage{}, 0
	}
	return g.priced(u)
}

func (g *guest) priced(u model.Usage) model.Usage {
	if u == (model.Usage{}) {
		return u
	}
	return g.Price(g.model, u)
}

// usage gives all that is unrecorded at the end of a prompt, whose result may be missing.
func (g *guest) usage(result json.RawMessage) model.Usage {
	m, read := &g.meter, agent.ResultUsage
	if g.Profile.Usage != nil {
		read = g.Profile.Usage
	}
	m.request()
	u := state.Sum(m.exact, read(result))
	if u == (model.Usage{}) && g.Profile.UsedIsSpent {
		u.Input = m.guess.Input + m.guess.CacheRead
	}
	u.Cost = cmp.Or(u.Cost, g.newCost())
	if totals, ok := g.totals(); ok {
		u = totals
	}
	*m = meter{counted: max(m.cost, m.counted), before: m.before}
	return g.priced(u)
}

// newCost gives the part of the agent's running cost that the log does not have, or nil if there is none.
func (g *guest) newCost() *float64 {
	counted := *g.t.State().Agent.Usage.Cost
	if g.meter.cost < counted {
		counted = g.meter.counted
	}
	if g.meter.cost <= counted {
		return nil
	}
	return new(g.meter.cost - counted)
}

// totals asks the agent for its running totals, if it keeps any, and takes off what the log has counted.
func (g *guest) totals() (u model.Usage, ok bool) {
	if g.Profile.Totals == nil {
		return u, false
	}
	ctx, stop := context.WithTimeout(context.WithoutCancel(g.life), totalsLimit)
	defer stop()
	words, read := g.Profile.Totals(g.Profile.Command, g.id)
	printed, err := g.output(ctx, g.command(words))
	if err == nil {
		u, err = read([]byte(printed))
	}
	if err != nil { // If the warning cannot be logged, the next step fails too.
		_ = g.t.Record(session.Warned{Topic: "agent usage", Message: "the agent's usage may be too low, since its totals could not be read: " + err.Error()})
		return u, false
	}
	had := g.t.State().Agent.Usage
	u.Input, u.Output = max(0, u.Input-had.Input), max(0, u.Output-had.Output)
	u.CacheRead, u.CacheWrite = max(0, u.CacheRead-had.CacheRead), max(0, u.CacheWrite-had.CacheWrite)
	if u.Cost != nil {
		u.Cost = new(max(0, *u.Cost-*had.Cost))
	}
	return u, true
}

// overBudget is asked when a step begins, and goes by the best figures that there are so far.
func (g *guest) overBudget() error {
	if g.meter.exact != (model.Usage{}) {
		return engine.OverBudget(g.t.Budget())
	}
	g.meter.request()
	s, pending := g.t.Budget(), g.meter.guess
	pending.Cost = g.newCost()
	if s.Settings.MaxTokens > 0 || s.Settings.MaxCost > 0 {
		if totals, ok := g.totals(); ok {
			pending = totals
		}
	}
	s.Turn.Usage = state.Sum(s.Turn.Usage, g.priced(pending))
	return engine.OverBudget(s)
}
