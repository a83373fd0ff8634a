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

	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// feed turns the items of a session into the editor's updates, the same way live and from the log.
type feed struct {
	cwd      string
	out      func(acp.SessionUpdate)
	window   func() int
	replaced func(list string) (diff string) // replaced is given the hash of a list of changes.

	mu        sync.Mutex // mu guards the order of updates, and all the fields below.
	moved     sync.Cond  // moved is signalled when seq changes.
	seq       int64      // seq is that of the last event shown.
	fold      view.Fold
	history   bool // The log is being replayed.
	inText    bool // The last update was the agent's text.
	streaming bool // Some of the current reply's text has been sent.
	calls     map[acp.ToolCallId]*call
}

func newFeed(t *thread) *feed {
	f := &feed{cwd: t.cwd, out: t.send, window: func() int { return t.current().Window }, calls: map[acp.ToolCallId]*call{}}
	f.replaced = func(list string) string { return t.sessions.Replaced(context.Background(), string(t.id), list) }
	f.moved.L = &f.mu
	return f
}

func (f *feed) send(u acp.SessionUpdate) {
	if u.UsageUpdate == nil {
		f.inText = u.AgentMessageChunk != nil
	}
	f.out(u)
}

func (f *feed) replay(log iter.Seq2[session.Event, error]) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.history = true
	defer func() { f.history, f.inText = false, false }()
	for e, err := range log {
		if err != nil {
			return err
		}
		f.apply(e)
	}
	return nil
}

func (f *feed) see(u session.Update) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.apply(u)
}

func (f *feed) apply(u session.Update) {
	for _, c := range f.fold.Apply(u) {
		f.change(c)
	}
	if e, ok := u.(session.Event); ok {
		f.seq = e.Seq
		f.moved.Broadcast()
	}
}

func (f *feed) change(c view.Change) {
	switch c.Kind {
	case view.KindPrompt:
		if !c.Prompt.Steering {
			f.closeCalls()
		}
		if sentByEditor := !f.history && !c.Prompt.Steering && c.Prompt.Input == 0; !sentByEditor {
			f.user(c.Text, c.Prompt.Images)
		}
	case view.KindReasoning:
		if c.Op == view.Grew {
			f.send(acp.UpdateAgentThoughtText(c.Added))
		}
	case view.KindText:
		switch c.Op {
		case view.Grew:
			f.say(c.Added)
			f.streaming = true
		case view.Closed:
			f.streaming = false
		}
	case view.KindProgress:
		f.output(callID("", c.Progress.Call), c.Text+"\n")
	case view.KindCall:
		f.call(callID("", c.Call.ID), c)
	case view.KindStep:
		if c.Step.Context > 0 && !c.Step.Summary && !f.history {
			f.usage(nil)
		}
	case view.KindNotice:
		// History has no text that broke off, and so needs no word on why it did.
		if c.Notice.Editor != "" && (!f.history || !c.Notice.Passing) {
			f.remark(c.Notice.Editor)
		}
	case view.KindEnding:
		f.usage(c.Ending.SessionUsage.Cost)
		if f.history && c.Ending.Outcome != session.Completed {
			f.remark(fmt.Sprintf("Turn %s: %s", c.Ending.Outcome, cmp.Or(c.Ending.Error, string(c.Ending.Reason))))
		}
	}
}

func (f *feed) user(text string, images []model.Image) {
	f.send(acp.UpdateUserMessageText(text))
	for _, image := range images {
		f.send(acp.UpdateUserMessage(imageBlock(image)))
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

// say starts a new paragraph unless it continues a reply, since editors join chunks into one message.
func (f *feed) say(text string) {
	if f.inText && !f.streaming {
		text = "\n\n" + text
	}
	f.send(acp.UpdateAgentMessageText(text))
}

// usage sends nothing unless the window's size is known, since an editor would show a guess as a fact.
func (f *feed) usage(cost *float64) {
	u := acp.SessionUsageUpdate{Used: f.fold.Context(), Size: int64(f.window())}
	if cost != nil {
		u.Cost = &acp.Cost{Amount: *cost, Currency: "USD"}
	}
	if u.Size > 0 && u.Used > 0 {
		f.send(acp.SessionUpdate{UsageUpdate: &u})
	}
}

// note is belay's own word to the person.
func (f *feed) note(text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.remark(text)
}

func (f *feed) remark(text string) {
	f.say("> " + strings.ReplaceAll(text, "\n", "\n> "))
}
