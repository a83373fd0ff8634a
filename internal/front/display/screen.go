package display

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/session"
)

// style is an SGR parameter.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// Screen is where progress goes. All text passes through [Safe] on its way.
type Screen struct {
	W     io.Writer
	Width int // Width is in columns if W is a terminal, and 0 otherwise.
	Color bool

	midLine bool // The cursor is not at the start of a line.
	passing bool // The current line will be overwritten.
}

func (s *Screen) write(st style, text string) {
	if text == "" {
		return
	}
	if s.passing {
		fmt.Fprint(s.W, "\r\x1b[K")
		s.passing = false
	}
	s.midLine = !strings.HasSuffix(text, "\n")
	text = Safe(text)
	if s.Color && st != plain {
		text = "\x1b[" + string(st) + "m" + text + "\x1b[0m"
	}
	fmt.Fprint(s.W, text)
}

func (s *Screen) newLine() {
	if s.midLine {
		s.write(plain, "\n")
	}
}

func (s *Screen) line(st style, format string, args ...any) {
	s.newLine()
	s.write(st, fmt.Sprintf(format, args...))
	s.write(plain, "\n")
}

// tick shows a line on a terminal until something else is written.
func (s *Screen) tick(text string) {
	if s.Width < 10 {
		return
	}
	s.newLine()
	// Half the width, so that even wide characters cannot wrap.
	s.write(dim, "  │ "+Line(text, s.Width/2-3))
	s.midLine, s.passing = false, true
}

// Note shows a line from belay itself.
func (s *Screen) Note(format string, args ...any) { s.line(yellow, format, args...) }

// Ask shows a question and leaves the cursor behind it.
func (s *Screen) Ask(question string) {
	s.newLine()
	s.write(bold, question)
}

// Answered records that the person has pressed Enter.
func (s *Screen) Answered() { s.midLine = false }

// Approval shows what is asked, whole, and why.
func (s *Screen) Approval(a session.ApprovalRequested) {
	if a.Kind == "" {
		s.line(yellow, "? %s needs approval %s: %s", Line(a.Tool, 64), a.Approval, Line(a.Reason, 1024))
	} else {
		s.line(yellow, "? %s needs an answer to %s:", Line(a.Tool, 64), a.Approval)
	}
	diff := view.PreviewsDiff(a)
	for line := range strings.Lines(a.Preview) {
		st := plain
		if diff {
			st = diffStyle(line)
		}
		s.line(st, "  %s", strings.TrimSuffix(line, "\n"))
	}
	for _, grant := range a.Grants {
		s.line(dim, "  for the session or project, it would grant: %s", grant)
	}
	if !a.Deadline.IsZero() {
		s.line(dim, "  it times out at %s", a.Deadline.Local().Format(time.DateTime))
	}
}

// Patch shows a diff, in colour if it may.
func (s *Screen) Patch(text string) {
	for line := range strings.Lines(text) {
		s.write(diffStyle(line), line)
	}
}

func diffStyle(line string) style { return map[byte]style{'+': green, '-': red, '@': cyan}[line[0]] }
