package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// cancelGrace is how long a cancelled prompt may take to end, which is when its usage comes.
const cancelGrace = 2 * time.Second

// exchange is one prompt, and all that the agent does in answer.
type exchange struct {
	ctx     context.Context // of its calls
	cancel  func()
	gated   sync.WaitGroup // the calls that are in the gate
	settled chan struct{}  // closed when the agent may be told that its requests are cancelled
	own     sync.RWMutex   // read-locked by each call of one of belay's tools

	// The guest's lock guards the rest.
	reply reply
	calls map[string]*call // by the agent's IDs
	plan  string           // the last
	over  bool             // no more calls are taken

	denied []string // what to tell the agent, should it stop there
	retell bool     // we cancelled the prompt, to give it the reason for one
	failed string   // an error that it mentioned only in passing
}

// prompt sends what the agent has not heard, and records what it does until it stops.
func (g *guest) prompt(ctx context.Context) error {
	x := &exchange{settled: make(chan struct{}), calls: map[string]*call{}, plan: g.lastPlan()}
	x.ctx, x.cancel = context.WithCancel(ctx)
	defer x.cancel()
	blocks, err := g.brief(g.t.State())
	if err == nil {
		err = g.t.Record(session.AgentPrompted{Agent: g.Profile.Name, ID: g.id, Model: g.model, Fresh: !g.loaded})
	}
	if err != nil {
		return err
	}
	g.mu.Lock()
	g.exchange, g.loaded = x, true
	g.mu.Unlock()
	g.heard()

	var r response
	responses := g.send(sdk.AgentMethodSessionPrompt, sdk.PromptRequest{SessionId: sdk.SessionId(g.id), Prompt: blocks})
	select {
	case r = <-responses:
		close(x.settled)
	case <-ctx.Done():
		r = g.interrupt(x, responses)
	}
	if err := cmp.Or(context.Cause(ctx), r.err); err != nil {
		g.fail(err)
		g.halt() // before the last look at each call's changes
		return g.abandon(x, r, err)
	}
	return g.conclude(x, r)
}

// cancelLead is how far a cancellation goes ahead of the answers to open requests. An agent
// that took in an answer first would make another request of its model, and not count it.
const cancelLead = 250 * time.Millisecond

// cancel returns once the open requests may be answered, with the prompt's response if that came first.
// It does not wait for long, since the agent may have stopped reading.
func (g *guest) cancel(responses <-chan response) (r response, ended bool) {
	sent := make(chan error, 1)
	go func() {
		sent <- g.conn.SendNotification(context.Background(), sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: sdk.SessionId(g.id)})
	}()
	select {
	case <-sent:
	case <-time.After(cancelGrace):
	}
	select {
	case r = <-responses:
		return r, true
	case <-time.After(cancelLead):
		return r, false
	}
}

// interrupt cancels the prompt before it answers the open requests, or the agent would take those for denials and go on.
func (g *guest) interrupt(x *exchange, responses <-chan response) (r response) {
	if g.broken() {
		close(x.settled)
		return r
	}
	r, ended := g.cancel(responses)
	if close(x.settled); ended {
		return r
	}
	select {
	case r = <-responses:
	case <-time.After(cancelGrace):
	}
	return r
}

// end returns once none of an exchange's calls is in the gate. Those that the agent was running get a result if one is given.
func (g *guest) end(x *exchange, result string) {
	g.mu.Lock()
	for _, c := range x.calls {
		if c.timer != nil {
			c.timer.Stop()
		}
		if c.gated == nil && c.Status == "in_progress" && !c.ignored {
			g.observe(x, c)
		}
	}
	x.over = true
	for _, c := range x.calls {
		if result != "" && c.running() {
			c.end(result, false)
			<-c.done
		}
	}
	g.mu.Unlock()
	x.cancel()
	x.gated.Wait()
	g.mu.Lock()
	g.exchange = nil
	g.mu.Unlock()
}

// abandon records what a prompt that did not end well has cost. Its open calls are for whoever ends or takes up the turn.
func (g *guest) abandon(x *exchange, r response, cause error) error {
	g.end(x, "")
	if errors.Is(cause, engine.ErrUnanswered) { // no ending will keep its text
		if err := g.step(x, model.StopAborted, nil, model.Usage{}); err != nil {
			return err
		}
	}
	if err := g.t.Record(session.UsageRecorded{For: "agent", Usage: g.usage(r.result)}); err != nil {
		return err
	}
	return cause
}

// conclude settles what the agent left open, and records its last words.
func (g *guest) conclude(x *exchange, r response) error {
	g.end(x, "The agent finished without saying how this call ended.")
	for _, c := range g.t.State().Turn.Calls {
		if c.Finished != nil {
			continue
		}
		result := engine.Cancelled.Result(c.ID, notRun).CallFinished
		if c.Started != nil {
			result.Output = cutShort
		}
		if err := g.t.Record(result); err != nil {
			return err
		}
	}
	g.held, g.denials = nil, nil
	var result struct{ StopReason string }
	_ = json.Unmarshal(r.result, &result) // one without a reason is refused below
	stop, answered := map[string]model.Stop{"end_turn": model.StopEnd, "max_tokens": model.StopLength, "refusal": model.StopRefusal}[result.StopReason]
	usage := g.usage(r.result)
	if answered && !x.retell && x.failed == "" {
		return g.step(x, stop, nil, usage)
	}
	if err := g.step(x, model.StopAborted, nil, model.Usage{}); err != nil {
		return err
	}
	if err := g.t.Record(session.UsageRecorded{For: "agent", Usage: usage}); err != nil {
		return err
	}
	switch {
	case x.retell || result.StopReason == "cancelled" && len(x.denied) > 0:
		g.news = x.denied
		return nil
	case x.failed != "":
		return broke("failed: %s", x.failed)
	case result.StopReason == "max_turn_requests":
		return engine.Fail(session.ReasonMaxSteps, errors.New("the agent has reached its own limit of steps"))
	}
	return broke("stopped with the reason %.80q", result.StopReason)
}
