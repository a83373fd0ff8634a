package acp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/platform/awake"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/tool"
)

// exitGrace is the time in which an agent whose input has closed may save its state.
const exitGrace = 2 * time.Second

// process is an agent's, and the connection to it.
type process struct {
	sandbox.Process
	conn   *sdk.Connection
	stdin  *io.PipeWriter
	toConn *io.PipeWriter

	line    []byte       // so far
	dropped bool         // its output has broken a rule
	sent    atomic.Int64 // bytes since its last call
	owed    atomic.Int32 // its requests, less the messages that it has read
	awaited atomic.Int32 // our requests, less its responses
	stderr  *tool.Buffer // read once it has exited
	silence *awake.Timer
	exited  chan struct{}
}

func (g *guest) start(ctx context.Context) (err error) {
	if g.scratch, err = g.makeScratch(ctx); err != nil {
		return fmt.Errorf("make a folder for the agent: %w", err)
	}
	input, stdin := io.Pipe()
	fromAgent, toConn := io.Pipe()
	p := &process{stdin: stdin, toConn: toConn, stderr: tool.NewBuffer(4 << 10), exited: make(chan struct{})}
	p.conn = sdk.NewConnection(g.handle, p, fromAgent)
	p.conn.SetLogger(slog.New(slog.DiscardHandler))
	p.silence = awake.AfterFunc(g.Profile.Timeout, func() {
		if g.served.Load() == 0 {
			g.fail(broke("has said nothing for %v", g.Profile.Timeout))
		}
	})
	g.process = p

	cmd := g.command(slices.Concat(g.Profile.Command, g.launch.Args))
	cmd.Input, cmd.Output, cmd.Errors = input, writerFunc(g.read), p.stderr
	p.Process, err = g.Sandbox.Start(ctx, cmd)
	go func() {
		defer close(p.exited)
		if p.Process != nil {
			g.outlive(g.ending(p.Wait()))
		}
		p.silence.Stop()
		_, _ = input.Close(), toConn.Close()
	}()
	return err
}

// Write sends a message, and blocks while the agent does not read.
func (p *process) Write(message []byte) (int, error) {
	defer p.owed.Add(-1)
	return p.stdin.Write(message)
}

// outlive fails the run of an agent that has exited. If it had answered first, the turn gets time to take that.
func (g *guest) outlive(why error) {
	if g.awaited.Load() == 0 {
		select {
		case <-g.life.Done():
		case <-time.After(exitGrace):
		}
	}
	g.fail(why)
}

// command runs a program of the agent's, with its environment.
func (g *guest) command(words []string) sandbox.Command {
	cmd := sandbox.Command{Access: g.Access, Env: slices.Clone(g.Keys)}
	if g.Home != nil {
		cmd.Env = append(cmd.Env, "HOME="+g.scratch.dir+"/home")
		for _, folder := range g.Profile.State {
			if variable, movable := agent.StateVariable(folder); movable {
				cmd.Script += "unset " + sandbox.Words(variable) + "\n"
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(g.launch.Env)) {
		if rest, inHome := strings.CutPrefix(g.launch.Env[name], "~/"); inHome { // which only the sandbox knows
			cmd.Script += fmt.Sprintf("export %[1]s=\"${%[1]s:-$HOME/\"%[2]s\"}\"\n", name, sandbox.Words(rest))
		} else {
			cmd.Env = append(cmd.Env, name+"="+g.launch.Env[name])
		}
	}
	cmd.Script += "export BELAY_AGENT_PROGRAM=$(command -v " + sandbox.Words(words[0]) + ")\nexec " + sandbox.Words(words...)
	return g.throughKeyRelay(cmd)
}

func (g *guest) ending(exit sandbox.Exit, err error) error {
	const notFound = 127
	switch {
	case err != nil:
		return broke("was lost: %v", err)
	case exit.Signal != "":
		return broke("was ended by %s", exit.Signal)
	case exit.Code == notFound && g.Profile.Install != "":
		return broke("needs %s, which is not in the sandbox. Install it there with: %s", path.Base(g.Profile.Command[0]), g.Profile.Install)
	}
	return broke("exited with code %d", exit.Code)
}

// broken reports whether the run is ending by the agent's fault.
func (g *guest) broken() bool {
	_, is := errors.AsType[agentError](context.Cause(g.life))
	return is
}

// halt returns when the agent and all that it started are gone. It may be called again.
func (g *guest) halt() {
	p := g.process
	if p == nil || p.Process == nil {
		return
	}
	if _ = p.stdin.Close(); !g.broken() {
		select {
		case <-p.exited:
		case <-time.After(exitGrace):
		}
	}
	p.Stop()
	<-p.exited
}

// explain adds what the agent printed.
func (g *guest) explain(err agentError) string {
	text := "the agent " + g.Profile.Name + " " + strings.TrimSpace(string(err))
	if printed := strings.TrimSpace(g.stderr.String()); printed != "" {
		text += "\nIts stderr:\n" + printed
	}
	return text
}

func (g *guest) heard() { g.silence.Reset(g.Profile.Timeout) }
