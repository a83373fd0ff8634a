package session

import "errors"

// Callers act on these refusals. Test for them with [errors.Is].
var (
	ErrNotFound = errors.New("not found")
	ErrBusy     = errors.New("a turn is running")
	ErrParked   = errors.New("a turn is parked")
	ErrNoTurn   = errors.New("no turn is running")
	ErrAnswered = errors.New("already answered")

	// ErrHalfUndone means that an undo or a redo was cut short, and must be finished or reversed first.
	ErrHalfUndone = errors.New("an undo was cut short")

	// ErrInvalid marks a request that is wrong in any state.
	ErrInvalid = errors.New("invalid")
)
