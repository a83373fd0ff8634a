package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/config"
)

const maxMessage = 32 << 20

// command is a server on stdin and stdout. The SDK's own transport would end at a stray
// line of output, and could not leave a write to a server that has stopped reading.
type command struct {
	process  sandbox.Process
	stdin    *io.PipeWriter
	messages chan jsonrpc.Message

	open    context.Context // The context ends when either side hangs up.
	hangUp  context.CancelCauseFunc
	exited  chan struct{}
	stopped sync.Once
}

var errHungUp = errors.New("the connection is closed")

func startCommand(ctx context.Context, box sandbox.Sandbox, def config.Server, printed io.Writer) (transport, error) {
	input, stdin := io.Pipe()
	c := &command{stdin: stdin, messages: make(chan jsonrpc.Message), exited: make(chan struct{})}
	c.open, c.hangUp = context.WithCancelCause(context.Background())
	context.AfterFunc(c.open, func() { _ = stdin.Close() })
	script := "cd " + sandbox.Words(cmp.Or(def.Dir, ".")) + " && exec " + sandbox.Words(def.Command...)
	var err error
	c.process, err = box.Start(ctx, sandbox.Command{
		Script: script, Env: def.Env, Input: input, Output: &lines{command: c, noise: printed}, Errors: printed,
	})
	if err != nil {
		c.hangUp(err)
		return nil, err
	}
	go func() {
		exit, err := c.process.Wait()
		if exit.Signal != "" {
			err = cmp.Or(err, fmt.Errorf("it was ended by %s", exit.Signal))
		}
		c.hangUp(cmp.Or(err, fmt.Errorf("it exited with code %d", exit.Code)))
		close(c.exited)
	}()
	return c, nil
}

func (c *command) Connect(context.Context) (sdk.Connection, error) { return c, nil }
func (c *command) SessionID() string                               { return "" }

func (c *command) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-c.messages:
		return message, nil
	case <-c.open.Done():
		return nil, context.Cause(c.open)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *command) Write(ctx context.Context, message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	written := make(chan error, 1)
	go func() {
		_, err := c.stdin.Write(append(data, '\n')) // A pipe keeps each write whole.
		written <- err
	}()
	select {
	case err := <-written:
		return cmp.Or(context.Cause(c.open), err)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close ends the server's input, which asks it to exit, and gives it a moment to.
func (c *command) Close() error {
	c.hangUp(errHungUp)
	select {
	case <-c.exited:
	case <-time.After(closeGrace):
	}
	return nil
}

func (c *command) cut() error {
	c.hangUp(errHungUp)
	c.stopped.Do(c.process.Stop)
	<-c.exited
	if err := context.Cause(c.open); !errors.Is(err, errHungUp) {
		return err
	}
	return nil
}

// lines splits a server's stdout into messages, and passes on what is not one as noise.
type lines struct {
	command *command
	noise   io.Writer
	partial []byte
}

func (l *lines) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		l.partial = append(l.partial, piece...)
		if len(l.partial) > maxMessage {
			l.command.hangUp(fmt.Errorf("it sent a line over the limit of %d MiB", maxMessage>>20))
			l.partial = nil
		} else if piece[len(piece)-1] == '\n' {
			l.deliver(l.partial)
			l.partial = nil
		}
	}
	return len(p), nil
}

func (l *lines) deliver(line []byte) {
	// A server that prints with no newline leaves its text in front of the next message.
	start := bytes.IndexByte(line, '{')
	if start < 0 || !bytes.Contains(line, []byte(`"jsonrpc"`)) {
		_, _ = l.noise.Write(line)
		return
	}
	message, err := jsonrpc.DecodeMessage(line[start:])
	if err != nil {
		_, _ = l.noise.Write(line)
		return
	}
	keepExact(message)
	select {
	case l.command.messages <- message:
	case <-l.command.open.Done():
	}
}

const (
	tailShown = 600

	// tailKept is far more, so that a secret is whole when it is masked.
	tailKept = 16 << 10
)

// tail keeps the end of what a server prints.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text = append(t.text, p...); len(t.text) > 2*tailKept {
		t.text = append(t.text[:0], t.text[len(t.text)-tailKept:]...)
	}
	return len(p), nil
}

func (t *tail) reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = nil
}

// quote gives a clause to end a problem with, or "" if nothing was printed.
func (t *tail) quote(mask func(string) string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.Join(strings.Fields(mask(string(t.text))), " ")
	if text == "" {
		return ""
	}
	if len(text) > tailShown {
		text = "..." + text[len(text)-tailShown:]
	}
	return "; it printed: " + strings.ToValidUTF8(text, "")
}
