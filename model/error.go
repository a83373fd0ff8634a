package model

import "time"

// Class says what can be done about an [Error].
type Class string

// Only the first two classes of error are retried.
const (
	Unavailable  Class = "unavailable" // There was an outage, a timeout or a cut stream.
	RateLimit    Class = "rate_limit"
	Auth         Class = "auth"          // The key is missing, wrong or not allowed to do this.
	Quota        Class = "quota"         // The account is out of credit, so waiting does not help.
	Overflow     Class = "overflow"      // The request does not fit the context window.
	BadImage     Class = "bad_image"     // The model refuses an image in the request.
	BadReasoning Class = "bad_reasoning" // The provider refuses reasoning or a signature that was sent back to it.
	Invalid      Class = "invalid"       // The request was refused for any other reason.
)

// Error is a classified failure. Any other error from a [Model] ends the turn.
type Error struct {
	Class   Class
	Message string // Message is shown to people, and must hold no key.

	// RetryAfter is how long the provider asked us to wait, if it did.
	RetryAfter time.Duration
}

// Error returns the message.
func (e *Error) Error() string { return e.Message }
