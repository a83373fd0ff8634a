package display

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/session"
)

// These say how many lines of a call's output are shown from each end.
const (
	headLines = 6
	tailLines = 4
)

// liveOutput is how far a running call's output has been shown.
type liveOutput struct {
	lines   int
	partial string // It is a line whose end has not come.
}

// Subject says in a line what a call is about.
func Subject(d view.Display) string { return Line(d.Subject, 120) }

// RequestSubject is [Subject] for the call that an approval is about.
func RequestSubject(r session.ApprovalRequested) string {
	return Subject(view.Describe(r.Tool, r.Input))
}

func (t *Transcript) call(c view.Change) {
	switch call := c.Call; c.Op {
	case view.Opened:
		t.withheld = "" // The model has gone on, as it does when a hook sends its answer back.
	case view.Asked:
		if !t.Prompting {
			t.Approval(*call.Request)
		}
	case view.Answered:
		words := map[session.Decision]string{session.Allow: "allowed", session.Deny: "denied"}
		t.line(dim, "  %s %s by %s", call.Answer.Approval, cmp.Or(words[call.Answer.Decision], string(call.Answer.Decision)), call.Answer.By)
	case view.Started:
		t.started(call)
	case view.Grew:
		t.live(call.ID, c.Added)
	case view.Closed:
		t.settled(call)
	}
}

func (t *Transcript) started(call *view.Call) {
	if t.outputs == nil {
		t.outputs = map[string]*liveOutput{}
	}
	t.outputs[call.ID] = &liveOutput{}
	t.lastCall = call.ID
	if call.Display.Kind == view.Planning {
		t.line(cyan, "▸ plan")
		return
	}
	t.heading(call)
}

func (t *Transcript) heading(call *view.Call) {
	if call.Input == nil && t.Recall != nil {
		call.Display = t.Recall(call.ID)
	}
	t.line(cyan, "▸ %s", strings.TrimSpace(Line(call.Tool, 64)+" "+Subject(call.Display)))
}

// live shows the first lines as they come, and then only the latest in passing.
func (t *Transcript) live(call, text string) {
	o := t.outputs[call]
	if o == nil || t.Width == 0 {
		return
	}
	lines := strings.Split(o.partial+text, "\n")
	lines, o.partial = lines[:len(lines)-1], lines[len(lines)-1]
	o.partial = o.partial[max(0, len(o.partial)-1024):]
	latest := o.partial
	for _, line := range lines {
		if o.lines < headLines {
			t.outputLine(line)
			o.lines++
		} else if o.partial == "" {
			latest = line
		}
	}
	if latest != "" {
		t.tick(Tidy(latest))
	}
}

func (t *Transcript) settled(call *view.Call) {
	kind, result, from := call.Display.Kind, call.Result, 0
	if o := t.outputs[call.ID]; o != nil {
		from = o.lines
	}
	delete(t.outputs, call.ID)
	if kind.Gathers() && result.Status == session.OK && !t.Whole {
		return
	}
	if call.ID != t.lastCall {
		t.heading(call)
	}
	t.lastCall = ""

	lines := strings.Split(strings.TrimRight(result.Output, "\n"), "\n")
	for i := from; i < len(lines) && result.Output != ""; i++ {
		if hidden := len(lines) - tailLines - i; i >= headLines && hidden > 1 && kind != view.Planning {
			t.line(dim, "  │ … %s", view.Plural(hidden, "line"))
			i += hidden
		}
		t.outputLine(lines[i])
	}
	if result.Status != session.OK {
		t.line(red, "  ✗ %s", result.Status)
	}
}

func (t *Transcript) outputLine(line string) {
	line = Tidy(line)
	if len(line) > 240 {
		line = strings.ToValidUTF8(line[:240], "") + "…"
	}
	t.line(dim, "  │ %s", line)
}

var colours = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;]*[mK]`) })

// Tidy gives a line of a program's output as a terminal would end up showing
// it, without its colours. [Safe] makes any other control characters visible.
func Tidy(line string) string {
	line = strings.TrimRight(line, "\r")
	line = line[strings.LastIndexByte(line, '\r')+1:]
	if strings.Contains(line, "\x1b") {
		line = colours().ReplaceAllString(line, "")
	}
	return line
}
