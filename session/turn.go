package session

import "github.com/belay/belay/model"

// TurnStarted opens a turn.
type TurnStarted struct {
	Turn   int           `json:"turn"`
	Prompt string        `json:"prompt"`
	Images []model.Image `json:"images,omitempty"`

	// Input is the seq of the [InputQueued], if the prompt was queued.
	Input int64 `json:"input,omitempty"`
	Origin

	// Commit is the commit that was checked out.
	Commit string `json:"commit,omitempty"`

	// Folder identifies the workspace, and stays the same when the folder is renamed.
	Folder string `json:"folder,omitempty"`
}

// Type returns "turn.started".
func (TurnStarted) Type() string { return "turn.started" }

// Origin says where a prompt came from.
type Origin struct {
	// Key makes a prompt safe to send twice: a session takes no key that one of its last thousand prompts had.
	Key string `json:"key,omitempty"`

	// Traceparent is the caller's span, in the form of the W3C header.
	Traceparent string `json:"traceparent,omitempty"`
}

// TurnParked records that the owner has released a turn that is still open, usually to wait for a person.
type TurnParked struct {
	Approvals []string `json:"approvals"`

	// Suspended is set if the owner could not go on, as when a server restarts. Any other owner may carry on.
	Suspended bool `json:"suspended,omitempty"`

	// Secrets names the secrets that must be sent again before the turn can go on.
	Secrets []string `json:"secrets,omitempty"`
	Note    string   `json:"note,omitempty"`
}

// Type returns "turn.parked".
func (TurnParked) Type() string { return "turn.parked" }

// TurnResumed records that a new owner carries on a turn that was parked or had crashed.
type TurnResumed struct {
	Crashed bool   `json:"crashed"`
	Note    string `json:"note,omitempty"`
}

// Type returns "turn.resumed".
func (TurnResumed) Type() string { return "turn.resumed" }

// CancelRequested asks the owner to end the turn.
type CancelRequested struct {
	By string `json:"by"`
}

// Type returns "cancel.requested".
func (CancelRequested) Type() string { return "cancel.requested" }

// Warned tells a person of a problem that does not stop the turn. A turn has at most one warning on a topic.
type Warned struct {
	Topic   string `json:"topic"`
	Message string `json:"message"`
}

// Type returns "warning".
func (Warned) Type() string { return "warning" }

// TurnFinished closes a turn.
type TurnFinished struct {
	Turn    int     `json:"turn"`
	Outcome Outcome `json:"outcome"`
	Reason  Reason  `json:"reason"`

	// Error tells a person why the turn failed.
	Error string `json:"error,omitempty"`

	// Output is the text of the last reply, even if that was cut short.
	Output string      `json:"output"`
	Usage  model.Usage `json:"usage"`
	Note   string      `json:"note,omitempty"`

	// SessionUsage covers this turn and all before it.
	SessionUsage model.Usage `json:"session_usage"`
}

// Type returns "turn.finished".
func (TurnFinished) Type() string { return "turn.finished" }

// Outcome is how a turn ended.
type Outcome string

// A turn ends with one of these outcomes.
const (
	Completed   Outcome = "completed"
	Interrupted Outcome = "interrupted"
	Failed      Outcome = "failed"
)

// Reason says why a turn ended. Later versions may add reasons.
type Reason string

// A turn ends for one of these reasons.
const (
	ReasonDone          Reason = "done"           // The model answered.
	ReasonCancelled     Reason = "cancelled"      // Someone cancelled the turn.
	ReasonStopped       Reason = "stopped"        // The owner got a signal or was closed.
	ReasonCrashed       Reason = "crashed"        // The owner died.
	ReasonModelError    Reason = "model_error"    // A request failed, and no retry or fallback helped.
	ReasonOutputLimit   Reason = "output_limit"   // The output limit cut a reply off.
	ReasonRefusal       Reason = "refusal"        // The model or a filter refused.
	ReasonEmptyReply    Reason = "empty_reply"    // The last reply had no text and no call.
	ReasonLoop          Reason = "loop"           // The same calls kept giving the same results.
	ReasonContextFull   Reason = "context_full"   // No room could be made in the context window.
	ReasonInvalidOutput Reason = "invalid_output" // The answer failed the output schema twice.
	ReasonMaxSteps      Reason = "max_steps"      // The budget of steps ran out.
	ReasonMaxTokens     Reason = "max_tokens"     // The budget of tokens ran out.
	ReasonMaxCost       Reason = "max_cost"       // The budget of money ran out.
	ReasonTimeout       Reason = "timeout"        // The turn ran out of time.
	ReasonAgentError    Reason = "agent_error"    // An external agent failed, crashed, hung or broke the protocol.
	ReasonError         Reason = "error"          // Something else went wrong, such as a full disk.
)
