package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"text/tabwriter"
	"unicode"

	"golang.org/x/term"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/session"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(fd(f)) }

// fd is f.Fd without its side effect, which makes the file block.
func fd(f *os.File) (n int) {
	if conn, err := f.SyscallConn(); err == nil && conn.Control(func(fd uintptr) { n = int(fd) }) == nil {
		return n
	}
	return -1
}

// stdout is for text whose writers check nothing. [Main] fails if any of it was lost.
var stdout checkedStdout

type checkedStdout struct{ lost atomic.Pointer[error] }

func (c *checkedStdout) Write(p []byte) (int, error) {
	n, err := os.Stdout.Write(p)
	if err != nil {
		c.lost.CompareAndSwap(nil, new(err))
	}
	return n, err
}

func screen(f *os.File) *display.Screen {
	s := &display.Screen{W: f}
	if f == os.Stdout {
		s.W = &stdout
	}
	if isTerminal(f) && os.Getenv("TERM") != "dumb" {
		s.Width, s.Color = 80, os.Getenv("NO_COLOR") == ""
		if width, _, err := term.GetSize(fd(f)); err == nil && width > 0 {
			s.Width = width
		}
	}
	return s
}

func newTable() *tabwriter.Writer { return tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0) }

// printf is for text on stdout that holds anything from a log or a server.
func printf(format string, args ...any) {
	fmt.Fprint(&stdout, display.Safe(fmt.Sprintf(format, args...)))
}

// writeJSON writes a value to stdout as one line, in one write.
func writeJSON(v any) error {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	line := b.Bytes()
	if bytes.ContainsFunc(line, isControl) {
		line = []byte(display.Safe(b.String())) // Its escapes for these characters are also JSON's.
	}
	_, err := os.Stdout.Write(line)
	return err
}

// isControl picks the control characters that JSON lets through and terminals obey.
func isControl(r rune) bool { return r >= 0x7F && (r <= 0x9F || unicode.Is(unicode.Bidi_Control, r)) }

// listed finishes a listing that needs no layout, because it has failed, is empty or is JSON.
func listed[T any](a *app, items []T, empty string, err error) error {
	if err == nil && !a.json {
		fmt.Fprintln(os.Stderr, empty)
	}
	for _, item := range items {
		if err == nil {
			err = writeJSON(item)
		}
	}
	return err
}

// howToPrompt gives the command that starts a session's next turn.
func (a *app) howToPrompt(id string) string {
	return fmt.Sprintf("%s run --session=%s PROMPT", a.belay, quote(id))
}

// howToAnswer gives the commands that answer a request.
func (a *app) howToAnswer(r session.ApprovalRequested) string {
	if r.Kind != "" {
		return fmt.Sprintf("  %[1]s answer %[2]s TEXT    or    %[1]s deny %[2]s", a.belay, arg(r.Approval))
	}
	return fmt.Sprintf("  %[1]s approve %[2]s    or    %[1]s deny %[2]s", a.belay, arg(r.Approval))
}

// halfUndone adds the ways out to the error of an undo that was cut short.
func (a *app) halfUndone(id string, err error) error {
	if errors.Is(err, session.ErrHalfUndone) {
		return fmt.Errorf("%w\n'%[2]s undo %[3]s' goes on to the undone state, and '%[2]s redo %[3]s' to the other", err, a.belay, arg(id))
	}
	return err
}

// arg makes an ID safe to paste into a command: it may begin with "-".
func arg(id string) string {
	if strings.HasPrefix(id, "-") {
		return "-- " + quote(id)
	}
	return quote(id)
}

// quote makes text one word of a shell's.
func quote(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._:/-"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
