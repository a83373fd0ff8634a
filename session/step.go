package session

import (
	"strings"

	"github.com/belay/belay/model"
)

// StepFinished records a model's reply.
type StepFinished struct {
	// Step counts from 1 in each turn.
	Step  int          `json:"step"`
	Model string       `json:"model"`
	Parts []model.Part `json:"parts"`

	// Stop is "end", "length", "refusal" or "aborted".
	Stop       model.Stop  `json:"stop"`
	Usage      model.Usage `json:"usage"`
	DurationMS int64       `json:"duration_ms"`

	// Masked lists the calls in whose arguments secrets were masked.
	Masked []string `json:"masked,omitempty"`

	// Continues marks more of a reply whose calls are still open, because an external agent
	// reports its calls one at a time. The step's number may have moved on.
	Continues bool `json:"continues,omitempty"`
}

// Type returns "step.finished".
func (StepFinished) Type() string { return "step.finished" }

// Text returns what the reply says, without reasoning and calls.
func (b StepFinished) Text() string {
	var texts []string
	for _, p := range b.Parts {
		if p.Kind == model.Text {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, "")
}

// StepRetried records a failed request that will be sent again.
type StepRetried struct {
	// Attempt is the number of the attempt that failed, from 1.
	Attempt int         `json:"attempt"`
	Class   model.Class `json:"class"`
	Error   string      `json:"error"`
	WaitMS  int64       `json:"wait_ms"`
}

// Type returns "step.retried".
func (StepRetried) Type() string { return "step.retried" }

// StepNudged asks the model to go on, after a reply that was empty or that lost its call.
type StepNudged struct {
	Note string `json:"note"`
}

// Type returns "step.nudged".
func (StepNudged) Type() string { return "step.nudged" }

// ModelSwitched gives the rest of a turn to a fallback model. The next turn
// starts with the session's own model again.
type ModelSwitched struct {
	Model string `json:"model"`

	// Error says how the previous model failed.
	Error string `json:"error"`
}

// Type returns "model.switched".
func (ModelSwitched) Type() string { return "model.switched" }

// AnswerRejected sends back an answer that does not fit the turn's output schema.
type AnswerRejected struct {
	Error string `json:"error"`
}

// Type returns "answer.rejected".
func (AnswerRejected) Type() string { return "answer.rejected" }

// AgentPrompted records that an external agent is about to be sent a prompt.
type AgentPrompted struct {
	Agent string `json:"agent"`

	// ID is the agent's own name for the context that it keeps.
	ID    string `json:"agent_session"`
	Model string `json:"model,omitempty"`

	// Fresh is set if that context is new, so that the prompt holds the history so far.
	Fresh bool `json:"fresh,omitempty"`
}

// Type returns "agent.prompted".
func (AgentPrompted) Type() string { return "agent.prompted" }
