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

// process is the agent's process, and the connection to it.
type process struct {
	sandbox.Process
	conn   *sdk.Connection
	stdin  *io.PipeWriter
	toConn *io.PipeWriter

	line    []byte       // This is the line of output that has not ended yet.
	dropped bool         // The agent's output has broken a rule.
	sent    atomic.Int64 // The agent has sent this many bytes since its last call.
	owed    atomic.Int32 // This counts the agent's requests, less the messages that it has read.
	awaited atomic.Int32 // This counts belay's requests, less the agent's responses.
	stderr  *tool.Buffer // This may be read only once the agent has exited.
	silence *awake.Timer
	exited  chan struct{}
}

func (g *guest) start(ctx context.Context) (err error) {
	input, stdin := io.Pipe()
	fromAgent, toConn := io.Pipe()
	p := &process{stdin: stdin, toConn: toConn, stderr: tool.NewBuffer(4 << 10), exited: make(chan struct{})}
	p.conn = sdk.NewConnection(g.handle, p, fromAgent)
	p.conn.SetLogger(slog.New(slog.DiscardHandler))
	p.silence = awake.AfterFunc(g.Profile.Timeout, func() {
		if g.served.Load() == 0 {
			g.fail(fault("has said nothing for %v", g.Profile.Timeout))
		}
	})
	g.process = p

	cmd := g.command(slices.Concat(g.Profile.Command, g.launch.Args))
	cmd.Input, cmd.Output, cmd.Errors = input, writerFunc(g.read), p.stderr
	p.Process, err = g.Sandbox.Start(ctx, cmd)
	go func() {
		defer close(p.exited)
		if p.Process != nil {
			g.failAfterExit(g.ending(p.Wait()))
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

// failAfterExit fails the run of an agent that has exited. If the agent had answered first, the run gets time to record the answer.
func (g *guest) failAfterExit(why error) {
	if g.awaited.Load() == 0 {
		receive(g.life.Done(), exitGrace)
	}
	g.fail(why)
}

// command makes the command that runs one of the agent's programs, with the agent's environment.
func (g *guest) command(words []string) sandbox.Command {
	cmd := sandbox.Command{Access: g.Access, Env: slices.Clone(g.Keys)}
	if g.Home != nil {
		cmd.Env = append(cmd.Env, "HOME="+g.scratch+"/home")
		for _, folder := range g.Profile.State {
			if variable, movable := agent.StateVariable(folder); movable {
				cmd.Script += "unset " + sandbox.Words(variable) + "\n"
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(g.launch.Env)) {
		if rest, inHome := strings.CutPrefix(g.launch.Env[name], "~/"); inHome { // Only the sandbox knows where the home folder is.
			cmd.Script += fmt.Sprintf("export %[1]s=\"${%[1]s:-$HOME/\"%[2]s\"}\"\n", name, sandbox.Words(rest))
		} else {
			cmd.Env = append(cmd.Env, name+"="+g.launch.Env[name])
		}
	}
	cmd.Script += "export BELAY_AGENT_PROGRAM=$(command -v " + sandbox.Words(words[0]) + ")\nexec " + sandbox.Words(words...)
	return g.throughKeyRelay(cmd)
}

// ending says how the agent's process ended.
func (g *guest) ending(exit sandbox.Exit, err error) error {
	const notFound = 127
	switch {
	case err != nil:
		return fault("was lost: %v", err)
	case exit.Signal != "":
		return fault("was ended by %s", exit.Signal)
	case exit.Code == notFound && g.Profile.Install != "":
		return fault("needs %s, which is not in the sandbox. Install it there with: %s", path.Base(g.Profile.Command[0]), g.Profile.Install)
	}
	return fault("exited with code %d", exit.Code)
}

// isAtFault reports whether the run is ending by the agent's fault.
func (g *guest) isAtFault() bool {
	_, is := errors.AsType[agentError](context.Cause(g.life))
	return is
}

// halt returns when the agent and all that it started are gone. It may be called again.
func (g *guest) halt() {
	p := g.process
	if p == nil || p.Process == nil {
		return
	}
	_ = p.stdin.Close()
	if !g.isAtFault() {
		receive(p.exited, exitGrace)
	}
	p.Stop()
	<-p.exited
}

// explain adds the agent's name and its stderr to an error.
func (g *guest) explain(err agentError) error {
	text := "the agent " + g.Profile.Name + " " + strings.TrimSpace(string(err))
	if printed := strings.TrimSpace(g.stderr.String()); printed != "" {
		text += "\nIts stderr:\n" + printed
	}
	return errors.New(text)
}

// heard restarts the time for which the agent may stay silent.
func (g *guest) heard() { g.silence.Reset(g.Profile.Timeout) }
