package display

import (
	"fmt"
	"slices"
	"strings"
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
	shown     string // It is the text of the last reply that was shown.
	withheld  string // It is a reply that was left to the caller as the answer.
	outputs   map[string]*liveOutput
	lastCall  string   // It is the call whose heading came last.
	stages    []string // These stages of progress have been shown in this turn.
	sentInput int64    // It is the seq at which the caller's prompt was queued.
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
