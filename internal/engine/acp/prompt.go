package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"time"
	"unicode"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// cancelGrace is how long a cancelled prompt may take to end, since its usage comes only then.
const cancelGrace = 2 * time.Second

// exchange is one prompt, and all that the agent does in answer.
type exchange struct {
	ctx       context.Context // The exchange's calls run in this context.
	cancel    func()
	gated     sync.WaitGroup // This counts the calls that are in the gate.
	mayCancel chan struct{}  // This is closed when the agent may be told that its requests are cancelled.
	own       sync.RWMutex   // Each call of one of belay's tools holds a read lock.

	// The guest's lock guards the fields below.
	reply reply
	calls map[string]*call // The keys are the agent's IDs.
	plan  string           // This is the last plan that was logged.
	over  bool

	denied []string // The agent is told of these denials if it stops at them.
	retell bool     // belay has cancelled the prompt, in order to give the agent the reason for a denial.
	failed string   // The agent mentioned this error only in passing.
}

func (x *exchange) takesCalls() bool { return !x.over && x.ctx.Err() == nil }

// prompt sends what the agent has not heard, and records what the agent does until it stops.
func (g *guest) prompt(ctx context.Context) error {
	x := &exchange{mayCancel: make(chan struct{}), calls: map[string]*call{}, plan: g.lastPlan()}
	x.ctx, x.cancel = context.WithCancel(ctx)
	defer x.cancel()
	blocks, err := g.brief(g.t.State())
	if err == nil {
		err = g.t.Record(session.AgentPrompted{Agent: g.Profile.Name, ID: g.id, Model: g.model, Fresh: !g.hasContext})
	}
	if err != nil {
		return err
	}
	g.mu.Lock()
	g.exchange = x
	g.hasContext = true
	g.mu.Unlock()
	g.heard()

	var r response
	responses := g.send(sdk.AgentMethodSessionPrompt, sdk.PromptRequest{SessionId: sdk.SessionId(g.id), Prompt: blocks})
	select {
	case r = <-responses:
		close(x.mayCancel)
	case <-ctx.Done():
		r = g.interrupt(x, responses)
	}
	if err := cmp.Or(context.Cause(ctx), r.err); err != nil {
		g.fail(err)
		g.halt() // The agent must be gone before its calls' changes are recorded.
		return g.abandon(x, r, err)
	}
	return g.conclude(x, r)
}

// cancelLead is how far a cancellation goes ahead of the answers to open requests. An agent
// that took in an answer first would make another request of its model, and not count it.
const cancelLead = 250 * time.Millisecond

// cancel cancels the prompt, and returns once the open requests may be answered. It gives the prompt's
// response if that came first. It does not wait for long, since the agent may have stopped reading.
func (g *guest) cancel(responses <-chan response) (r response, ended bool) {
	sent := make(chan error, 1)
	go func() {
		sent <- g.conn.SendNotification(context.Background(), sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: sdk.SessionId(g.id)})
	}()
	_, _ = receive(sent, cancelGrace) // An agent that cannot be told is stopped soon afterwards.
	return receive(responses, cancelLead)
}

// interrupt cancels the prompt before the open requests are answered, or the agent would take those answers for denials and go on.
func (g *guest) interrupt(x *exchange, responses <-chan response) (r response) {
	if g.isAtFault() {
		close(x.mayCancel)
		return r
	}
	r, ended := g.cancel(responses)
	close(x.mayCancel)
	if !ended {
		r, _ = receive(responses, cancelGrace)
	}
	return r
}

// receive waits up to a limit for a channel to give a value or be closed.
func receive[T any](c <-chan T, limit time.Duration) (value T, inTime bool) {
	select {
	case value = <-c:
		return value, true
	case <-time.After(limit):
		return value, false
	}
}

// end returns once none of an exchange's calls is in the gate. If a result is given, the calls that the agent was running get that result.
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

// abandon records what a prompt that did not end well has cost. Whoever ends or resumes the turn settles the open calls.
func (g *guest) abandon(x *exchange, r response, cause error) error {
	g.end(x, "")
	willPark := errors.Is(cause, engine.ErrUnanswered) // An ending would keep the agent's text, but parking does not.
	return cmp.Or(g.recordUnfinished(x, g.usage(r.result), willPark), cause)
}

// recordUnfinished records the usage of a prompt that gave no answer and, if asked to, what the agent had said.
func (g *guest) recordUnfinished(x *exchange, usage model.Usage, withText bool) error {
	if withText {
		if err := g.step(x, model.StopAborted, nil, model.Usage{}); err != nil {
			return err
		}
	}
	return g.t.Record(session.UsageRecorded{For: "agent", Usage: usage})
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
	_ = json.Unmarshal(r.result, &result) // A result without a reason is refused below.
	stop, answered := map[string]model.Stop{"end_turn": model.StopEnd, "max_tokens": model.StopLength, "refusal": model.StopRefusal}[result.StopReason]
	usage := g.usage(r.result)
	if answered && !x.retell && x.failed == "" {
		return g.step(x, stop, nil, usage)
	}
	if err := g.recordUnfinished(x, usage, true); err != nil {
		return err
	}
	switch {
	case x.retell || result.StopReason == "cancelled" && len(x.denied) > 0:
		g.news = x.denied
		return nil
	case x.failed != "":
		return fault("failed: %s", x.failed)
	case result.StopReason == "max_turn_requests":
		return engine.Fail(session.ReasonMaxSteps, errors.New("the agent has reached its own limit of steps"))
	}
	return fault("stopped with the reason %.80q", result.StopReason)
}

// maxReply is far above any model's limit on output.
const maxReply = 8 << 20

// reply is what the agent has said since the last step was recorded.
type reply struct {
	parts   []*part
	size    int
	message string // This is the ID of the last part's message, if the agent gives IDs.
}

type part struct {
	kind   model.Kind
	text   strings.Builder
	chunks int
}

// update takes a session/update. Between prompts an update is a banner, or a replay of what the log has already.
func (g *guest) update(params json.RawMessage) {
	var n struct{ Update agent.Update }
	if err := json.Unmarshal(params, &n); err != nil {
		if _, oddField := errors.AsType[*json.UnmarshalTypeError](err); !oddField {
			return
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	x, u := g.exchange, n.Update
	switch {
	case x == nil:
	case u.Type == "usage_update":
		g.meter.see(u)
	case u.Type == "agent_message_chunk":
		g.say(x, model.Text, u)
	case u.Type == "agent_thought_chunk":
		g.say(x, model.Reasoning, u)
	case u.Type == "tool_call" || u.Type == "tool_call_update":
		g.report(x, u)
	case u.Type == "plan":
		g.plan(x, u.Entries)
	}
}

func (g *guest) say(x *exchange, kind model.Kind, u agent.Update) {
	if read := g.Profile.Aside; read != nil {
		if aside, is := read(u); is {
			g.meter.exact = state.Sum(g.meter.exact, aside.Usage)
			if aside != (agent.Aside{}) {
				x.failed = aside.Error // A later request that works clears the error.
			}
			return
		}
	}
	r, text := &x.reply, u.Text()
	if text == "" || text == g.banner {
		return
	}
	r.size += len(text)
	if r.size > maxReply {
		g.drop(fault("has said over %d MiB in one reply", maxReply>>20))
		return
	}
	switch last := len(r.parts) - 1; {
	case last < 0 || r.parts[last].kind != kind:
		g.delta(r, session.PhaseEnd, "")
		r.parts = append(r.parts, &part{kind: kind})
		g.delta(r, session.PhaseStart, "")
	case u.MessageID != r.message:
		text = "\n\n" + text
	default:
		text = r.parts[last].withoutRepeat(text)
	}
	r.message = u.MessageID
	p := r.parts[len(r.parts)-1]
	p.text.WriteString(text)
	p.chunks++
	g.delta(r, session.PhaseDelta, text)
}

// withoutRepeat is for agents that send all of their text again, with or without more. Text that a
// model may well say twice is kept: one short chunk, a run such as "haha", or a rule of dashes.
func (p *part) withoutRepeat(text string) string {
	const longChunk = 24
	sofar := p.text.String()
	rest, again := strings.CutPrefix(text, sofar)
	if !again || len(sofar) < 4 {
		return text
	}
	isOneShortChunk := p.chunks == 1 && len(sofar) < longChunk
	isRun := strings.Contains(sofar[1:]+sofar[:len(sofar)-1], sofar)
	if isOneShortChunk || isRun || !strings.ContainsFunc(sofar, unicode.IsLetter) {
		return text
	}
	return rest
}

// delta shows a piece of the last part, if there is one.
func (g *guest) delta(r *reply, phase session.Phase, text string) {
	if last := len(r.parts) - 1; last >= 0 {
		g.t.Delta(session.Delta{Kind: session.DeltaKind(r.parts[last].kind), Phase: phase, Part: last, Text: text})
	}
}

// step records what has been said, and the call that it led to if there is one.
func (g *guest) step(x *exchange, stop model.Stop, call *agent.Call, usage model.Usage) error {
	g.delta(&x.reply, session.PhaseEnd, "")
	step := session.StepFinished{Model: g.model, Stop: stop, Usage: usage}
	for _, p := range x.reply.parts {
		step.Parts = append(step.Parts, model.Part{Kind: p.kind, Text: p.text.String()})
	}
	x.reply = reply{}
	if call != nil {
		step.Parts = append(step.Parts, model.Part{Kind: model.Call, Tool: call.Tool, Input: call.Input})
	}
	if len(step.Parts) == 0 && stop == model.StopAborted {
		return nil
	}
	return g.t.Record(step)
}
