// Package engine defines what takes a turn from its prompt to its answer: belay's own loop, or an external agent.
// It owns the handle that an engine is given, and the rules on budgets, steering and answers that all engines share.
// An engine may not touch the store, run a tool outside the gate, or end a turn.
package engine

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Engine runs turns.
type Engine interface {
	// Run takes the open turn from wherever its state stands to an answer, so
	// starting and resuming are the same call. It returns nil if the turn is
	// complete, and otherwise the error that stopped it, unchanged or wrapped.
	// It never ends the turn itself, and leaves what is unfinished as it is.
	Run(ctx context.Context, t Turn) error
}

// Turn is an engine's only way to the session. Every engine writes to its [Log]. Calls go through
// [Steps] if they come as the steps of belay's own loop, and through [Gate] if they are an external agent's.
type Turn interface {
	Log
	Steps
	Gate

	// Offer gives the tools for the next step, sorted by name.
	Offer(ctx context.Context) ([]model.Tool, error)
}

// Log is a turn's state, and the way to add to that state.
type Log interface {
	// State returns a copy of the session's state.
	State() state.State

	// Budget returns the state whose limits and usage count. For a subagent, that is the state of the person's session.
	Budget() state.State

	// Record appends the events of a command. An error must stop the engine.
	Record(cmd state.Command) error

	// Delta shows a piece of a reply, and keeps it in case the reply is cut short.
	Delta(d session.Delta)
}

// Steps is what belay's own loop needs around each request to a model.
type Steps interface {
	// Session returns the session's ID.
	Session() string

	// Shown gives those of the offered tools that a model is shown. The window is in tokens, or 0 if it is not known.
	// If some tools are left out, Shown adds a tool that loads them.
	Shown(window int) []model.Tool

	// BeforeCompaction runs the hooks that may block a compaction or add to its summary.
	BeforeCompaction(ctx context.Context, why session.Trigger) (session.HookOutcome, error)

	// Call takes the last step's calls through the gate, until each is settled.
	Call(ctx context.Context) error
}

// Gate is the way through the gate for an external agent, whose calls come one
// at a time and overlap. It is safe for concurrent use.
type Gate interface {
	// Pass takes an open call through the gate, and gives its result. If as is not nil,
	// it stands in for one of the agent's own tools. Otherwise the call is to an offered tool.
	Pass(ctx context.Context, call string, as *tool.Tool) (Result, error)

	// Observe is like Pass, but for a call that the agent has begun without asking.
	Observe(ctx context.Context, call string, as *tool.Tool) (Result, error)

	// Await returns nil once no approval is pending.
	Await(ctx context.Context) error

	// Same reports whether a call has exactly this tool and these arguments.
	Same(c state.Call, tool string, input json.RawMessage) bool

	// Readable reports whether a read of a real path would run with nobody asked, not even a hook.
	Readable(path string) bool

	// Hosting says that the agent's process is about to start. The agent may then change files at any time, until done is called.
	Hosting() (done func() error, err error)
}

// ErrUnanswered is returned by [Gate.Pass] and [Gate.Await] when an approval has waited as long as it may.
// An engine that returns it has its turn parked, and must have stopped its agent.
var ErrUnanswered = errors.New("nobody has answered")

// Failure is an error that gives the reason why a turn failed.
type Failure struct {
	error
	Reason session.Reason
}

// Fail gives an error a reason.
func Fail(reason session.Reason, err error) error { return &Failure{err, reason} }

// Unwrap returns the cause.
func (f *Failure) Unwrap() error { return f.error }

// Result is a call's result as the gate gives it to an engine.
type Result struct {
	session.CallFinished
	Code      Code // Code is empty unless the call was refused.
	HasReason bool // HasReason reports that the person or hook that refused the call has said why.
}

// Code says why a call was refused. It also begins the result's output, so that the model can tell the cases apart.
type Code string

// These are the codes.
const (
	NotAllowed Code = "tool_not_allowed" // The policy or the session's permissions forbid the call.
	Blocked    Code = "tool_blocked"     // A hook forbids the call.
	Denied     Code = "tool_approval_denied"
	TimedOut   Code = "tool_approval_timeout"
	Cancelled  Code = "tool_execution_cancelled"
)

// Result makes the result of a call that was refused.
func (c Code) Result(call, text string) Result {
	r := Plain(call, session.Denied, string(c)+": "+text)
	r.Code, r.HasReason = c, c == Blocked
	if c == Cancelled {
		r.Status = session.Cancelled
	}
	return r
}

// Plain makes a result that has no code.
func Plain(call string, status session.Status, output string) Result {
	return Result{CallFinished: session.CallFinished{Call: call, Status: status, Output: output}}
}
