// Package transcript lays out the items of package view as lines: finished lines, which are printed
// once, and live lines, which are drawn again for every frame. It does no I/O and reads no clock.
package transcript

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/front/paint"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Layout is how the terminal wants things drawn.
type Layout struct {
	Width    int
	Theme    paint.Theme
	Images   paint.Protocol
	Unfolded bool // Reasoning and output are shown whole.
}

// Line is a finished line of text, or an image.
type Line struct {
	Text  string
	Image *model.Image
}

// Transcript is one session as a terminal shows it.
type Transcript struct {
	Layout
	State        state.State
	Instructions string // They are as the model last got them.

	// OwnUndo is set by a caller who reports the next undo or redo itself.
	OwnUndo bool

	fold     view.Fold
	finished []Line
	tight    bool // The last block was one line, which another such block may follow closely.

	reply     reply
	running   []*running
	previewed map[string]bool // previewed holds the open calls whose diff has been printed for an approval.
	folded    []func()        // Each prints something that was folded in the latest turn.
	began     time.Time
}

// Take returns, once, the lines that are finished.
func (t *Transcript) Take() (lines []Line) {
	lines, t.finished = t.finished, nil
	return lines
}

// Show takes the session's next update.
func (t *Transcript) Show(u session.Update) {
	for _, c := range t.fold.Apply(u) {
		t.change(c)
	}
	e, isEvent := u.(session.Event)
	if isEvent && t.State.Apply(e) != nil { // A newer server's event must not hide those after it.
		t.State.Seq = e.Seq
	}
	if loaded, ok := e.Body.(session.InstructionsLoaded); ok {
		t.Instructions = loaded.Text
	}
}

func (t *Transcript) change(c view.Change) {
	t.reply.progress = nil
	switch c.Kind {
	case view.KindQueued:
		if c.Prompt.Withdrawn {
			t.Note("Withdrawn: %s", display.Line(c.Text, 120))
		}
	case view.KindPrompt:
		t.prompt(c.Item)
	case view.KindProgress:
		t.progress(c.Item)
	case view.KindReasoning:
		t.reasoning(c)
	case view.KindText:
		t.text(c)
	case view.KindArguments:
		t.arguments(c)
	case view.KindCall:
		t.call(c)
	case view.KindNotice:
		t.notice(c.Item)
	case view.KindEnding:
		t.ending(c.Item)
	}
}

// Ran comes between a prompt and the output of the person's own commands that goes with it.
const Ran = "\n\nI ran this myself, just before:\n\n"

func (t *Transcript) prompt(item *view.Item) {
	if !item.Prompt.Steering {
		t.began, t.folded, t.previewed = item.Start, nil, map[string]bool{}
	}
	text, ran, _ := strings.Cut(item.Text, Ran)
	t.Block(t.Hang("› ", t.Theme.Accent, t.Theme.Accent.And(t.Theme.Bold), text)...)
	if ran != "" {
		t.add(t.Hang("  ↳ ", t.Theme.Dim, t.Theme.Dim, "with "+view.Plural(strings.Count(ran, "\n")+1, "line")+" from your own commands")...)
		t.folded = append(t.folded, func() { t.Block(t.output(ran, 0)...) })
	}
	t.images(item.Prompt.Images)
}

func (t *Transcript) notice(item *view.Item) {
	switch {
	case item.Notice.Undo && t.OwnUndo:
		t.OwnUndo = false
	case item.Text == "":
	case item.Notice.Warning:
		t.Warn("%s", item.Text)
	default:
		t.Note("%s", item.Text)
	}
}

func (t *Transcript) ending(item *view.Item) {
	t.running = nil
	switch end := item.Ending; end.Outcome {
	case session.Failed:
		t.Fail("The turn failed: %s", cmp.Or(end.Error, string(end.Reason)))
		t.add(t.Hang("  ", t.Theme.Dim, t.Theme.Dim, "Everything so far is kept. Send a prompt to go on.")...)
	case session.Interrupted:
		why := map[session.Reason]string{session.ReasonCrashed: " by a crash", session.ReasonStopped: " when its process stopped"}
		t.Block(t.Hang("■ ", t.Theme.Warn, t.Theme.Warn, "Interrupted"+why[end.Reason]+".")...)
	default:
		facts := []string{"Done in " + elapsed(max(item.End.Sub(item.Start), Beat)), view.Plural(end.Steps, "step")}
		if end.Usage.Cost != nil {
			facts = append(facts, Cost(end.Usage))
		}
		t.Block(t.Hang("✓ ", t.Theme.Dim, t.Theme.Dim, strings.Join(facts, " · "))...)
	}
}

// Block prints lines that are already drawn, set off from those before.
func (t *Transcript) Block(lines ...string) {
	if len(lines) > 0 {
		t.add("")
		t.add(lines...)
	}
}

// Note prints a remark of belay's own.
func (t *Transcript) Note(format string, args ...any) {
	t.Block(t.Hang("· ", t.Theme.Dim, t.Theme.Dim, fmt.Sprintf(format, args...))...)
}

// Warn prints something that is wrong and stops nothing.
func (t *Transcript) Warn(format string, args ...any) {
	t.Block(t.Hang("! ", t.Theme.Warn, t.Theme.Warn, fmt.Sprintf(format, args...))...)
}

// Fail prints an error.
func (t *Transcript) Fail(format string, args ...any) {
	t.Block(t.Hang("✗ ", t.Theme.Bad, t.Theme.Bad, fmt.Sprintf(format, args...))...)
}

// Unfold switches folding. When that turns folding off, it prints what the latest turn has folded.
func (t *Transcript) Unfold() {
	t.Unfolded = !t.Unfolded
	if t.Unfolded {
		for _, show := range t.folded {
			show()
		}
		t.folded = nil
	}
}

func (t *Transcript) add(lines ...string) {
	for _, line := range lines {
		t.finished = append(t.finished, Line{Text: line})
		t.tight = false
	}
}

// images prints pictures or, where they cannot be shown, says that they are there.
func (t *Transcript) images(images []model.Image) {
	for _, image := range images {
		t.add(t.Theme.Dim.Draw(paint.Cut("  ▣ "+paint.Safe(image.MediaType), t.Width)))
		if t.Images != paint.NoImages && len(image.Data) > 0 {
			t.finished = append(t.finished, Line{Image: &image})
		}
	}
}

// Hang wraps text from outside behind a mark.
func (l Layout) Hang(mark string, markStyle, style paint.Pen, text string) []string {
	indent := paint.Width(mark)
	lines := paint.Wrap(paint.Safe(strings.TrimRight(text, "\r\n")), l.Width-indent)
	for i, line := range lines {
		lines[i] = style.Draw(line)
	}
	return paint.Hang(lines, markStyle.Draw(mark), strings.Repeat(" ", indent))
}

func prefixed(prefix string, lines []string) []string { return paint.Hang(lines, prefix, prefix) }

// Last returns the last n lines.
func Last(lines []string, n int) []string { return lines[max(0, len(lines)-max(0, n)):] }
