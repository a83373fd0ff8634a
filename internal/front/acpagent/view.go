package acpagent

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"iter"
	"strings"
	"sync"

	"github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// view turns a session's events and deltas into the editor's updates, the same way live and from the log.
type view struct {
	cwd      string
	send     func(acp.SessionUpdate)
	window   func() int
	replaced func(list string) (diff string) // given a list of changes

	mu       sync.Mutex // guards the order of updates, and all below
	moved    sync.Cond  // signalled when seq changes
	seq      int64      // of the last event shown
	history  bool       // the log is being replayed
	streamed map[session.DeltaKind]*strings.Builder
	inText   bool  // the last update was the agent's text
	used     int64 // tokens in the context
	hosted   bool  // an external agent runs the turn: its usage is that of many requests, and no size
	calls    map[acp.ToolCallId]*call
}

func newView(t *thread) *view {
	v := &view{cwd: t.cwd, window: func() int { return t.current().Window }, calls: map[acp.ToolCallId]*call{}}
	v.replaced = func(list string) string {
		return t.client.Replaced(context.Background(), string(t.id), list)
	}
	v.streamed = map[session.DeltaKind]*strings.Builder{session.DeltaText: {}, session.DeltaReasoning: {}}
	v.moved.L, v.send = &v.mu, func(u acp.SessionUpdate) {
		v.inText = u.AgentMessageChunk != nil || v.inText && u.UsageUpdate != nil
		t.send(u)
	}
	return v
}

func (v *view) replay(log iter.Seq2[session.Event, error]) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.history = true
	defer func() { v.history, v.inText = false, false }()
	for e, err := range log {
		if err != nil {
			return err
		}
		v.event(e)
	}
	return nil
}

func (v *view) see(u session.Update) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch u := u.(type) {
	case session.Event:
		v.event(u)
	case session.Delta:
		if u.Kind == session.DeltaOutput || u.Kind == session.DeltaProgress {
			v.output(u)
		} else if streamed := v.streamed[u.Kind]; streamed != nil {
			v.say(u.Kind, u.Text)
			streamed.WriteString(u.Text)
		}
	}
}

func (v *view) event(e session.Event) {
	switch b := e.Body.(type) {
	case session.TurnStarted:
		v.closeCalls()
		if v.hosted = false; v.history || b.Input != 0 {
			v.user(b.Prompt, b.Images)
		}
	case session.InputDelivered:
		v.user(b.Text, b.Images)
	case session.AgentPrompted:
		v.hosted, v.used = true, 0
	case session.StepFinished:
		v.step(b)
	case session.TurnFinished:
		if v.usage(b.SessionUsage.Cost); v.history && b.Outcome != session.Completed {
			v.remark(fmt.Sprintf("Turn %s: %s", b.Outcome, cmp.Or(b.Error, string(b.Reason))))
		}
	case session.StepRetried, session.ModelSwitched:
		v.restart(display.Setback(b))
	case session.ContextCompacted:
		v.used = b.TokensAfter
		v.remark("The context was compacted.")
	default:
		if text := warning(b); text != "" {
			v.remark("Warning: " + text)
		}
		v.callEvent("", b)
	}
	v.seq = e.Seq
	v.moved.Broadcast()
}

func warning(b session.Body) string {
	switch b := b.(type) {
	case session.Warned:
		return b.Message
	case session.InstructionsLoaded:
		return strings.Join(b.Warnings, "; ")
	case session.CheckpointSkipped, session.ImagesDropped, session.DocumentsDropped:
		return display.Setback(b)
	case session.HookFinished:
		if b.Error != "" || b.Block != "" && b.Call == "" {
			return fmt.Sprintf("the hook %q on %s says: %s", b.Hook, b.On, cmp.Or(b.Error, b.Block))
		}
	}
	return ""
}

func (v *view) user(text string, images []model.Image) {
	v.send(acp.UpdateUserMessageText(text))
	for _, image := range images {
		v.send(acp.UpdateUserMessage(imageBlock(image)))
	}
}

// maxImage keeps an update within what clients read as one line.
const maxImage = 4 << 20

func imageBlock(image model.Image) acp.ContentBlock {
	if len(image.Data) == 0 || len(image.Data) > maxImage {
		return acp.TextBlock("[image]")
	}
	return acp.ImageBlock(base64.StdEncoding.EncodeToString(image.Data), image.MediaType)
}

func (v *view) say(kind session.DeltaKind, text string) {
	switch {
	case text == "":
	case kind == session.DeltaReasoning:
		v.send(acp.UpdateAgentThoughtText(text))
	case v.inText && v.streamed[kind].Len() == 0: // editors join chunks into one message
		v.send(acp.UpdateAgentMessageText("\n\n" + text))
	default:
		v.send(acp.UpdateAgentMessageText(text))
	}
}

// step sends what the deltas did not: a slow editor misses some, and the log has none.
func (v *view) step(b session.StepFinished) {
	for _, kind := range []session.DeltaKind{session.DeltaReasoning, session.DeltaText} {
		whole := ""
		for _, p := range b.Parts {
			if string(p.Kind) == string(kind) {
				whole += p.Text
			}
		}
		if rest, continued := strings.CutPrefix(whole, v.streamed[kind].String()); continued {
			v.say(kind, rest)
		}
		v.streamed[kind].Reset()
	}
	for _, p := range b.Parts {
		if p.Kind == model.Call {
			v.announce(callID("", p.Call), p.Tool, p.Input)
		}
	}
	if used := tokens(b.Usage); used > 0 && !v.hosted {
		if v.used = used; !v.history {
			v.usage(nil)
		}
	}
}

// usage needs a size, and an editor would show a made-up one as a fact.
func (v *view) usage(cost *float64) {
	u := acp.SessionUsageUpdate{Used: v.used, Size: int64(v.window())}
	if cost != nil {
		u.Cost = &acp.Cost{Amount: *cost, Currency: "USD"}
	}
	if u.Size > 0 && u.Used > 0 {
		v.send(acp.SessionUpdate{UsageUpdate: &u})
	}
}

// restart says why a reply begins again, since text that was sent cannot be taken back.
func (v *view) restart(why string) {
	for _, streamed := range v.streamed {
		streamed.Reset()
	}
	if !v.history {
		v.remark(why)
	}
}

// note is belay's own word to the person.
func (v *view) note(text string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.remark(text)
}

func (v *view) remark(text string) {
	v.say(session.DeltaText, "> "+strings.ReplaceAll(text, "\n", "\n> "))
}
