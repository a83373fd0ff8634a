package tui

import (
	"bytes"
	"context"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/belay/belay/internal/front/paint"
	"github.com/belay/belay/internal/front/tui/transcript"
	"github.com/belay/belay/internal/settings/config"
)

// screen is the terminal: its size and colours, and the lines on their way to its scrollback.
type screen struct {
	layout *transcript.Layout
	env    config.Env
	out    *output
	height int
	rows   int // rows is the height of the live region, as last drawn.

	due       []tea.Cmd // These commands start when the current update ends.
	unprinted []transcript.Line
	printing  bool
	leaving   bool
	nudge     bool // nudge flips after printing.
}

type printMsg struct{}

// then is a message that carries on, inside the update loop, what was begun outside it.
type then func()

func newScreen(layout *transcript.Layout, env config.Env) *screen {
	*layout = transcript.Layout{Width: 80, Theme: paint.NewTheme(true, env.Get("NO_COLOR") == ""), Images: paint.Images(env.Get)}
	return &screen{layout: layout, env: env, out: &output{File: os.Stdout}, height: 24}
}

// run runs a model until it leaves or ctx ends.
func (s *screen) run(ctx context.Context, m tea.Model) error {
	p := tea.NewProgram(m, tea.WithEnvironment(s.env), tea.WithOutput(s.out), tea.WithoutSignalHandler(), tea.WithFilter(s.filter))
	defer s.out.release()
	defer context.AfterFunc(ctx, func() { p.Send(then(s.leave)) })()
	if _, err := p.Run(); ctx.Err() == nil { // After a hang-up there is no terminal to put right.
		return err
	}
	return nil
}

func (s *screen) leave() { s.leaving = true }

// start has bubbletea run a command, which may be nil.
func (s *screen) start(cmd tea.Cmd) { s.due = append(s.due, cmd) }

// outside does work outside the update loop, and then goes on inside the loop.
func (s *screen) outside(work func() then) { s.start(func() tea.Msg { return work() }) }

func (s *screen) after(d time.Duration, next then) {
	s.start(tea.Tick(d, func(time.Time) tea.Msg { return next }))
}

// filter sees each message just before the renderer does. Only then is it known how much room there is to print in.
func (s *screen) filter(_ tea.Model, msg tea.Msg) tea.Msg {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		s.layout.Width, s.height = max(10, msg.Width), msg.Height
	case tea.BackgroundColorMsg:
		s.layout.Theme = paint.NewTheme(msg.IsDark(), s.env.Get("NO_COLOR") == "")
	case tea.SuspendMsg:
		s.out.release()
	case printMsg:
		text := s.next(max(1, s.height-s.rows))
		s.printing = false
		if len(s.unprinted) == 0 {
			s.nudge = !s.nudge
		}
		return tea.Println(text)()
	}
	return msg
}

// next takes what fits above the live region. Bubbletea makes room by moving
// the cursor up, which stops at the top of the screen, so more would overwrite itself.
func (s *screen) next(room int) string {
	var lines []string
	for len(s.unprinted) > 0 && len(lines) < room {
		line := s.unprinted[0]
		if line.Image != nil && len(lines) > 0 {
			break
		}
		switch {
		case line.Image != nil:
			lines = s.image(line, room)
		case line.Text == "":
			lines = append(lines, ansi.ResetStyle) // An empty string would print nothing.
		default:
			lines = append(lines, paint.Wrap(line.Text, s.layout.Width)...) // The line may have been drawn for a wider screen.
		}
		s.unprinted = s.unprinted[1:]
	}
	if len(lines) > room {
		rest := make([]transcript.Line, len(lines)-room)
		for i := range rest {
			rest[i].Text = lines[room+i]
		}
		lines, s.unprinted = lines[:room], append(rest, s.unprinted...)
	}
	return strings.Join(lines, "\n")
}

// image gives blank rows, the last of which goes back up to draw over them all.
func (s *screen) image(line transcript.Line, room int) []string {
	for width := s.layout.Width - 2; width >= 4; width = width * 3 / 4 {
		sequence, rows, ok := paint.Image(s.layout.Images, *line.Image, width)
		if !ok {
			break
		}
		if rows < room {
			draw := ansi.SaveCursor + ansi.CursorUp(rows) + ansi.CursorForward(2) + sequence + ansi.RestoreCursor
			return append(make([]string, rows), draw)
		}
	}
	return nil
}

// flush ends an update, and gives its commands. These print the next of the lines or, after the last line, leave.
func (s *screen) flush(lines []transcript.Line) tea.Cmd {
	s.unprinted = append(s.unprinted, lines...)
	switch {
	case s.printing:
	case len(s.unprinted) > 0:
		s.printing = true
		s.start(func() tea.Msg { return printMsg{} })
	case s.leaving:
		s.start(tea.Quit)
	}
	due := s.due
	s.due = nil
	return tea.Batch(due...)
}

// view makes the live region of the last lines that fit, leaving a row to print in.
//
// If it is anchored, the cursor is hidden at the top. Bubbletea finds the live region by counting rows up from
// the cursor, and a terminal that is made narrower wraps those rows, which would leave the first of them behind.
func (s *screen) view(lines []string, cursor *tea.Position, anchored bool) tea.View {
	s.out.hide.Store(anchored && !s.leaving)
	if anchored {
		cursor = &tea.Position{}
	}
	if s.leaving {
		lines, cursor = []string{" "}, &tea.Position{}
	}
	shown := transcript.Last(lines, max(1, s.height-1))
	for i, line := range shown {
		shown[i] = paint.Cut(line, s.layout.Width)
	}
	s.rows = len(shown)
	v := tea.NewView(strings.Join(shown, "\n"))
	if s.nudge { // Printing moves the cursor, and only a view that differs puts it back.
		v.Content += ansi.ResetStyle
	}
	if cursor != nil {
		v.Cursor = tea.NewCursor(cursor.X, max(0, cursor.Y-len(lines)+len(shown)))
	}
	return v
}

// output is the terminal, with a cursor that can be hidden in a place of our
// choosing. Bubbletea places only a cursor that it shows.
type output struct {
	*os.File
	hide atomic.Bool

	mu     sync.Mutex
	wanted bool // Bubbletea shows the cursor.
	hidden bool // This writer has overruled bubbletea.
}

// eraseBelow does what [ansi.EraseScreenBelow] does at the start of a row. In the top
// row, where narrowing can leave the live region, tmux would copy all that it erases to its scrollback.
const eraseBelow = ansi.EraseLineRight + "\x1b[C" + ansi.EraseScreenBelow + "\b"

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	show, hide := []byte(ansi.ShowCursor), []byte(ansi.HideCursor)
	if on, off := bytes.LastIndex(p, show), bytes.LastIndex(p, hide); on != off {
		o.wanted = on > off
	}
	sent, was := bytes.ReplaceAll(p, []byte(ansi.EraseScreenBelow), []byte(eraseBelow)), o.hidden
	o.hidden = o.hide.Load()
	switch {
	case o.hidden && was:
		sent = bytes.ReplaceAll(sent, show, nil)
	case o.hidden:
		sent = append(hide, bytes.ReplaceAll(sent, show, nil)...)
	case was && o.wanted:
		sent = append(sent, show...)
	}
	if _, err := o.File.Write(sent); err != nil {
		return 0, err
	}
	return len(p), nil
}

// WriteString keeps [io.WriteString] from going straight to the file.
func (o *output) WriteString(s string) (int, error) { return o.Write([]byte(s)) }

// release gives the cursor back, however the program has ended.
func (o *output) release() {
	o.hide.Store(false)
	_, _ = o.Write(nil) // There may be no terminal left.
}
