// Package transcript turns a session's updates into lines: those that have
// settled, which are printed once, and those that are still live. It does no
// I/O and reads no clock.
package transcript

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/front/paint"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Look is how the terminal wants things drawn.
type Look struct {
	Width    int
	Theme    paint.Theme
	Images   paint.Protocol
	Unfolded bool // reasoning and output are shown whole
}

// Line is a settled line of text, or an image.
type Line struct {
	Text  string
	Image *model.Image
}

// Transcript is one session as a terminal shows it.
type Transcript struct {
	Look
	State        state.State
	Instructions string // as the model last got them

	// OwnUndo is set by a caller who reports the next undo or redo itself.
	OwnUndo bool

	settled []Line
	tight   bool // the last block was one line, which another such may follow closely

	reply     reply
	inputs    map[string]json.RawMessage // of the open calls
	running   []*running
	previewed map[string]string                   // by call
	answers   map[string]session.ApprovalResolved // by call
	folded    []func()                            // each prints what was folded in the latest turn
	began     time.Time
	context   int64 // tokens
}

// Take returns, once, the lines that have settled.
func (t *Transcript) Take() (lines []Line) {
	lines, t.settled = t.settled, nil
	return lines
}

// Show takes the session's next update.
func (t *Transcript) Show(u session.Update) {
	switch u := u.(type) {
	case session.Delta:
		t.delta(u)
	case session.Event:
		t.event(u)
		if t.State.Apply(u) != nil { // a newer server's event, which must not hide those after it
			t.State.Seq = u.Seq
		}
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

// Unfold switches folding. When it turns it off, it prints what the latest turn has folded.
func (t *Transcript) Unfold() {
	if t.Unfolded = !t.Unfolded; t.Unfolded {
		for _, show := range t.folded {
			show()
		}
		t.folded = nil
	}
}

func (t *Transcript) add(lines ...string) {
	for _, line := range lines {
		t.settled, t.tight = append(t.settled, Line{Text: line}), false
	}
}

// images prints pictures or, where they cannot be shown, says that they are there.
func (t *Transcript) images(images []model.Image) {
	for _, image := range images {
		t.add(t.Theme.Dim.Draw(paint.Cut("  ▣ "+paint.Safe(image.MediaType), t.Width)))
		if t.Images != paint.NoImages && len(image.Data) > 0 {
			t.settled = append(t.settled, Line{Image: &image})
		}
	}
}

// Hang wraps text from outside behind a mark.
func (l Look) Hang(mark string, markStyle, style paint.Pen, text string) []string {
	indent := paint.Width(mark)
	lines := paint.Wrap(paint.Safe(strings.TrimRight(text, "\r\n")), l.Width-indent)
	for i, line := range lines {
		if lines[i] = strings.Repeat(" ", indent) + style.Draw(line); i == 0 {
			lines[i] = markStyle.Draw(mark) + style.Draw(line)
		}
	}
	return lines
}

func prefixed(prefix string, lines []string) []string {
	for i := range lines {
		lines[i] = prefix + lines[i]
	}
	return lines
}

// Last returns the last n lines.
func Last(lines []string, n int) []string { return lines[max(0, len(lines)-max(0, n)):] }
