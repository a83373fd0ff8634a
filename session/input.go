package session

import (
	"encoding/json"

	"github.com/belay/belay/model"
)

// Delivery says when input that arrives during a turn reaches the model.
// Steering that misses its turn becomes the next turn's prompt.
type Delivery string

// Input is delivered in one of these ways.
const (
	NextTurn Delivery = "next_turn" // The input starts a turn of its own, once the earlier turns end.
	NextStep Delivery = "next_step" // The input steers the turn, once the current step ends.
	Now      Delivery = "now"       // The input steers the turn, and the current step is aborted.
)

// InputQueued accepts a follow-up or steering.
type InputQueued struct {
	Text     string          `json:"text"`
	Images   []model.Image   `json:"images,omitempty"`
	Delivery Delivery        `json:"delivery"`
	Asked    json.RawMessage `json:"asked,omitempty"` // Asked has the settings that hold for this prompt's turn alone.
	Origin
}

// Type returns "input.queued".
func (InputQueued) Type() string { return "input.queued" }

// InputDelivered shows the queued steering to the model, as one message.
type InputDelivered struct {
	// Inputs has the seq of each [InputQueued].
	Inputs []int64       `json:"inputs"`
	Text   string        `json:"text"`
	Images []model.Image `json:"images,omitempty"`
}

// Type returns "input.delivered".
func (InputDelivered) Type() string { return "input.delivered" }

// InputDropped withdraws queued input, as when a turn is cancelled.
type InputDropped struct {
	// Inputs has the seq of each [InputQueued].
	Inputs []int64 `json:"inputs"`
	By     string  `json:"by"`
}

// Type returns "input.dropped".
func (InputDropped) Type() string { return "input.dropped" }
