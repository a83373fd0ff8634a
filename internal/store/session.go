package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/belay/belay/session"
)

// These are the values of [session.Settings.Served], which says what kind of server runs a session.
const (
	ServedAPI    = "api"
	ServedRunner = "runner"
	ServedOnce   = "once" // The session is deleted when its one run ends.
)

// NewID makes up a session's ID.
func NewID() string { return strings.ToLower(rand.Text()[:12]) }

// NewApprovalID makes up the ID of an approval.
func NewApprovalID() string { return "ap_" + NewID() }

// IsNewID reports whether [NewID] could have made a name.
func IsNewID(name string) bool {
	return len(name) == 12 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

// CheckID refuses an ID that no session may have.
func CheckID(id string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._:-"
	if id == "" || len(id) > 128 || strings.Trim(id, allowed) != "" {
		return fmt.Errorf("%w session ID %.140q: use up to 128 letters, digits and ._:-", session.ErrInvalid, id)
	}
	return nil
}

// NotFound is the error for a session that does not exist.
func NotFound(id string) error { return fmt.Errorf("session %s: %w", id, session.ErrNotFound) }

// Find gives one session's summary, or fails with [NotFound].
func Find(ctx context.Context, index Index, id string) (Summary, error) {
	found, err := index.Sessions(ctx, Filter{ID: id})
	if err != nil {
		return Summary{ID: id}, err
	}
	if len(found) == 0 || found[0].ID != id {
		return Summary{ID: id}, NotFound(id)
	}
	return found[0], nil
}

// Root is [Find] for the person's session that a subagent works for. Any other session is its own root.
func Root(ctx context.Context, index Index, id string) (Summary, error) {
	s, err := Find(ctx, index, id)
	for err == nil && s.Task {
		s, err = Find(ctx, index, s.Parent)
	}
	return s, err
}

// Whole yields all the events of a session that must exist.
func Whole(ctx context.Context, log Log, id string) iter.Seq2[session.Event, error] {
	return func(yield func(session.Event, error) bool) {
		found := false
		for e, err := range Events(ctx, log, id, 0) {
			found = true
			if !yield(e, err) {
				return
			}
		}
		if !found {
			yield(session.Event{}, NotFound(id))
		}
	}
}

// Now gives the time as precisely as an event stores it.
func Now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// Start writes a new session's first event, whose seq is 1 unless the session is a fork.
func Start(ctx context.Context, log Log, id string, seq int64, body session.Body) error {
	r, err := Encode(session.Event{Session: id, Seq: seq, Time: Now(), Body: body})
	if err != nil {
		return err
	}
	return log.Append(ctx, Batch{Session: id, Records: []Record{r}, Sync: true})
}

// Link is a process's connection to its store.
type Link interface {
	// Life ends when the process loses the sessions that it owns.
	Life() context.Context

	// Ready fails with [ErrUnavailable] while the store cannot be used.
	Ready() error

	// StopWaiting makes the calls that wait for the store fail.
	StopWaiting()
}

// Embedded is the [Link] to a store in this process, which is never away.
type Embedded struct{}

// Life implements [Link].
func (Embedded) Life() context.Context { return context.Background() }

// Ready implements [Link].
func (Embedded) Ready() error { return nil }

// StopWaiting implements [Link].
func (Embedded) StopWaiting() {}
