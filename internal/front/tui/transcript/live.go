package transcript

import (
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/front/paint"
	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Beat is how often the spinner moves.
const Beat = 100 * time.Millisecond

func (t *Transcript) spinner(now time.Time) string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return t.Theme.Accent.Draw(string(frames[now.UnixMilli()/Beat.Milliseconds()%int64(len(frames))]))
}

// Live draws what is not finished: the end of the reply, and the calls that run.
func (t *Transcript) Live(now time.Time) (lines []string) {
	r := &t.reply
	if r.markdown != nil {
		lines = r.markdown.Pending(t.Width, t.Theme)
		if !r.begun {
			lines = append([]string{""}, lines...)
		}
	} else if len(r.reasoning) > 0 {
		rows := 3
		if t.Unfolded {
			rows = 12
		}
		// Only the end is wrapped, from a place that seldom moves, so that the rows stay put.
		const stride = 4096
		text := strings.TrimSpace(strings.ToValidUTF8(string(r.reasoning[max(0, len(r.reasoning)/stride-1)*stride:]), ""))
		lines = append([]string{""}, Last(t.Hang("  ", t.Theme.Dim, t.Theme.Dim.And(t.Theme.Italic), text), rows)...)
	}
	for _, call := range t.running {
		lines = append(lines, "", t.heading(t.spinner(now), call.Call))
		lines = append(lines, t.Recent(&call.output)...)
		if call.step != "" {
			lines = append(lines, t.Theme.Dim.Draw("  ↳ "+t.clip(display.Line(call.step, 200))))
		}
	}
	return lines
}

// Recent draws the latest lines of a command that runs.
func (t *Transcript) Recent(output *Tail) (lines []string) {
	if text := strings.TrimRight(output.String(), "\r\n"); text != "" {
		for _, line := range Last(strings.Split(text, "\n"), outputLines) {
			lines = append(lines, t.Theme.Dim.Draw("  │ "+t.clip(display.Tidy(line))))
		}
	}
	return lines
}

// Busy draws a line that says what is being waited for.
func (t *Transcript) Busy(what string, since, now time.Time) string {
	return paint.Cut(t.spinner(now)+" "+what+t.Theme.Dim.Draw(" · "+elapsed(now.Sub(since).Truncate(time.Second))+" · esc interrupts"), t.Width)
}

// Activity is [Transcript.Busy] for the open turn.
func (t *Transcript) Activity(now time.Time) string {
	r, what := &t.reply, "Working"
	switch p := r.progress; {
	case t.State.Turn.Cancelled:
		what = "Interrupting"
	case p != nil && p.Progress.Total > 0:
		const cells = 10
		percent := int(min(100, max(0, 100*p.Progress.Done/p.Progress.Total)))
		bar := t.Theme.Accent.Draw(strings.Repeat("━", percent/cells)) + t.Theme.Dim.Draw(strings.Repeat("─", cells-percent/cells))
		what = fmt.Sprintf("%s %s %d%%", display.Line(p.Text, 40), bar, percent)
	case p != nil && p.Text != "":
		what = display.Line(p.Text, 60)
	case r.tool != "":
		what = fmt.Sprintf("Preparing %s (%sB)", display.Line(r.tool, 40), view.Count(int64(r.arguments)))
	case r.markdown == nil && len(r.reasoning) > 0:
		what = "Thinking"
	}
	return t.Busy(what, t.began, now)
}

// Queue draws the input that has yet to reach the model.
func (t *Transcript) Queue() (lines []string) {
	for _, in := range t.State.Queue {
		kind := "steering"
		if in.Delivery == session.NextTurn {
			kind = "queued"
		}
		lines = append(lines, paint.Cut(t.Theme.Dim.Draw("  ↳ "+kind+": ")+display.Line(in.Text, t.Width+1), t.Width))
	}
	return lines
}

// Status draws the model at the left, and at the right the context used, the cache hits and the cost.
func (t *Transcript) Status(name string, window int) string {
	var facts []string
	dim := t.Theme.Dim
	if used := t.Context(); used > 0 && window > 0 {
		style := dim
		if 100*used/int64(window) >= 80 {
			style = t.Theme.Warn
		}
		facts = append(facts, style.Draw(view.Count(used)+"/"+view.Count(int64(window))+" tokens"))
	} else if used > 0 {
		facts = append(facts, dim.Draw(view.Count(used)+" tokens"))
	}
	u := t.State.Usage
	if in := u.Input + u.CacheRead + u.CacheWrite; in > 0 {
		facts = append(facts, dim.Draw(fmt.Sprintf("%d%% cached", 100*u.CacheRead/in)))
	}
	if u.Cost != nil {
		facts = append(facts, dim.Draw(Cost(u)))
	}
	right := strings.Join(facts, dim.Draw(" · "))
	left := paint.Cut(display.Line(name, 200), max(12, t.Width-paint.Width(right)-2))
	gap := strings.Repeat(" ", max(2, t.Width-paint.Width(left)-paint.Width(right)))
	return paint.Cut(strings.TrimRight(dim.Draw(left)+gap+right, " "), t.Width)
}

// Cost gives dollars, marked if they are an estimate.
func Cost(u model.Usage) string {
	if u.Cost == nil {
		return "unknown"
	}
	sign, digits := "$", 2
	if u.Estimated {
		sign = "~$"
	}
	if *u.Cost > 0 && *u.Cost < 0.1 {
		digits = 3
	}
	return fmt.Sprintf("%s%.*f", sign, digits, *u.Cost)
}

func elapsed(d time.Duration) string {
	d = max(0, d)
	if d < time.Second {
		return fmt.Sprintf("%.2gs", d.Round(100*time.Millisecond).Seconds())
	}
	return d.Round(time.Second).String()
}

// Context gives the tokens in the model's context, as last counted, or 0 if they are not known.
func (t *Transcript) Context() int64 { return t.fold.Context() }

// reply is what is live of the model's current reply.
type reply struct {
	reasoning []byte
	thought   bool // The reasoning has been printed.

	markdown *paint.Stream // markdown is nil until there is text.
	begun    bool          // Some of the text has been printed.

	tool      string // The model is writing a call of this tool.
	arguments int    // arguments counts the bytes of that call so far.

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
