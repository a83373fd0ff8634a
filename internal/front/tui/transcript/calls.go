package transcript

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/front/paint"
	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/session"
)

// These say how many lines are shown while folded.
const (
	outputLines = 6
	diffLines   = 40
)

type running struct {
	*view.Call
	output Tail
	step   string // step says what the call's subagent is doing.
}

// Tail keeps the end of a command's output.
type Tail struct {
	text []byte
	cut  bool
}

const maxTail = 32 << 10

// Add takes more output.
func (o *Tail) Add(text string) {
	o.text = append(o.text, text...)
	if len(o.text) > 2*maxTail {
		o.text, o.cut = slices.Clone(o.text[len(o.text)-maxTail:]), true
	}
}

func (o *Tail) String() string {
	if o.cut {
		return "…" + strings.ToValidUTF8(string(o.text), "")
	}
	return string(o.text)
}

func (t *Transcript) find(call string) *running {
	if i := slices.IndexFunc(t.running, func(r *running) bool { return r.ID == call }); i >= 0 {
		return t.running[i]
	}
	return nil
}

// call keeps a call live while it runs. An answer is printed only with the result, since it could
// otherwise land under the preview of the next approval.
func (t *Transcript) call(c view.Change) {
	switch r := t.find(c.Call.ID); {
	case c.Op == view.Started:
		t.running = append(t.running, &running{Call: c.Call})
	case c.Op == view.Grew && r != nil:
		r.output.Add(c.Added)
	case c.Op == view.Closed:
		t.running = slices.DeleteFunc(t.running, func(other *running) bool { return other == r })
		t.settled(c.Call)
	}
}

func (t *Transcript) heading(mark string, call *view.Call) string {
	tool, subject := call.Tool, display.Subject(call.Display)
	switch {
	case call.Display.Kind == view.Planning:
		tool, subject = "plan", ""
	case subject == "{}":
		subject = ""
	}
	return paint.Cut(mark+" "+t.Theme.Bold.Draw(display.Line(tool, 64))+" "+subject, t.Width)
}

// settled prints a call that has its result.
func (t *Transcript) settled(call *view.Call) {
	mark := t.Theme.Good.Draw("●")
	if call.Result.Status != session.OK {
		mark = t.Theme.Bad.Draw("✗")
	}
	previewed := t.previewed[call.ID]
	delete(t.previewed, call.ID)
	body, folded := t.body(call, previewed)
	if folded {
		t.folded = append(t.folded, func() {
			whole, _ := t.body(call, previewed)
			t.Block(append([]string{t.heading(mark, call)}, whole...)...)
		})
	}
	if !t.tight || len(body) > 0 {
		t.add("")
	}
	t.add(t.heading(mark, call))
	t.add(body...)
	t.tight = len(body) == 0
	t.images(call.Result.Images)
}

// body draws what goes under a call's heading, and reports whether it left any out.
func (t *Transcript) body(call *view.Call, previewed bool) (lines []string, folded bool) {
	var answer session.ApprovalResolved
	if call.Answer != nil && !call.WantsText() {
		answer = *call.Answer
	}
	if answer.Decision == session.Deny { // The result's words are meant for the model.
		return t.Hang("  ", t.Theme.Bad, t.Theme.Bad, strings.TrimSuffix("denied by "+answer.By+": "+answer.Reason, ": ")), false
	}
	lines, folded = t.result(call, previewed)
	allowances := map[session.Decision]string{
		session.Allow: "allowed", session.AllowSession: "allowed for the session", session.AllowProject: "allowed for the project",
	}
	if allowed := allowances[answer.Decision]; allowed != "" {
		lines = append(t.Hang("  ", t.Theme.Dim, t.Theme.Dim, allowed+" by "+answer.By), lines...)
	}
	return lines, folded
}

func (t *Transcript) result(call *view.Call, previewed bool) (lines []string, folded bool) {
	status := call.Result.Status
	if status == session.OK {
		if plan := paint.Plan(call.Display.Plan, t.Width-2, t.Theme); plan != nil {
			return prefixed("  ", plan), false
		}
		if call.Display.Kind.Gathers() && !t.Unfolded {
			return nil, true
		}
		if diff := call.Diff(); diff != "" && !previewed {
			return t.diff(diff)
		}
	}
	output := call.Output()
	lines = t.output(output, outputLines)
	if status != session.OK && status != session.Error {
		lines = append(lines, "  "+t.Theme.Bad.Draw(display.Line(string(status), 20)))
	}
	isLong := strings.Count(strings.TrimSpace(output), "\n") >= outputLines
	wasCut := slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, "…") })
	return lines, !t.Unfolded && (isLong || wasCut)
}

func (t *Transcript) diff(diff string) (lines []string, folded bool) {
	lines = paint.Diff(diff, t.Width-2, t.Theme)
	folded = !t.Unfolded && len(lines) > diffLines+1
	if folded {
		lines = append(lines[:diffLines], t.more(len(lines)-diffLines, t.Width-2))
	}
	return prefixed("  ", lines), folded
}

// output draws the end of a program's output: all of it when unfolded, or else about so many rows.
func (t *Transcript) output(text string, rows int) []string {
	text = strings.TrimRight(text, "\r\n")
	if text == "" {
		return nil
	}
	var drawn []string
	lines := strings.Split(text, "\n")
	if !t.Unfolded && len(lines) > rows {
		drawn, lines = []string{t.more(len(lines)-rows+1, t.Width-4)}, Last(lines, rows-1)
	}
	for _, line := range lines {
		line = display.Tidy(line)
		// A short result, such as an error, is worth its rows.
		if t.Unfolded || len(text) < rows*t.Width/2 {
			drawn = append(drawn, paint.Wrap(paint.Safe(line), t.Width-4)...)
		} else {
			drawn = append(drawn, t.clip(line))
		}
	}
	for i, line := range drawn {
		drawn[i] = t.Theme.Dim.Draw("  │ " + line)
	}
	return drawn
}

// clip fits a line of output to its row, at a cost that does not grow with its length.
func (t *Transcript) clip(line string) string {
	return paint.Cut(paint.Safe(strings.ToValidUTF8(line[:min(len(line), 16*t.Width)], "")), t.Width-4)
}

func (t *Transcript) more(lines, width int) string {
	return paint.Cut("… "+view.Plural(lines, "more line")+" (ctrl+o)", width)
}

// Command prints a command of the person's own, with all that is kept of its output.
func (t *Transcript) Command(script, output, failure string) {
	t.Block(t.Hang("! ", t.Theme.Accent, t.Theme.Bold, script)...)
	for line := range strings.Lines(output) {
		t.add(prefixed(t.Theme.Dim.Draw("  │ "), paint.Wrap(paint.Safe(display.Tidy(strings.TrimSuffix(line, "\n"))), t.Width-4))...)
	}
	if failure != "" {
		t.add(t.Hang("  ", t.Theme.Bad, t.Theme.Bad, failure)...)
	}
}

// Preview prints, whole, what an approval is for, and gives how many lines that took.
func (t *Transcript) Preview(a session.ApprovalRequested) int {
	var body []string
	switch {
	case a.Kind == session.KindQuestion:
		body = paint.Markdown(a.Preview, t.Width-2, t.Theme)
	case view.PreviewsDiff(a):
		body = paint.Diff(a.Preview, t.Width-2, t.Theme)
	default:
		body = paint.Wrap(paint.Safe(strings.TrimRight(a.Preview, "\n")), t.Width-2)
	}
	title := " needs approval"
	if a.Kind != "" {
		title = " needs an answer"
	}
	t.Block(t.Hang("? ", t.Theme.Warn, t.Theme.Bold, a.Tool+title)...)
	t.add(prefixed("  ", body)...)
	if t.previewed != nil {
		t.previewed[a.Call] = view.PreviewsDiff(a)
	}
	return len(body)
}
