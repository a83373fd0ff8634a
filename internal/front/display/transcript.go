package display

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Transcript shows a session's updates in order.
type Transcript struct {
	*Screen

	// Whole also shows what a person who was not there needs: prompts, answers and the start of every result.
	Whole bool

	// Prompting leaves the showing of approvals to the code that asks about them.
	Prompting bool

	// Sent says that the caller has just sent a server a prompt. A cluster logs the prompt as
	// queued input, which is shown no more than the prompt of any other run.
	Sent bool

	// Recall, if it is set, describes a call that was made before the first update, and whose result is being shown.
	Recall func(call string) view.Display

	fold      view.Fold
	shown     string // shown is the text of the last reply that was shown.
	withheld  string // withheld is a reply that was left to the caller as the answer.
	outputs   map[string]*liveOutput
	lastCall  string   // lastCall is the call whose heading came last.
	stages    []string // These stages of progress have been shown in this turn.
	sentInput int64    // sentInput is the seq at which the caller's prompt was queued.
}

// Show shows an update. Text and output are shown as they are streamed only on a terminal.
func (t *Transcript) Show(u session.Update) {
	for _, c := range t.fold.Apply(u) {
		switch c.Kind {
		case view.KindQueued:
			t.queued(c)
		case view.KindPrompt:
			t.prompt(c.Item)
		case view.KindProgress:
			t.progress(c.Text, c.Progress)
		case view.KindText, view.KindReasoning, view.KindArguments:
			t.reply(c)
		case view.KindCall:
			t.call(c)
		case view.KindStep:
			t.lastCall = ""
			t.newLine()
		case view.KindNotice:
			t.notice(c.Notice)
		case view.KindEnding:
			t.ending(c.Item)
		}
	}
}

// Shown reports whether text is the last reply that was shown. A turn's answer
// may not be: the process that streamed it may have died before ending the turn.
func (t *Transcript) Shown(text string) bool { return text == t.shown }

func (t *Transcript) queued(c view.Change) {
	switch {
	case c.Op != view.Opened:
	case t.Sent:
		t.Sent, t.sentInput = false, c.Prompt.Input
	default:
		t.line(dim, "queued (%s): %s", strings.ReplaceAll(string(c.Prompt.Delivery), "_", " "), Line(c.Text, 80))
	}
}

func (t *Transcript) prompt(item *view.Item) {
	p := item.Prompt
	if p.Steering && t.withheld != "" { // Steering has overtaken that reply, so it is not the answer after all.
		t.line(plain, "%s", strings.TrimRight(t.withheld, "\r\n"))
	}
	t.withheld = ""
	queuedByAnother := p.Input != 0 && p.Input != t.sentInput
	if t.Whole || p.Steering || queuedByAnother {
		t.line(bold, "> %s%s", item.Text, strings.Repeat(" [image]", len(p.Images)))
	}
	if !p.Steering {
		t.shown, t.stages, t.Sent = "", nil, false
	}
}

// progress is shown in passing on a terminal. Elsewhere each stage gets one line a turn.
func (t *Transcript) progress(stage string, p *view.Progress) {
	switch {
	case t.Width > 0 && p.Total > 0:
		t.tick(fmt.Sprintf("%d%% %s", 100*p.Done/p.Total, stage))
	case t.Width > 0:
		t.tick(stage)
	case !slices.Contains(t.stages, stage):
		t.stages = append(t.stages, stage)
		t.line(dim, "%s", stage)
	}
}

// reply shows reasoning only as it is streamed. Off a terminal it leaves a final answer to the caller, who puts that on stdout.
func (t *Transcript) reply(c view.Change) {
	streams, isText := t.Width > 0, c.Kind == view.KindText
	switch {
	case c.Op == view.Opened && streams:
		t.newLine()
	case c.Op == view.Grew && streams && isText:
		t.prose(plain, c.Added)
	case c.Op == view.Grew && streams && c.Kind == view.KindReasoning && !c.Late:
		t.prose(dim, c.Added)
	case c.Op != view.Closed || !isText || c.Reply.Dropped:
	case c.Reply.Final && !streams && !t.Whole:
		t.shown, t.withheld = "", c.Text
	default:
		t.shown = c.Text
		t.newLine()
		if !streams || c.Reply.Rewritten {
			t.prose(plain, c.Text)
			t.newLine()
		}
	}
}

func (t *Transcript) prose(st style, text string) { t.write(st, strings.ReplaceAll(text, "\r", "")) }

func (t *Transcript) notice(n *view.Notice) {
	switch {
	case n.Line == "":
	case n.Warning:
		t.Note("%s", n.Line)
	default:
		t.line(dim, "%s", n.Line)
	}
}

func (t *Transcript) ending(item *view.Item) {
	end := item.Ending
	facts := []string{fmt.Sprint("turn ", end.Turn, " ", end.Outcome)}
	switch end.Outcome {
	case session.Failed:
		t.line(red, "failed (%s): %s", end.Reason, end.Error)
	case session.Interrupted:
		facts[0] += fmt.Sprintf(" (%s)", end.Reason)
	}
	if end.Steps > 0 {
		facts = append(facts, view.Plural(end.Steps, "step"))
	}
	if !item.Start.IsZero() {
		facts = append(facts, item.End.Sub(item.Start).Round(100*time.Millisecond).String())
	}
	if u := end.Usage; view.Tokens(u) > 0 {
		facts = append(facts, fmt.Sprintf("%d tokens in (%d cached), %d out", view.Tokens(u)-u.Output, u.CacheRead, u.Output))
	}
	if end.Usage.Cost != nil {
		facts = append(facts, Cost(end.Usage))
	}
	t.line(dim, "%s", strings.Join(facts, " · "))
}

// Cost says whether a cost is reported, estimated or unknown.
func Cost(u model.Usage) string {
	switch {
	case u.Cost == nil:
		return "unknown"
	case u.Estimated:
		return fmt.Sprintf("about $%.4f", *u.Cost)
	}
	return fmt.Sprintf("$%.4f", *u.Cost)
}

// These say how many lines of a call's output are shown from each end.
const (
	headLines = 6
	tailLines = 4
)

// liveOutput is how far a running call's output has been shown.
type liveOutput struct {
	lines   int
	partial string // partial is a line whose end has not come.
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
