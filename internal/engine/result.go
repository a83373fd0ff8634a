package engine

import (
	"github.com/belay/belay/session"
)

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
