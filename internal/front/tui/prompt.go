package tui

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/internal/front/tui/transcript"
	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/session"
)

// enter takes the editor's text, and acts on it once the session's workspace and state are known.
func (a *app) enter(queue bool) {
	text := strings.TrimSpace(a.editor.Take())
	if !a.loaded {
		a.early = append(a.early, text)
		return
	}
	a.act(text, queue)
}

// act runs a command or sends a prompt, which steers an open turn or is queued behind that turn.
func (a *app) act(text string, queue bool) {
	a.remember(text)
	switch name, argument, isCommand := parseCommand(text); {
	case isCommand:
		a.command(name, argument)
	case strings.HasPrefix(text, "!"):
		a.runShell(text[1:])
	case a.asking != nil && a.asking.Kind != "" && a.asking.armed && !queue:
		a.answer(a.asking.ApprovalRequested, session.Allow, text)
	case queue || !a.t.State.Turn.Open:
		a.submit(text, session.NextTurn)
	default:
		a.submit(text, session.NextStep)
	}
}

func (a *app) submit(text string, delivery session.Delivery) {
	p := service.Prompt{Session: a.id, Text: text, Settings: a.flagsFor(a.id, a.Settings, a.t.State.Seq > 0)}
	ran, idle, dir := a.ran, !a.t.State.Turn.Open, "."
	a.ran = nil
	if len(ran) > 0 {
		p.Text += transcript.Ran + strings.Join(ran, "\n")
	}
	if a.Local != nil {
		dir = a.next.Dir
	}
	a.inOrder(func(ctx context.Context) (_ then, err error) {
		send := func(delivery session.Delivery) error {
			_, err := a.Sessions.Submit(ctx, p, delivery)
			return err
		}
		p.Images, err = imagesIn(text, dir, a.screen.env.Get("HOME"))
		if err == nil && idle {
			// Queued input carries no settings, so it is the last resort.
			err = retryWhileBusy(func() error { return send("") })
		}
		foundTurn := errors.Is(err, session.ErrBusy) || errors.Is(err, session.ErrParked)
		if err == nil && !idle || foundTurn {
			err = send(delivery)
		}
		return func() {
			if err == nil && a.id == p.Session {
				a.watch()
			}
			if err != nil && a.editor.Text() == "" {
				a.editor.SetText(text)
				a.ran = append(ran, a.ran...)
			}
		}, err
	})
}

// retryWhileBusy waits out the moment between a turn's end and its owner's release of the session.
func retryWhileBusy(try func() error) error {
	for deadline := time.Now().Add(time.Second); ; time.Sleep(20 * time.Millisecond) {
		if err := try(); !errors.Is(err, session.ErrBusy) || time.Now().After(deadline) {
			return err
		}
	}
}

// interrupt stops the person's own command or else the turn, whoever runs it.
func (a *app) interrupt() {
	if a.shell != nil {
		a.shell.stop()
		return
	}
	id := a.id
	a.inOrder(func(ctx context.Context) (then, error) {
		slow := errors.New("the interruption is recorded, but the process that runs the turn has not ended it yet")
		ctx, stop := context.WithTimeoutCause(ctx, 15*time.Second, slow)
		defer stop()
		_, err := a.Sessions.Cancel(ctx, id, a.By)
		if errors.Is(err, session.ErrNoTurn) || errors.Is(err, session.ErrNotFound) {
			err = nil
		}
		return nil, err
	})
}

// carryOn takes up a crashed or parked turn, or a queue that nobody runs.
func (a *app) carryOn() {
	id := a.id
	a.standing.Status = ""
	a.inOrder(func(context.Context) (then, error) { return nil, a.wake(id) })
}

// wake has this process do what a session has to do, unless another owner was quicker.
func (a *app) wake(id string) error {
	if _, err := a.Sessions.Continue(id); !errors.Is(err, session.ErrBusy) {
		return err
	}
	return nil
}

// The history is a JSON string a line. It is only appended to, so terminals can share it.
const (
	maxHistory = 256 << 10 // This many bytes are read from the end of the file.
	maxEntry   = 16 << 10
)

// readHistory gives what it can: a terminal is of use without a history.
func readHistory(path string) (entries []string) {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	_, _ = f.Seek(-maxHistory, io.SeekEnd) // A shorter file is read from its start.
	data, _ := io.ReadAll(f)
	for line := range bytes.Lines(data) {
		var entry string
		if json.Unmarshal(line, &entry) == nil {
			entries = append(entries, entry)
		}
	}
	return entries
}

// remember adds to the history, unless the text holds a secret.
func (a *app) remember(text string) {
	if len(text) > maxEntry || a.History == "" {
		return
	}
	hasOwnSecret := redact.New(redact.FromEnv(a.Env)...).Text(text) != text
	hasProjectSecret := a.Local != nil && a.Local.Machine.Terminal.Mask(a.next.Dir, text) != text
	if hasOwnSecret || hasProjectSecret {
		return
	}
	if err := appendHistory(a.History, text); err != nil {
		a.warn("the history is not saved: " + err.Error())
	}
}

func appendHistory(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	line, err := json.Marshal(text)
	if err != nil {
		return err
	}
	// A full disk may have cut the last entry short, which would spoil this entry too.
	if end, err := f.Seek(-1, io.SeekEnd); err == nil {
		var last [1]byte
		if _, err := f.ReadAt(last[:], end); err == nil && last[0] != '\n' {
			line = append([]byte("\n"), line...)
		}
	}
	_, err = f.Write(append(line, '\n'))
	return err
}
