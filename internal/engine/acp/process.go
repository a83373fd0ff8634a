package acp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/engine"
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

// These are the protocol's codes for errors.
const codeInternal, codeNoLogin, codeNotFound = -32603, -32000, -32002

const (
	maxLine     = 10 << 20  // The SDK takes no longer line.
	maxSent     = 256 << 20 // The agent may send this many bytes between two calls.
	maxRequests = 256       // This is far above the number of calls that an agent runs at once.
)

var errTooManyRequests = fault("has over %d requests open at once", maxRequests)

// handle answers the agent's requests.
func (g *guest) handle(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	defer g.serving()()
	switch method {
	case sdk.ClientMethodSessionRequestPermission:
		return answer(ctx, params, g.permit)
	case sdk.ClientMethodFsReadTextFile:
		return answer(ctx, params, g.readFile)
	case sdk.ClientMethodFsWriteTextFile:
		return answer(ctx, params, g.writeFile)
	case sdk.ClientMethodTerminalCreate:
		return answer(ctx, params, g.createTerminal)
	case sdk.ClientMethodTerminalOutput, sdk.ClientMethodTerminalWaitForExit, sdk.ClientMethodTerminalKill, sdk.ClientMethodTerminalRelease:
		return answer(ctx, params, func(ctx context.Context, r sdk.TerminalOutputRequest) (any, error) {
			return g.useTerminal(ctx, method, string(r.TerminalId))
		})
	}
	return nil, sdk.NewMethodNotFound(method)
}

// serving marks a time in which the agent waits for belay, so that its silence does not count against it.
func (g *guest) serving() (done func()) {
	if g.served.Add(1) > maxRequests {
		g.fail(errTooManyRequests)
	}
	return func() {
		g.heard()
		g.served.Add(-1)
	}
}

// answer decodes a request's parameters, serves it, and gives any error in the protocol's form.
func answer[P, R any](ctx context.Context, params json.RawMessage, serve func(context.Context, P) (R, error)) (any, *sdk.RequestError) {
	var p P
	if err := json.Unmarshal(params, &p); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	switch result, err := serve(ctx, p); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, sdk.NewRequestError(codeNotFound, err.Error(), nil)
	case err != nil:
		return nil, sdk.NewRequestError(codeInternal, err.Error(), nil)
	default:
		return result, nil
	}
}

// response is the agent's response to a request of belay's.
type response struct {
	result json.RawMessage
	err    error
}

// send sends a request without blocking, even if the agent has stopped reading.
func (g *guest) send(method string, params any) <-chan response {
	responses := make(chan response, 1)
	g.awaited.Add(1)
	go func() {
		result, err := sdk.SendRequest[json.RawMessage](g.conn, context.Background(), method, params)
		if refusal, ok := errors.AsType[*sdk.RequestError](err); ok {
			err = g.refused(method, refusal)
		}
		responses <- response{result, err}
	}()
	return responses
}

func (g *guest) refused(method string, r *sdk.RequestError) error {
	if g.life.Err() != nil { // The connection has ended with the run, whose cause says more.
		return context.Cause(g.life)
	}
	text := engine.Excerpt(r.Message+" "+string(r.Data), 2000)
	if r.Code == codeNoLogin {
		text += "(log in with the agent's own program, or set its provider's key)"
	}
	return fault("refused %s: %s", method, text)
}

// request sends a request, and decodes its result into to unless that is nil.
func (g *guest) request(ctx context.Context, method string, params, to any) error {
	select {
	case r := <-g.send(method, params):
		if r.err == nil && to != nil && json.Unmarshal(r.result, to) != nil {
			r.err = fault("answered %s with %.200q", method, r.result)
		}
		return cmp.Or(context.Cause(ctx), r.err)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

// read takes the agent's output. Once the output has broken a rule, the rest is dropped.
func (g *guest) read(p []byte) {
	if g.sent.Add(int64(len(p))) > maxSent {
		g.drop(fault("has sent over %d MiB since its last call", maxSent>>20))
	}
	for piece := range bytes.Lines(p) {
		if g.dropped {
			return
		}
		g.line = append(g.line, piece...)
		if len(g.line) >= maxLine {
			g.drop(fault("sent a line of over %d MiB", maxLine>>20))
		} else if piece[len(piece)-1] == '\n' {
			g.route(bytes.TrimSpace(g.line))
			g.line = g.line[:0]
		}
	}
}

func (g *guest) drop(why error) {
	g.dropped = true
	g.fail(why)
}

// route handles an update at once, and passes other messages to the SDK.
// So an agent that outruns the log is slowed down, where the SDK would hang up on it.
func (g *guest) route(line []byte) {
	var message struct {
		JSONRPC, Method string
		ID              json.RawMessage
		Params          json.RawMessage
	}
	switch err := json.Unmarshal(line, &message); {
	case len(line) == 0:
	case err != nil || message.JSONRPC != "2.0":
		g.drop(fault("printed something that is not ACP: %.200q", line))
	case message.Method == sdk.ClientMethodSessionUpdate:
		g.heard()
		g.update(message.Params)
	case message.ID == nil && message.Method != sdk.ProtocolMethodCancelRequest: // belay has no use for this notification.
	case message.ID != nil && message.Method != "" && g.owed.Add(1) > maxRequests: // The SDK would hold any number of answers.
		g.drop(errTooManyRequests)
	default:
		g.heard()
		if message.Method == "" {
			g.awaited.Add(-1)
		}
		_, _ = g.toConn.Write(append(line, '\n')) // The pipe is closed only after the agent's output has ended.
	}
}
