// Package acp is the engine that has an external agent run a turn, over the Agent Client Protocol.
//
// The agent is a process in the sandbox, and lives for one [Engine.Run]. What it
// reports becomes steps and calls, and what it asks goes through the gate.
package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/guard/keyrelay"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Engine runs turns with one agent.
type Engine struct {
	Profile agent.Profile
	Choice  agent.Choice
	Keys    []string // as KEY=value; those of providers hold placeholders

	KeyRelay *keyrelay.Relay // holds the keys themselves
	Remote   bool            // the sandbox is on another machine

	Sandbox sandbox.Sandbox
	Access  sandbox.Access
	Prepare func() error // readies the folders that Access names

	// Home, unless it is nil, gives the agent a home of its own that holds only these files, and goes when it does.
	Home map[string]string

	Plan   tool.Tool // update_plan
	Price  func(name string, u model.Usage) model.Usage
	Schema *jsonschema.Resolved // of answers, or nil
}

// maxPrompts bounds a turn whose agent keeps stopping at calls that are denied.
const maxPrompts = 32

// Run implements [engine.Engine].
func (e *Engine) Run(ctx context.Context, t engine.Turn) (err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	g := &guest{Engine: e, t: t, life: ctx, fail: fail, terminals: map[string]*terminal{}, closeTunnel: func() {}}
	if err = t.Await(ctx); err == nil {
		g.tools, err = t.Offer(ctx)
	}
	if err == nil {
		err = g.takeUp(ctx)
	}
	if err != nil {
		return err
	}
	defer func() { err = g.leave(err) }()
	for range maxPrompts {
		if done, err := g.done(); done || err != nil {
			return err
		}
		if g.process == nil {
			if err := g.arrive(ctx); err != nil {
				return err
			}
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
	if err := engine.Steer(g.t); err != nil {
		return false, err
	}
	turn := g.t.State().Turn
	if turn.Stop == model.StopEnd && turn.Text == "" && len(turn.Work) == 0 {
		return false, engine.Fail(session.ReasonEmptyReply, errors.New("the agent did nothing and said nothing"))
	}
	return engine.Answered(g.t, g.Schema)
}

// arrive starts the agent. What has changed until now is the person's work.
func (g *guest) arrive(ctx context.Context) error {
	if err := g.Prepare(); err != nil {
		return err
	}
	done, err := g.t.Hosting()
	if err != nil {
		return err
	}
	g.hosted = done
	if err := g.openKeyRelay(ctx); err != nil {
		return fmt.Errorf("lend the agent its key: %w", err)
	}
	if err := g.start(ctx); err != nil {
		return err
	}
	return g.open(ctx)
}

// leave stops the agent, and gives the error that its run ends with.
func (g *guest) leave(err error) error {
	g.fail(err)
	g.halt()
	g.closeTunnel()
	if g.scratch.close(); g.hosted == nil {
		return err
	}
	if broken, ok := errors.AsType[agentError](err); ok && g.process != nil {
		err = engine.Fail(session.ReasonAgentError, errors.New(g.explain(broken)))
	}
	return cmp.Or(g.hosted(), err)
}

// agentError is something that the agent did wrong. It reads on from the agent's name.
type agentError string

func (e agentError) Error() string { return "the agent " + string(e) }

func broke(format string, args ...any) error { return agentError(fmt.Sprintf(format, args...)) }
