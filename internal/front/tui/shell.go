package tui

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/front/tui/transcript"
)

// shell is a command of the person's own that is running.
type shell struct {
	script string
	began  time.Time
	stop   func()

	mu     sync.Mutex
	output transcript.Tail
}

func (s *shell) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.output.Add(string(p))
	return len(p), nil
}

func (s *shell) recent(t *transcript.Transcript) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return t.Recent(&s.output)
}

// runShell runs what follows a "!". Its output goes with the next prompt, unless there is a second "!".
func (a *app) runShell(script string) {
	script, private := strings.CutPrefix(script, "!")
	script = strings.TrimSpace(script)
	switch {
	case a.Local == nil:
		a.t.Fail("This session's workspace is on a server, and ! runs commands only on this machine.")
	case a.shell != nil:
		a.t.Fail("Another command is running; esc stops it.")
	case script == "":
		a.t.Note("Put a command after the !, such as !git status.")
	default:
		a.startShell(script, private)
	}
}

func (a *app) startShell(script string, private bool) {
	ctx, stop := context.WithCancel(a.life)
	s, dir, ended := &shell{script: script, began: time.Now(), stop: stop}, a.next.Dir, make(chan string, 1)
	a.shell = s
	a.commands.Go(func() {
		defer stop()
		switch code, err := a.Local.Machine.Terminal.Shell(ctx, dir, script, s); {
		case ctx.Err() != nil:
			ended <- "interrupted"
		case err != nil:
			ended <- err.Error()
		case code != 0:
			ended <- fmt.Sprint("exit code ", code)
		default:
			ended <- ""
		}
	})
	a.screen.outside(func() then {
		failure := <-ended
		return func() {
			a.shell = nil
			a.t.Command(script, s.output.String(), failure)
			if !private {
				a.ran = append(a.ran, strings.TrimSpace("$ "+script+"\n"+strings.TrimRight(s.output.String(), "\n")+"\n"+failure))
			}
		}
	})
}
