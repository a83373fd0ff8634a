package transcript

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/front/paint"
	"github.com/belay/belay/session"
)

// How many lines are shown while folded.
const (
	outputLines = 6
	diffLines   = 40
)

type running struct {
	session.CallStarted
	output Tail
	step   string // what a subagent is doing
}

// Tail keeps the end of a command's output.
type Tail struct {
	text []byte
	cut  bool
}

const maxTail = 32 << 10

// Add takes more output.
func (o *Tail) Add(text string) {
	if o.text = append(o.text, text...); len(o.text) > 2*maxTail {
		o.text, o.cut = slices.Clone(o.text[len(o.text)-maxTail:]), true
	}
}

func (o *Tail) String() string {
	if o.cut {
		return "…" + strings.ToValidUTF8(string(o.text), "")
	}
	return string(o.text)
}

func (t *Transcript) heading(mark, tool string, input json.RawMessage) string {
	subject := display.Subject(input)
	if tool == "update_plan" {
		tool, subject = "plan", ""
	} else if subject == "{}" {
		subject = ""
	}
	return paint.Cut(mark+" "+t.Theme.Bold.Draw(display.Line(tool, 64))+" "+subject, t.Width)
}

// finished prints a call, which until then was live.
func (t *Transcript) finished(b session.CallFinished) {
	input, previewed := t.inputs[b.Call], strings.HasPrefix(t.previewed[b.Call], "--- ")
	if i := slices.IndexFunc(t.running, func(r *running) bool { return r.Call == b.Call }); i >= 0 {
		input = t.running[i].Input // a hook may have changed it
		t.running = slices.Delete(t.running, i, i+1)
	}
	delete(t.inputs, b.Call)
	mark := t.Theme.Good.Draw("●")
	if b.Status != session.OK {
		mark = t.Theme.Bad.Draw("✗")
	}
	answer := t.answers[b.Call]
	delete(t.answers, b.Call)
	b.Output = withoutNotice(b)
	draw := func() (body []string, folded bool) {
		if answer.Decision == session.Deny { // in place of the words that are meant for the model
			return t.Hang("  ", t.Theme.Bad, t.Theme.Bad, strings.TrimSuffix("denied by "+answer.By+": "+answer.Reason, ": ")), false
		}
		body, folded = t.result(b, input, previewed)
		words := map[session.Decision]string{
			session.Allow: "allowed", session.AllowSession: "allowed for the session", session.AllowProject: "allowed for the project",
		}
		if word := words[answer.Decision]; word != "" {
			body = append(t.Hang("  ", t.Theme.Dim, t.Theme.Dim, word+" by "+answer.By), body...)
		}
		return body, folded
	}
	body, folded := draw()
	if folded {
		t.folded = append(t.folded, func() {
			whole, _ := draw()
			t.Block(append([]string{t.heading(mark, b.Tool, input)}, whole...)...)
		})
	}
	if !t.tight || len(body) > 0 {
		t.add("")
	}
	t.add(t.heading(mark, b.Tool, input))
	t.add(body...)
	t.tight = len(body) == 0
	t.images(b.Images)
}

// withoutNotice takes from the output of a call that was cut short the last paragraph, which is meant for the model.
func withoutNotice(b session.CallFinished) string {
	start := max(0, strings.LastIndex(b.Output, "\n\n"))
	if b.Status == session.Cancelled && strings.Contains(b.Output[start:], ": This call ") {
		return b.Output[:start]
	}
	return b.Output
}

// result draws what goes under a call's heading, and reports whether it left any out.
func (t *Transcript) result(b session.CallFinished, input json.RawMessage, previewed bool) (lines []string, folded bool) {
	if b.Status == session.OK {
		if b.Tool == "update_plan" {
			if plan := paint.Plan(input, t.Width-2, t.Theme); plan != nil {
				return prefixed("  ", plan), false
			}
		} else if !t.Unfolded && slices.Contains([]string{"read", "glob", "grep", "web_fetch"}, b.Tool) {
			return nil, true
		} else if patch := cmp.Or(b.Diff, change(b, input)); patch != "" && !previewed {
			lines = paint.Diff(patch, t.Width-2, t.Theme)
			if folded = !t.Unfolded && len(lines) > diffLines+1; folded {
				lines = append(lines[:diffLines], t.more(len(lines)-diffLines, t.Width-2))
			}
			return prefixed("  ", lines), folded
		}
	}
	lines = t.output(b.Output, outputLines)
	if b.Status != session.OK && b.Status != session.Error {
		lines = append(lines, "  "+t.Theme.Bad.Draw(display.Line(string(b.Status), 20)))
	}
	return lines, !t.Unfolded && (strings.Count(strings.TrimSpace(b.Output), "\n") >= outputLines || slices.ContainsFunc(lines, wasCut))
}

func wasCut(line string) bool { return strings.Contains(line, "…") }

// change gives the patch that an edit or a new file amounts to, or "".
func change(b session.CallFinished, input json.RawMessage) string {
	var in struct {
		Content string
		Old     string `json:"old_text"`
		New     string `json:"new_text"`
	}
	if created := b.Tool == "write" && strings.HasPrefix(b.Output, "Created "); b.Tool != "edit" && !created || json.Unmarshal(input, &in) != nil {
		return ""
	}
	ended := func(text string) string {
		if text == "" || strings.HasSuffix(text, "\n") {
			return text
		}
		return text + "\n"
	}
	before, after := ended(in.Old), ended(in.New+in.Content)
	diff, err := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), udiff.DefaultContextLines)
	if err != nil || len(diff.Hunks) == 0 {
		return ""
	}
	first := 1
	if _, place, ok := strings.Cut(b.Output, " at line"); ok {
		_, _ = fmt.Sscanf(strings.TrimLeft(place, "s "), "%d", &first) // else it counts from the piece's start
	}
	for _, hunk := range diff.Hunks {
		hunk.FromLine, hunk.ToLine = hunk.FromLine+first-1, hunk.ToLine+first-1
	}
	patch := diff.String()
	return patch[strings.Index(patch, "@@"):] // the heading names the file
}

// output draws the end of a program's output: all of it when unfolded, or else about so many rows.
func (t *Transcript) output(text string, rows int) []string {
	if text = strings.TrimRight(text, "\r\n"); text == "" {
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
	return paint.Cut("… "+display.Plural(lines, "more line")+" (ctrl+o)", width)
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
	case strings.HasPrefix(a.Preview, "--- ") && !hasCommand(a.Input):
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
		t.previewed[a.Call] = a.Preview
	}
	return len(body)
}

// hasCommand keeps a script that poses as a diff from being drawn as one.
func hasCommand(input json.RawMessage) bool {
	var in struct{ Command string }
	return json.Unmarshal(input, &in) == nil && in.Command != ""
}
