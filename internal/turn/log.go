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

	// The base masks the secrets that belay holds. The redactor also masks those that the model has put in calls' arguments.
	base, redactor atomic.Pointer[redact.Redactor]

	mu       sync.Mutex
	state    state.State
	learned  learned
	saved    int64 // This is the seq of the last snapshot.
	replayed int64 // Load had to read this many events.
	observer func(*state.State)
	moved    chan struct{} // This is closed at the next event, and is nil unless someone waits.
}

// Load replays a session's log. A session that does not exist has seq 0.
func Load(ctx context.Context, s store.Store, r *redact.Redactor, id string) (*Log, error) {
	l := &Log{store: s, id: id, learned: learned{alone: redact.New()}}
	l.base.Store(r)
	l.redactor.Store(r)
	if data, err := s.Snapshot(ctx, id); err == nil { // A snapshot is only a cache. Without one, the whole log is replayed.
		l.state, _ = state.Restore(data)
	}
	l.saved = l.state.Seq
	err := l.Refresh(ctx)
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

// receiveCommands takes in other writers' commands as they are appended, until stop is called.
func (l *Log) receiveCommands(ctx context.Context, broke func(error)) (stop func()) {
	refresh := func() {
		if err := l.Refresh(ctx); err != nil {
			broke(err)
		}
	}
	stop = l.store.Subscribe(l.id, func(n store.Notice) {
		e, _ := n.Update.(session.Event)
		switch e.Body.(type) {
		case session.InputQueued, session.InputDropped, session.CancelRequested, session.ApprovalResolved, session.GrantRevoked:
			go refresh()
		default:
			if isFromElsewhere := n.Seq > 0; isFromElsewhere {
				go refresh()
			}
		}
	})
	refresh()
	return stop
}

// Do decides a command, masks its events, appends them and applies them.
// If someone else has appended first, it takes their events in and decides again.
func (l *Log) Do(ctx context.Context, cmd state.Command) error { return l.do(ctx, cmd, nil) }

// do is like Do, and drops some drafts in the same write.
func (l *Log) do(ctx context.Context, cmd state.Command, drop []string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		batch, err := l.decide(ctx, cmd)
		if err != nil || len(batch.Records)+len(drop) == 0 {
			return err
		}
		batch.Drop = drop
		switch err := l.store.Append(ctx, batch); {
		case err == nil:
			return l.applyAppended(ctx, cmd, batch.Records)
		case !errors.Is(err, store.ErrConflict):
			return err
		}
		seq := l.state.Seq
		if err := l.refresh(ctx); err != nil {
			return err
		}
		if l.state.Seq == seq {
			return fmt.Errorf("session %s was deleted: %w", l.id, session.ErrNotFound)
		}
	}
}

// applyAppended applies a command's events, and removes the exact arguments of the calls that they settle.
func (l *Log) applyAppended(ctx context.Context, cmd state.Command, records []store.Record) error {
	kept := len(keptCalls(l.state))
	for _, r := range records {
		if err := l.apply(r.Event); err != nil {
			return err
		}
	}
	l.saveSnapshotIfDue(ctx, cmd)
	if still := keptCalls(l.state); len(still) < kept {
		return l.store.ForgetArguments(ctx, l.id, still)
	}
	return nil
}

// saveSnapshotIfDue saves the state, so that opening a session costs no more than its context does, however long the log.
// At a turn's end it leaves out short logs and those that nobody has come back to, and it waits longer as the context grows,
// so that snapshots cost in step with events. A snapshot is only a cache, so a failure to save one fails nothing.
func (l *Log) saveSnapshotIfDue(ctx context.Context, after state.Command) {
	_, compacted := after.(session.ContextCompacted)
	_, ended := after.(state.End)
	isWorthIt := l.state.Seq >= 200 && l.replayed > 1 && l.state.Seq-l.saved >= int64(32+len(l.state.Messages)/32)
	if isDue := compacted || ended && isWorthIt; !isDue {
		return
	}
	if data, err := l.state.Snapshot(); err == nil && data != nil {
		l.saved = l.state.Seq
		_ = l.store.Append(ctx, store.Batch{Session: l.id, Snapshot: data})
	}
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
	l.wakeLocked()
	return nil
}

// wake has each [Log.await] check its condition again. It is for conditions that depend on more than this log.
func (l *Log) wake() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wakeLocked()
}

func (l *Log) wakeLocked() {
	if l.moved != nil {
		close(l.moved)
		l.moved = nil
	}
}

// await returns when a condition is met or ctx ends. It checks the condition now and after each event.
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
// The observer runs under the lock, so it has seen each event before any command is decided on that event.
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
