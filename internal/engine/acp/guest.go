package acp

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/model"
)

// guest is an agent for the length of one run.
type guest struct {
	*Engine
	t     engine.Turn
	tools []model.Tool // belay's, which it is offered

	life context.Context // ends when the run must
	fail context.CancelCauseFunc

	*process
	hosted  func() error // records what the agent has changed since its last call
	scratch *scratch
	launch  agent.Launch

	keyPort     int // on which it reaches the relay with its keys
	closeTunnel func()

	id, model, banner string // as it gave them when its session opened
	images, loaded    bool   // whether it takes images, and has the context that the log says

	served atomic.Int32 // its requests that belay has yet to answer

	// mu guards the rest, and orders what is recorded.
	mu        sync.Mutex
	exchange  *exchange    // nil between prompts
	held      []state.Call // approved while no agent ran, and to be issued again
	denials   []denial // denied while no agent ran, which holds once more
	news      []string     // for its next prompt
	meter     meter
	terminals map[string]*terminal
}

// maxRequests is far above the calls that an agent runs at once.
const maxRequests = 256

func errTooManyRequests() error { return broke("has over %d requests open at once", maxRequests) }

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

// serving marks a time in which the agent's silence is belay's doing.
func (g *guest) serving() (done func()) {
	if g.served.Add(1) > maxRequests {
		g.fail(errTooManyRequests())
	}
	return func() {
		g.heard()
		g.served.Add(-1)
	}
}
