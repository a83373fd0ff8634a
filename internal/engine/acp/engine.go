// Package acp is the engine that has an external agent run a turn, over the Agent Client Protocol.
//
// The agent is a process in the sandbox, and lives for one [Engine.Run]. This package owns that process and the protocol:
// what the agent reports becomes steps and calls, and what it asks for goes through the gate.
// The package may not judge a call itself, and reaches the session only through [engine.Turn].
package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/guard/keyrelay"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Engine runs turns with one agent.
type Engine struct {
	Profile agent.Profile
	Choice  agent.Choice
	Keys    []string // Each is written KEY=value. A provider's key is only a placeholder here.

	KeyRelay *keyrelay.Relay // KeyRelay holds the real keys.
	Remote   bool            // Remote reports that the sandbox is on another machine.

	Sandbox sandbox.Sandbox
	Access  sandbox.Access
	Prepare func() error // Prepare makes the folders that Access names.

	// Home, unless it is nil, gives the agent a temporary home folder that holds only these files.
	Home map[string]string

	Plan   tool.Tool // The agent's plans are logged as calls of this tool.
	Price  func(name string, u model.Usage) model.Usage
	Schema *jsonschema.Resolved // If Schema is set, the answer must fit it.
}

// guest is the agent of one run, and all that belay keeps about it.
type guest struct {
	*Engine
	t     engine.Turn
	tools []model.Tool // These are the tools of belay's that the agent is offered.

	life context.Context // This ends when the run must end.
	fail context.CancelCauseFunc

	*process
	launch        agent.Launch
	scratch       string       // This is the path of a temporary folder in the sandbox.
	keyPort       int          // The agent reaches the key relay on this port.
	stopHelpers   []func()     // These end the commands that serve the agent.
	recordChanges func() error // This records what the agent has changed since its last call.

	id, model, banner string // The agent gave these when its session opened.
	takesImages       bool
	hasContext        bool // The agent knows the conversation as far as the log says that it does.

	served atomic.Int32 // belay has yet to answer this many of the agent's requests.

	// mu guards the fields below, and orders what is recorded.
	mu        sync.Mutex
	exchange  *exchange    // The exchange is nil between prompts.
	held      []state.Call // These calls were approved while no agent ran, and the agent must issue them again.
	denials   []denial
	news      []string // The agent is told these things with its next prompt.
	meter     meter
	terminals map[string]*terminal
}

// maxPrompts bounds a turn whose agent keeps stopping at calls that are denied.
const maxPrompts = 32

// Run implements [engine.Engine].
func (e *Engine) Run(ctx context.Context, t engine.Turn) (err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	g := &guest{Engine: e, t: t, life: ctx, fail: fail, terminals: map[string]*terminal{}}
	if err := t.Await(ctx); err != nil {
		return err
	}
	if g.tools, err = t.Offer(ctx); err != nil {
		return err
	}
	if err := g.settleLeftovers(ctx); err != nil {
		return err
	}
	if done, err := g.done(); done || err != nil {
		return err
	}
	defer func() { err = g.stopAgent(err) }()
	if err := g.startAgent(ctx); err != nil {
		return err
	}
	for range maxPrompts {
		if done, err := g.done(); done || err != nil {
			return err
		}
		if err := g.prompt(ctx); err != nil {
			return err
		}
	}
	return engine.Fail(session.ReasonLoop, fmt.Errorf("the agent was prompted %d times in one turn, and gave no answer", maxPrompts))
}

// done delivers any steering, and reports whether the turn has its answer.
func (g *guest) done() (bool, error) {
	if len(g.held) > 0 {
		return false, nil
	}
	if g.process != nil { // Steering stays queued until an agent is there to hear it.
		if err := engine.Steer(g.t); err != nil {
			return false, err
		}
	}
	turn := g.t.State().Turn
	if turn.Stop == model.StopEnd && turn.Text == "" && len(turn.Work) == 0 {
		return false, engine.Fail(session.ReasonEmptyReply, errors.New("the agent did nothing and said nothing"))
	}
	return engine.Answered(g.t, g.Schema)
}

// startAgent starts the agent and opens its session. Whatever has changed in the workspace until now is the person's work.
func (g *guest) startAgent(ctx context.Context) error {
	if err := g.Prepare(); err != nil {
		return err
	}
	done, err := g.t.Hosting()
	if err != nil {
		return err
	}
	g.recordChanges = done
	if err := g.openKeyRelay(ctx); err != nil {
		return fmt.Errorf("lend the agent its key: %w", err)
	}
	if err := g.makeScratch(ctx); err != nil {
		return fmt.Errorf("make a folder for the agent: %w", err)
	}
	if err := g.start(ctx); err != nil {
		return err
	}
	return g.open(ctx)
}

// stopAgent stops the agent, and gives the error that the run ends with.
func (g *guest) stopAgent(err error) error {
	g.fail(err)
	g.halt()
	for _, stop := range g.stopHelpers {
		stop()
	}
	if g.recordChanges == nil {
		return err
	}
	if blamed, ok := errors.AsType[agentError](err); ok && g.process != nil {
		err = engine.Fail(session.ReasonAgentError, g.explain(blamed))
	}
	return cmp.Or(g.recordChanges(), err)
}

// agentError is something that the agent did wrong. Its text continues a sentence that begins with the agent's name.
type agentError string

func (e agentError) Error() string { return "the agent " + string(e) }

func fault(format string, args ...any) error { return agentError(fmt.Sprintf(format, args...)) }
