package acp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/engine"
)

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
