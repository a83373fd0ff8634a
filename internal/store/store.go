// Package store defines where logs live. It owns what every store shares: the stored
// form of an event, the SQL of the index that follows from events, and the fan-out to subscribers.
// It may not import a database's driver or decide what is appended.
package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/belay/belay/session"
)

// Store holds the sessions of any number of processes. Each kind has its own way to hand out a [Chore].
type Store interface {
	Log
	Feed
	Owners
	Index
	Arguments
	Objects
	Marks
	Close() error
}

// ErrConflict means that the log is not at the seq that a batch follows.
var ErrConflict = errors.New("the log has changed")

// ErrNotErased means that a session is gone for every reader, but still takes room.
var ErrNotErased = errors.New("is deleted, but some of its data stays until the next deletion erases it")

// These errors come only from a store that is on another machine.
var (
	ErrUnavailable = errors.New("the database cannot be reached")
	ErrFenced      = fmt.Errorf("this node was silent for too long, and its sessions have gone to others%.0w", ErrUnavailable)
)

type hurryKey struct{}

// Hurry says what to do while a store cannot be reached. A request hurries and fails at once, and a turn waits.
func Hurry(ctx context.Context, on bool) context.Context {
	return context.WithValue(ctx, hurryKey{}, on)
}

// Hurried reports what [Hurry] last said.
func Hurried(ctx context.Context) bool { return ctx.Value(hurryKey{}) == true }

// Log reads and writes events.
type Log interface {
	// Append writes a batch whole or not at all, and updates the index with it.
	// Once it returns, the batch survives the death of this process.
	Append(ctx context.Context, b Batch) error

	// Read returns the next page of events after a seq. At the log's end the page is empty.
	Read(ctx context.Context, id string, after int64) ([]session.Event, error)

	// Drafts returns a session's drafts by key, with their parts joined.
	Drafts(ctx context.Context, id string) (map[string]string, error)

	// Snapshot returns the last [Batch.Snapshot], or nil if it is missing or damaged.
	Snapshot(ctx context.Context, id string) ([]byte, error)

	// Delete removes all that is stored of a session, which the caller owns, and does not hold up
	// other sessions. If it fails, nothing has changed, unless the error is [ErrNotErased].
	Delete(ctx context.Context, id string) error
}

// Batch is one write to one session.
type Batch struct {
	Session string
	Records []Record // Records continue the log without a gap, or begin a new session with [session.Forked].
	Sync    bool     // Sync makes the batch survive a power cut too.

	Drop []string // The drafts with these keys are removed before Save is written.
	Save []Draft

	Snapshot []byte // A Snapshot that is not nil replaces the session's last.
}

// Draft is streamed text that no event holds yet. Drafts are the log's tail:
// the event that holds a draft's text drops the draft, and after a crash the next owner turns
// what is left into events. Keeping them out of the events means that streamed
// text is stored once.
type Draft struct {
	Key  string
	Part int // Saving a part again replaces its text.
	Text string
}

// Feed tells subscribers what happens in a session.
type Feed interface {
	// Subscribe calls notify, which must not block or use the store, until stop
	// is called. Appends by this process arrive before Append returns, and those of
	// others within 100 ms. An event may come after a notice of a later seq.
	Subscribe(id string, notify func(Notice)) (stop func())

	// Publish passes on something that is not stored.
	Publish(id string, n Notice)
}

// Notice is one piece of news: an Update, an Err, or else a Seq.
type Notice struct {
	Update session.Update // Update is a delta, or an event that this process appended.
	Err    error          // Err is why the session's owner could not go on.
	Seq    int64          // Seq is where the log now ends, or 0 if the session is gone.
}

// Owners grants the right to run a session's effects.
type Owners interface {
	// Own fails with [session.ErrBusy] if the session has an owner. The right
	// lasts until release is called or the process dies or, in a cluster, goes silent.
	Own(ctx context.Context, id string) (release func(), err error)

	// Owned reports whether the session has an owner.
	Owned(ctx context.Context, id string) (bool, error)
}

// ErrNotKept means that a call's exact arguments are not available on this node.
var ErrNotKept = errors.New("they were only in the memory of another node, since the cluster has no BELAY_DATABASE_KEY")

// Arguments keeps, outside the log, the exact arguments of calls that were
// logged with secrets masked, until those calls have their results. Only a
// session's owner uses it.
type Arguments interface {
	// KeepArguments returns once the arguments would survive a power cut.
	KeepArguments(ctx context.Context, id, call string, input []byte) error
	Arguments(ctx context.Context, id, call string) ([]byte, error)

	// ForgetArguments removes a session's arguments, except those of some calls.
	ForgetArguments(ctx context.Context, id string, except []string) error
}

// Index finds sessions and approvals without reading logs.
type Index interface {
	// Sessions lists sessions, most recently active first. The order is that of
	// the writes, whatever times they carry.
	Sessions(ctx context.Context, f Filter) ([]Summary, error)

	// Spending lists what was spent from the period that holds a time onwards. The order is by the
	// period's start, then by model, with the tokens that have no price last.
	Spending(ctx context.Context, since time.Time) ([]Spending, error)

	// Pending lists the approval.requested events that have no answer, in the order in which they were written.
	Pending(ctx context.Context, f PendingFilter) ([]session.Event, error)

	// Approval returns the event that requested an approval and, once there is
	// an answer, the event that resolved it. An unknown ID gives [session.ErrNotFound].
	Approval(ctx context.Context, id string) ([]session.Event, error)
}

// PendingFilter narrows a list of approvals. The zero value lists them all.
type PendingFilter struct {
	Session string
	After   session.Event // After ends the page before. Only its time, session and seq are read.
	Limit   int
}

// Filter narrows a list of sessions. The zero Filter lists them all.
type Filter struct {
	// Of the fields from ID to Words, only the first that is set counts.
	ID string
	// Unfinished picks the served sessions that are running, or are to be deleted after one run. It may leave out those with an owner.
	Unfinished bool
	TasksOf    string // TasksOf picks a session's subagents. Dir and Before leave subagents out.
	Dir        string
	Before     time.Time // Before picks the sessions that have been idle since then, and orders them by the clock.
	Words      []string  // Each word must be in a session's ID, title, folder, model, prompts or answers, in any case.

	After Summary // After ends the page before. Only its ID and place are read.
	Limit int
}

// Events yields a session's events after a seq, up to the log's end.
func Events(ctx context.Context, log Log, id string, after int64) iter.Seq2[session.Event, error] {
	return func(yield func(session.Event, error) bool) {
		for {
			page, err := log.Read(ctx, id, after)
			for _, e := range page {
				if !yield(e, nil) {
					return
				}
				after = e.Seq
			}
			if err != nil {
				yield(session.Event{}, err)
			}
			if err != nil || len(page) == 0 {
				return
			}
		}
	}
}
