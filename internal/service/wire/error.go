package wire

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/session"
)

// Error is the body of every refusal, and of a stream's "error" message.
type Error struct {
	Status int    `json:"status"`
	Code   string `json:"code" doc:"For programs: such as invalid, not_found, busy, parked or answered"`
	Detail string `json:"detail" doc:"For people"`

	Approvals []session.ApprovalRequested `json:"approvals,omitempty" doc:"What a parked turn waits for"`
}

type kind struct {
	err    error
	status int
	code   string
}

// kinds has the narrower errors before those that they come wrapped with.
func kinds() []kind {
	return []kind{
		{service.ErrExists, http.StatusConflict, "exists"},
		{service.ErrNoSecrets, http.StatusConflict, "secrets_missing"},
		{service.ErrForbidden, http.StatusForbidden, "forbidden"},
		{service.ErrOverloaded, http.StatusTooManyRequests, "overloaded"},
		{service.ErrDraining, http.StatusServiceUnavailable, "draining"},
		{service.ErrUnavailable, http.StatusServiceUnavailable, "unavailable"},
		{service.ErrNothingToUndo, http.StatusConflict, "nothing_to_undo"},
		{session.ErrInvalid, http.StatusBadRequest, "invalid"},
		{session.ErrNotFound, http.StatusNotFound, "not_found"},
		{session.ErrAnswered, http.StatusConflict, "answered"},
		{session.ErrBusy, http.StatusConflict, "busy"},
		{session.ErrParked, http.StatusConflict, "parked"},
		{session.ErrNoTurn, http.StatusConflict, "no_turn"},
		{session.ErrHalfUndone, http.StatusConflict, "half_undone"},
	}
}

// ErrorOf gives an error's form on the wire.
func ErrorOf(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	e := Refusal(http.StatusInternalServerError, err.Error())
	if parked, ok := errors.AsType[*service.ParkedError](err); ok {
		e.Approvals = parked.Approvals
	}
	for _, k := range kinds() {
		if errors.Is(err, k.err) {
			e.Status, e.Code = k.status, k.code
			break
		}
	}
	return e
}

// Refusal makes an error whose code follows from its status.
func Refusal(status int, detail string) *Error {
	codes := map[int]string{
		http.StatusUnauthorized: "unauthorized", http.StatusForbidden: "forbidden", http.StatusNotFound: "not_found", http.StatusRequestEntityTooLarge: "too_large",
	}
	code := cmp.Or(codes[status], "invalid")
	if status >= http.StatusInternalServerError {
		code = "internal"
	}
	return &Error{Status: status, Code: code, Detail: detail}
}

func (e *Error) Error() string { return e.Detail }

// GetStatus gives the HTTP status.
func (e *Error) GetStatus() int { return e.Status }

// Unwrap gives the error that the code stands for, such as [session.ErrBusy], so that it reads the same on both sides.
func (e *Error) Unwrap() error {
	for _, k := range kinds() {
		if k.code == e.Code {
			return k.err
		}
	}
	return nil
}
