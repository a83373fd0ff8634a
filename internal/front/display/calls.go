package display

import (
	"regexp"
	"strings"
	"sync"

	"github.com/belay/belay/session"
)

// How many lines of a call's output are shown from each end.
const (
	headLines = 6
	tailLines = 4
)

// liveOutput is how far a running call's output has been shown.
type liveOutput struct {
	lines   int
	partial string // a line whose end has not come
}

func (t *Transcript) callStarted(b session.CallStarted) {
	if t.outputs == nil {
		t.outputs = map[string]*liveOutput{}
	}
	t.outputs[b.Call], t.lastCall = &liveOutput{}, b.Call
	if b.Tool == "update_plan" {
		t.line(cyan, "▸ plan")
		return
	}
	t.line(cyan, "▸ %s %s", Line(b.Tool, 64), Subject(b.Input))
}

// live shows the first lines as they come, and then only the latest in passing.
func (t *Transcript) live(call, text string) {
	o := t.outputs[call]
	if o == nil {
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

func (t *Transcript) callFinished(b session.CallFinished) {
	from := 0
	if o := t.outputs[b.Call]; o != nil {
		from = o.lines
	}
	delete(t.outputs, b.Call)
	isLookup := b.Tool == "read" || b.Tool == "glob" || b.Tool == "grep" || b.Tool == "web_fetch"
	if isLookup && b.Status == session.OK && !t.Whole {
		return
	}
	if b.Call != t.lastCall {
		t.line(cyan, "▸ %s", strings.TrimSpace(Line(b.Tool, 64)+" "+Subject(t.inputs[b.Call])))
	}
	t.lastCall = ""

	lines := strings.Split(strings.TrimRight(b.Output, "\n"), "\n")
	for i := from; i < len(lines) && b.Output != ""; i++ {
		if hidden := len(lines) - tailLines - i; i >= headLines && hidden > 1 && b.Tool != "update_plan" {
			t.line(dim, "  │ … %s", Plural(hidden, "line"))
			i += hidden
		}
		t.outputLine(lines[i])
	}
	if b.Status != session.OK {
		t.line(red, "  ✗ %s", b.Status)
	}
}

func (t *Transcript) outputLine(line string) {
	if line = Tidy(line); len(line) > 240 {
		line = strings.ToValidUTF8(line[:240], "") + "…"
	}
	t.line(dim, "  │ %s", line)
}

var colours = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;]*[mK]`) })

// Tidy gives a line of a program's output as a terminal would end up showing
// it, without its colours. What else is in it, [Safe] makes visible.
func Tidy(line string) string {
	line = strings.TrimRight(line, "\r")
	line = line[strings.LastIndexByte(line, '\r')+1:]
	if strings.Contains(line, "\x1b") {
		line = colours().ReplaceAllString(line, "")
	}
	return line
}
