package turn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// Log is one session's log and the state that follows from it. It is the only
// way in which events are written. It is safe for concurrent use.
type Log struct {
	store store.Store
	id    string

	// redactor starts as base, and grows by the secrets in calls' arguments.
	base, redactor atomic.Pointer[redact.Redactor]

	mu       sync.Mutex
	state    state.State
	learned  learned
	saved    int64 // the seq of the last snapshot
	replayed int64 // the events that Load had to read
	observer func(*state.State)
	moved    chan struct{} // closed at the next event; nil unless someone waits
}

// Load replays a session's log. A session that does not exist has seq 0.
func Load(ctx context.Context, s store.Store, r *redact.Redactor, id string) (*Log, error) {
	l := &Log{store: s, id: id}
	l.base.Store(r)
	l.redactor.Store(r)
	data, err := s.Snapshot(ctx, id)
	if err != nil {
		return l, err
	}
	l.state, _ = state.Restore(data) // without one, the whole log is replayed
	l.saved = l.state.Seq
	err = l.Refresh(ctx)
	l.replayed = l.state.Seq - l.saved
	return l, err
}

// State returns a copy of the state, whose fields will not change.
func (l *Log) State() state.State {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

// Refresh takes in what others have appended.
func (l *Log) Refresh(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refresh(ctx)
}

func (l *Log) refresh(ctx context.Context) error {
	for e, err := range store.Events(ctx, l.store, l.id, l.state.Seq) {
		if err == nil {
			err = l.apply(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Do decides a command, masks its events, appends them and applies them. If someone else
// appended first, it decides again on what they added.
func (l *Log) Do(ctx context.Context, cmd state.Command) error { return l.do(ctx, cmd, nil) }

// do also drops the drafts that the command settles.
func (l *Log) do(ctx context.Context, cmd state.Command, drop []string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		batch, err := l.decide(ctx, cmd)
		if err != nil {
			return err
		}
		if batch.Drop = drop; len(batch.Records)+len(drop) == 0 {
			return nil
		}
		switch err := l.store.Append(ctx, batch); {
		case err == nil:
			kept := len(keptCalls(l.state))
			for _, r := range batch.Records {
				err = errors.Join(err, l.apply(r.Event))
			}
			if err == nil && len(keptCalls(l.state)) < kept {
				err = l.store.ForgetArguments(ctx, l.id, keptCalls(l.state))
			}
			if _, compacted := cmd.(session.ContextCompacted); compacted && err == nil {
				err = l.snapshot(ctx)
			} else if _, ended := cmd.(state.End); ended && err == nil && l.snapshotDue() {
				_ = l.snapshot(ctx) // the turn has ended well without it
			}
			return err
		case !errors.Is(err, store.ErrConflict):
			return err
		}
		seq := l.state.Seq
		if err := l.refresh(ctx); err != nil {
			return err
		} else if l.state.Seq == seq {
			return fmt.Errorf("session %s was deleted: %w", l.id, session.ErrNotFound)
		}
	}
}

// snapshotDue leaves out short logs and those that nobody has come back to, and waits longer as the context grows, so that snapshots cost in step with events.
func (l *Log) snapshotDue() bool {
	return l.state.Seq >= 200 && l.replayed > 1 && l.state.Seq-l.saved >= int64(32+len(l.state.Messages)/32)
}

// snapshot saves the state, so that opening a session costs no more than its context does, however long the log.
func (l *Log) snapshot(ctx context.Context) error {
	data, err := l.state.Snapshot()
	if data == nil {
		return err
	}
	l.saved = l.state.Seq
	return l.store.Append(ctx, store.Batch{Session: l.id, Snapshot: data})
}

func (l *Log) decide(ctx context.Context, cmd state.Command) (store.Batch, error) {
	now := time.Now().UTC().Truncate(time.Microsecond)
	bodies, err := l.state.Decide(cmd, now)
	batch := store.Batch{Session: l.id, Sync: slices.ContainsFunc(bodies, mustSync)}
	for i, body := range bodies {
		body, err := l.mask(ctx, body)
		if err != nil {
			return batch, err
		}
		r, err := store.Encode(session.Event{Session: l.id, Seq: l.state.Seq + int64(i) + 1, Time: now, Body: body})
		if err != nil {
			return batch, err
		}
		batch.Records = append(batch.Records, r)
	}
	return batch, err
}

// mustSync picks the events that a power cut may not take back: commands that
// are about to be acknowledged, the start of an effect, parking and the end.
func mustSync(b session.Body) bool {
	switch b := b.(type) {
	case session.TurnStarted, session.InputQueued, session.InputDropped, session.CancelRequested, session.ApprovalResolved,
		session.GrantRevoked, session.CompactionRequested, session.TurnParked, session.TurnFinished,
		session.UndoStarted, session.UndoFinished:
		return true
	case session.CheckpointTaken:
		return b.Label != ""
	case session.CallStarted:
		return !b.ReadOnly || b.Approval != ""
	}
	return false
}

func (l *Log) apply(e session.Event) error {
	if err := l.state.Apply(e); err != nil {
		return fmt.Errorf("session %s: %w", l.id, err)
	}
	if l.observer != nil {
		l.observer(&l.state)
	}
	if l.moved != nil {
		close(l.moved)
		l.moved = nil
	}
	return nil
}

// await returns when the state meets a condition, or ctx ends.
func (l *Log) await(ctx context.Context, met func(state.State) bool) {
	for ctx.Err() == nil {
		l.mu.Lock()
		if l.moved == nil {
			l.moved = make(chan struct{})
		}
		current, moved := l.state, l.moved
		l.mu.Unlock()
		if met(current) {
			return
		}
		select {
		case <-moved:
		case <-ctx.Done():
		}
	}
}

// observe calls f now and after every event, in place of the last observer.
// It runs under the lock, so nothing is decided before f has seen its cause.
func (l *Log) observe(f func(*state.State)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.observer = f
	f(&l.state)
}

func (l *Log) seen(path string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.Seen[path]
}
