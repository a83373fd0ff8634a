package transcript

import (
	"strings"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/front/paint"
	"github.com/belay/belay/internal/view"
)

// reply is what is live of the model's current reply.
type reply struct {
	reasoning []byte
	thought   bool // The reasoning has been printed.

	markdown *paint.Stream // It is nil until there is text.
	begun    bool          // Some of the text has been printed.

	tool      string // The model is writing a call of this tool.
	arguments int    // It counts the bytes of that call so far.

	progress *view.Item
}

func (t *Transcript) progress(item *view.Item) {
	// Several subagents may run at once, so each has its own line.
	if r := t.find(item.Progress.Call); r != nil && r.Child != "" {
		r.step = strings.TrimPrefix(item.Text, r.Child+": ")
		return
	}
	t.reply.progress = item
}

func (t *Transcript) arguments(c view.Change) {
	switch r := &t.reply; c.Op {
	case view.Opened:
		r.tool, r.arguments = c.Text, 0
	case view.Grew:
		r.arguments += len(c.Added)
	case view.Closed:
		r.tool = ""
	}
}

func (t *Transcript) reasoning(c view.Change) {
	t.reply.reasoning = append(t.reply.reasoning, c.Added...)
	if c.Op == view.Closed {
		t.think(c.Text)
		t.reply.reasoning, t.reply.thought = nil, false
	}
}

func (t *Transcript) text(c view.Change) {
	switch c.Op {
	case view.Grew:
		if !t.reply.thought {
			t.think(string(t.reply.reasoning))
		}
		t.say(c.Added)
	case view.Closed:
		t.endText()
		if c.Reply.Rewritten {
			t.say(c.Text)
			t.endText()
		}
	}
}

// think prints a reply's reasoning, once.
func (t *Transcript) think(text string) {
	text = strings.TrimSpace(text)
	if t.reply.thought || text == "" {
		return
	}
	t.reply.thought = true
	style := t.Theme.Dim.And(t.Theme.Italic)
	whole := func() { t.Block(t.Hang("▾ ", t.Theme.Dim, style, text)...) }
	if t.Unfolded {
		whole()
		return
	}
	t.folded = append(t.folded, whole)
	t.Block(t.Theme.Dim.Draw("▸ ") + style.Draw(paint.Cut("Thought: "+display.Line(text, t.Width+1), t.Width-2)))
}

func (t *Transcript) say(text string) {
	if t.reply.markdown == nil {
		t.reply.markdown = &paint.Stream{}
	}
	t.reply.markdown.Add(text)
	t.answer(t.reply.markdown.Finished(t.Width, t.Theme))
}

func (t *Transcript) answer(lines []string) {
	if len(lines) > 0 && !t.reply.begun {
		t.reply.begun = true
		t.add("")
	}
	t.add(lines...)
}

func (t *Transcript) endText() {
	if t.reply.markdown != nil {
		t.answer(t.reply.markdown.Pending(t.Width, t.Theme))
	}
	t.reply.markdown, t.reply.begun = nil, false
}
