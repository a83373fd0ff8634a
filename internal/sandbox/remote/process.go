package remote

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/sandbox"
)

//go:embed command.sh
var commandScript string

// frameSize is within the 64 KiB of input that the daemon takes at a time.
const frameSize = 60 << 10

// lingerPoll is how often command.sh checks whether the children that a shell left have ended.
const lingerPoll = 50 * time.Millisecond

// process is a started command. How it ended may be read once done is closed.
type process struct {
	box    *Sandbox
	folder string // folder holds the command's state.
	route  string
	fail   context.CancelCauseFunc

	done chan struct{}
	exit sandbox.Exit
	err  error
}

// Start runs a command with bash. It has the daemon's environment, and none of belay's.
func (s *Sandbox) Start(ctx context.Context, cmd sandbox.Command) (sandbox.Process, error) {
	p, err := s.start(ctx, cmd)
	if err != nil {
		return nil, fmt.Errorf("start command: %w", err)
	}
	return p, nil
}

func (s *Sandbox) start(ctx context.Context, cmd sandbox.Command) (*process, error) {
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case len(cmd.Access.HostPorts)+len(cmd.Access.PublishPorts) > 0:
		return nil, errors.New("a remote sandbox shares no ports with this machine")
	case strings.ContainsRune(cmd.Script+strings.Join(cmd.Env, ""), 0):
		return nil, errors.New("it contains a NUL byte")
	}
	if !s.enter() {
		return nil, errClosed
	}
	p, marker := &process{box: s, folder: s.scratch(), done: make(chan struct{})}, rand.Text()
	script, err := p.script(ctx, cmd, marker)
	if err == nil {
		if p.route, err = s.api.spawn(ctx, script); isTransient(err) {
			p.Stop() // The request may have arrived.
		}
	}
	if err != nil {
		s.leave(false)
		s.tasks.Done()
		return nil, err
	}
	ctx, p.fail = context.WithCancelCause(s.life)
	if cmd.Input != nil {
		go p.feed(ctx, cmd.Input)
	}
	go p.awaitExit(ctx, newOutput(p, cmd, marker))
	return p, nil
}

// enter counts a command as running, and reports false if the sandbox is closing.
func (s *Sandbox) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closing {
		s.running++
		s.tasks.Add(1)
		s.changed()
	}
	return !s.closing
}

func (s *Sandbox) leave(lingering bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running--
	if lingering {
		s.lingering++
	}
	s.changed()
}

// script gives all that the daemon is to run for a command.
func (p *process) script(ctx context.Context, cmd sandbox.Command, marker string) (string, error) {
	text, err := p.shorten(ctx, ".script", cmd.Script, maxInline/4) // Quoting can make a script four times as long.
	if err != nil {
		return "", err
	}
	if cmd.Unlisted {
		var parts []string
		text, parts = sandbox.Unlist(text)
		cmd.Env = slices.Concat(cmd.Env, parts)
	}
	exports := ":"
	for _, entry := range cmd.Env {
		exports += "; export " + quote(entry)
	}
	exports, err = p.shorten(ctx, ".env", exports, maxInline)
	return p.box.preamble() + fmt.Sprintf("n=%s dir=%s text=%s marker=%s split=%d piped=%d patience=%d\nprepare() { %s; :; }\n",
		path.Base(p.folder), quote(p.box.dir), quote(text), marker, bit(cmd.Errors != nil), bit(cmd.Input != nil), cmd.Linger/lingerPoll, exports) +
		processesScript + commandScript, err
}

// shorten puts a script in a file if it is too long for a variable.
func (p *process) shorten(ctx context.Context, suffix, script string, limit int) (string, error) {
	if len(script) <= limit {
		return script, nil
	}
	file := quote(p.folder + suffix)
	_, err := p.box.exec(ctx, "cat >"+file, []byte(script), 0)
	return `eval "$(cat ` + file + `; rm -f ` + file + `)"`, err
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

// feed copies the input in frames, and ends with an empty one. A frame that may or may
// not have arrived cannot be sent again, so the command fails rather than miss it.
func (p *process) feed(ctx context.Context, input io.Reader) {
	buffer := make([]byte, frameSize)
	send := func(data []byte) bool {
		err := p.box.api.write(ctx, p.route, append(fmt.Appendln(nil, len(data)), data...))
		if isTransient(err) { // Any other error means that the command has ended.
			p.fail(fmt.Errorf("the command's input was cut off: %w", err))
		}
		return err == nil
	}
	for {
		n, err := input.Read(buffer)
		if n > 0 && !send(buffer[:n]) {
			return
		}
		if err != nil {
			send(nil)
			return
		}
	}
}

func (p *process) awaitExit(ctx context.Context, out *output) {
	s := p.box
	defer s.tasks.Done()
	p.exit, p.err = out.follow(ctx)
	switch {
	case p.err != nil && s.life.Err() != nil:
		p.exit, p.err = sandbox.Exit{Code: 143, Signal: "SIGTERM"}, nil // Close has ended the command.
	case p.err != nil:
		p.Stop()
	}
	p.fail(nil)
	s.leave(p.exit.Lingering || p.err != nil)
	close(p.done)
	s.tidy(func(ctx context.Context) {
		s.api.remove(ctx, p.folder)
		s.api.forget(ctx, p.route)
	})
}

// Wait implements [sandbox.Process].
func (p *process) Wait() (sandbox.Exit, error) {
	<-p.done
	return p.exit, p.err
}

// Stop implements [sandbox.Process]. If the machine cannot be reached, the rest is left to the watchdog.
func (p *process) Stop() {
	select {
	case <-p.done:
		if p.err == nil && !p.exit.Lingering {
			return
		}
	default:
	}
	ctx, cancel := context.WithTimeout(p.box.life, closeTimeout)
	defer cancel()
	if _, err := p.box.run(ctx, processesScript+"end "+path.Base(p.folder)); err != nil && p.fail != nil {
		p.fail(fmt.Errorf("the command could not be stopped: %w", err))
	}
	p.box.changed()
}
