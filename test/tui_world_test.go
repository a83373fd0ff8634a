package test

import (
	"image/color"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

// These are keys as a terminal sends them. Esc is in a form that cannot be the start of another key.
const (
	keyEnter = "\r"
	keyTab   = "\t"
	keyEsc   = "\x1b[27u"
	keyDown  = "\x1b[B"
	keyUp    = "\x1b[A"
	ctrlC    = "\x03"
	ctrlO    = "\x0f"
	ctrlU    = "\x15"
)

const (
	emptyEditor = "Ask anything"
	choosing    = "▸ 1 Allow"
)

// window is belay in a terminal emulator. The process's stdout has the bytes that it was sent.
type window struct {
	*process
	pty     *os.File
	drained chan struct{}

	mu       sync.Mutex
	emulator *vt.Emulator
}

func (w *world) window(args ...string) *window { return w.windowOf(80, 24, color.Black, args...) }

func (w *world) windowOf(width, height int, background color.Color, args ...string) *window {
	w.Helper()
	master, tty, err := pty.Open()
	w.must(err)
	defer tty.Close()
	p := w.command(args...)
	p.cmd.Env = append(p.cmd.Env, "TERM=xterm-256color")
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = tty, tty, tty
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	v := &window{process: p, pty: master, drained: make(chan struct{}), emulator: vt.NewEmulator(width, height)}
	v.emulator.SetBackgroundColor(background)
	v.resize(width, height)
	w.Cleanup(func() { master.Close() })
	p.start()
	go func() { _, _ = io.Copy(master, v.emulator) }() // The emulator answers belay's queries.
	go func() {
		defer close(v.drained)
		_, _ = io.Copy(io.MultiWriter(&p.stdout, v), master) // Linux ends the copy with an error.
		v.emulator.InputPipe().(io.Closer).Close()
	}()
	return v
}

func (v *window) Write(p []byte) (int, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.emulator.Write(p)
}

func (v *window) resize(width, height int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.emulator.Resize(width, height)
	v.w.must(pty.Setsize(v.pty, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}))
}

// text is the scrollback and the screen.
func (v *window) text() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	var all strings.Builder
	for _, line := range v.emulator.Scrollback().Lines() {
		all.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return all.String() + v.emulator.String()
}

// fromCursor is the screen from the cursor's row down, if the cursor is hidden or shown as asked.
func (v *window) fromCursor(hidden bool) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.emulator.CursorHidden() != hidden {
		return ""
	}
	rows := strings.Split(v.emulator.String(), "\n")
	return strings.Join(rows[min(len(rows), v.emulator.CursorPosition().Y):], "\n")
}

// sees waits until the parts are there, in their order.
func (v *window) sees(parts ...string) *window {
	v.w.Helper()
	there := func() bool {
		rest, found := v.text(), true
		for i := 0; i < len(parts) && found; i++ {
			_, rest, found = strings.Cut(rest, parts[i])
		}
		return found
	}
	if !eventually(there) {
		v.w.Fatalf("%q never came:\n%s", parts, v.text())
	}
	return v
}

func (v *window) press(keys ...string) *window {
	v.w.Helper()
	_, err := v.pty.WriteString(strings.Join(keys, ""))
	v.w.must(err)
	return v
}

// send pastes a line, which opens no completion, and presses Enter.
func (v *window) send(line string) *window { return v.paste(line).press(keyEnter) }

func (v *window) paste(text string) *window { return v.press("\x1b[200~", text, "\x1b[201~") }

// closed waits for the exit code, checks that the terminal is as it was found, and gives what it shows.
func (v *window) closed(code int) string {
	v.w.Helper()
	sent := func() string { <-v.drained; return v.stdout.String() }
	v.wait(code)
	v.w.equal("bracketed paste is off", strings.LastIndex(sent(), "\x1b[?2004l") >= strings.LastIndex(sent(), "\x1b[?2004h"), true)
	v.w.equal("the cursor is hidden", v.emulator.CursorHidden(), false)
	v.w.awaitNoProcesses()
	return v.text()
}

// once checks that nothing was printed twice, or left behind by the live region.
func (w *world) once(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if n := strings.Count(text, part); n != 1 {
			w.Errorf("%q is there %d times:\n%s", part, n, text)
		}
	}
}
