package session

import (
	"strings"

	"github.com/belay/belay/model"
)

// StepRetried records a failed request that will be sent again.
type StepRetried struct {
	Attempt int         `json:"attempt"` // the one that failed, from 1
	Class   model.Class `json:"class"`
	Error   string      `json:"error"`
	WaitMS  int64       `json:"wait_ms"`
}

// Type returns "step.retried".
func (StepRetried) Type() string { return "step.retried" }

// StepFinished records a model's reply. As a command it takes a call's
// arguments in Text, as they were streamed, and makes the reply safe to send
// back: empty parts go, and every call gets valid input and an ID of its own.
type StepFinished struct {
	Step       int          `json:"step"` // from 1 in each turn
	Model      string       `json:"model"`
	Parts      []model.Part `json:"parts"`
	Stop       model.Stop   `json:"stop"`
	Usage      model.Usage  `json:"usage"`
	DurationMS int64        `json:"duration_ms"`

	// Masked lists the calls in whose arguments secrets were masked.
	Masked []string `json:"masked,omitempty"`

	// Continues marks more of a reply whose calls are still open. An external agent reports its calls one at a time.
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
