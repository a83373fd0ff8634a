package session

import (
	"github.com/belay/belay/model"
)

// Delivery says when input that arrives during a turn reaches the model.
// Steering that misses its turn becomes the next one.
type Delivery string

// The deliveries.
const (
	NextTurn Delivery = "next_turn" // as a turn of its own, once the earlier ones end
	NextStep Delivery = "next_step" // within the turn, once the current step ends
	Now      Delivery = "now"       // within the turn, by aborting the current step
)

// InputQueued accepts a follow-up or steering. Any process may ask for it.
type InputQueued struct {
	Text     string        `json:"text"`
	Images   []model.Image `json:"images,omitempty"`
	Delivery Delivery      `json:"delivery"`
	Origin
}

// Type returns "input.queued".
func (InputQueued) Type() string { return "input.queued" }

// InputDelivered shows the queued steering to the model, as one message. As a
// command it does nothing if there is none.
type InputDelivered struct {
	Inputs []int64       `json:"inputs"` // the seq of each input.queued
	Text   string        `json:"text"`
	Images []model.Image `json:"images,omitempty"`
}

// Type returns "input.delivered".
func (InputDelivered) Type() string { return "input.delivered" }

// InputDropped withdraws queued input, as on a [CancelRequested]. As a command
// it drops all that is queued, so that a cancellation starts no other turn.
type InputDropped struct {
	Inputs []int64 `json:"inputs"` // the seq of each input.queued
	By     string  `json:"by"`
}

// Type returns "input.dropped".
func (InputDropped) Type() string { return "input.dropped" }
