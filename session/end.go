package session

import (
	"github.com/belay/belay/model"
)

// Outcome is how a turn ended.
type Outcome string

// The outcomes.
const (
	Completed   Outcome = "completed"
	Interrupted Outcome = "interrupted"
	Failed      Outcome = "failed"
)

// Reason says why a turn ended. Later versions may add reasons.
type Reason string

// The reasons.
const (
	ReasonDone          Reason = "done"           // the model answered
	ReasonCancelled     Reason = "cancelled"      // someone cancelled the turn
	ReasonStopped       Reason = "stopped"        // its owner got a signal or was closed
	ReasonCrashed       Reason = "crashed"        // its owner died
	ReasonModelError    Reason = "model_error"    // a request failed for good
	ReasonOutputLimit   Reason = "output_limit"   // the output limit cut a reply
	ReasonRefusal       Reason = "refusal"        // the model or a filter refused
	ReasonEmptyReply    Reason = "empty_reply"    // the model's last reply had no text and no call
	ReasonLoop          Reason = "loop"           // the same calls kept giving the same results
	ReasonContextFull   Reason = "context_full"   // no room could be made in the context window
	ReasonInvalidOutput Reason = "invalid_output" // the answer failed the output schema twice
	ReasonMaxSteps      Reason = "max_steps"      // a budget ran out
	ReasonMaxTokens     Reason = "max_tokens"
	ReasonMaxCost       Reason = "max_cost"
	ReasonTimeout       Reason = "timeout"
	ReasonAgentError    Reason = "agent_error" // an external agent failed, crashed, hung or broke the protocol
	ReasonError         Reason = "error"       // anything else, such as a full disk
)

// TurnFinished closes a turn.
type TurnFinished struct {
	Turn    int         `json:"turn"`
	Outcome Outcome     `json:"outcome"`
	Reason  Reason      `json:"reason"`
	Error   string      `json:"error,omitempty"` // for people; set if the turn failed
	Output  string      `json:"output"`          // the text of the last reply, whole or not
	Usage   model.Usage `json:"usage"`
	Note    string      `json:"note,omitempty"` // for the model, with the next prompt

	SessionUsage model.Usage `json:"session_usage"` // of this turn and all before it
}

// Type returns "turn.finished".
func (TurnFinished) Type() string { return "turn.finished" }
