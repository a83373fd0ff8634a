package store

import (
	"context"
	"time"

	"github.com/belay/belay/session"
)

// Chores is what the servers of one machine have yet to do about the events of the sessions
// that servers run. Whichever process appends an event also writes its chores.
type Chores interface {
	// Chores lists the chores of a kind that are due, oldest first.
	Chores(ctx context.Context, kind string, now time.Time, limit int) ([]Chore, error)

	// Postpone makes a chore due at a time, and counts one more try. The zero time removes the chore.
	Postpone(ctx context.Context, id int64, until time.Time) error
}

// These are the kinds of chore.
const (
	Wake   = "wake"   // A server checks whether the session has something to do.
	Notify = "notify" // A server announces the event.
)

// Chore is what a server has to do about one event.
type Chore struct {
	ID      int64
	Kind    string
	Session string
	Seq     int64
	Tries   int
	Due     time.Time
}

// Work is what a server does with the chores that its queue hands it.
type Work struct {
	Turns     int  // This many turns may run at once.
	Announces bool // The server has a webhook.

	// Do may take as long as a turn, and may get a chore twice. It gives the time at which to try again, or the zero time.
	Do func(context.Context, Chore) (again time.Time)

	// Tidy is called at the start, and then from time to time. In a cluster, one node at a time calls it.
	Tidy func(context.Context) error
}

// ChoresOf returns the chores that an event causes.
func ChoresOf(e session.Event) (chores []Chore) {
	add := func(kind string, due time.Time) {
		chores = append(chores, Chore{Kind: kind, Session: e.Session, Seq: e.Seq, Due: due})
	}
	switch b := e.Body.(type) {
	case session.InputQueued, session.ApprovalResolved, session.CancelRequested:
		add(Wake, e.Time)
	case session.TurnParked:
		if b.Suspended {
			add(Wake, e.Time)
		}
	case session.ApprovalRequested:
		add(Notify, e.Time)
		if !b.Deadline.IsZero() {
			add(Wake, b.Deadline)
		}
	case session.TurnFinished:
		add(Notify, e.Time)
	}
	return chores
}

// Marks keeps, beside a session's log, how far something that reads it has got.
type Marks interface {
	// Advance moves a mark forwards to a seq, and returns where the mark was, which is 0 at first.
	Advance(ctx context.Context, id, name string, seq int64) (was int64, err error)
}
