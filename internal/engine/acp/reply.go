package acp

import (
	"encoding/json"
	"errors"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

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
