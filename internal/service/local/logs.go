package local

import (
	"context"
	"fmt"
	"iter"
	"math"
	"sync"
	"time"

	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// logs implements [service.Logs].
type logs struct {
	registry *owner.Registry
	roster   *owner.Roster
}

func (l logs) Log(ctx context.Context, id string) iter.Seq2[session.Event, error] {
	return store.Whole(ctx, l.registry.Store, id)
}

// State replays a session.
func (l logs) State(ctx context.Context, id string) (state.State, error) {
	log, err := l.registry.Load(ctx, id)
	return log.State(), err
}

// Standing gives a session's state, and the approvals that it and its subagents wait for.
func (l logs) Standing(ctx context.Context, id string) (state.State, []session.ApprovalRequested, error) {
	log, err := l.registry.Load(ctx, id)
	if err != nil {
		return state.State{}, nil, err
	}
	pending, _, err := log.Standing(ctx)
	return log.State(), pending, err
}

func (l logs) Grants(ctx context.Context, id string) ([]session.Grant, error) {
	current, err := l.State(ctx, id)
	return current.Grants, err
}

func (l logs) Usage(ctx context.Context, id string) (service.Usage, error) {
	var current state.State
	turns := []model.Usage{}
	for e, err := range l.Log(ctx, id) {
		if err == nil {
			err = current.Apply(e)
		}
		if err != nil {
			return service.Usage{}, err
		}
		if n := current.Turn.Number; n > 0 {
			turns = append(turns[:n-1], current.Turn.Usage)
		}
	}
	return service.Usage{Total: current.Usage, Turns: turns}, nil
}

// Watch implements [service.Logs], until ctx ends or the service closes. The deltas of
// another process's turn come as that process saves its drafts. The session need not exist yet.
func (l logs) Watch(ctx context.Context, id string, after int64) iter.Seq2[session.Update, error] {
	return func(yield func(session.Update, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(l.roster.Life, stop)()
		var w *watcher
		join := func(seq int64, sofar []session.Delta) {
			w = newWatcher(l.registry.Store, id, after)
			w.push(store.Notice{Seq: seq})
			for _, d := range sofar {
				w.push(store.Notice{Update: d})
			}
		}
		driven := l.roster.Driven(id)
		joined := driven != nil && driven.Join(join)
		if !joined {
			w = newWatcher(l.registry.Store, id, after)
		}
		defer w.stop()
		w.elsewhere = &elsewhere{store: l.registry.Store, roster: l.roster, relay: turn.Relay{Session: id}}
		yield = w.elsewhere.before(yield)
		w.wakeUp() // There may be drafts already.
		if joined || w.catchUp(ctx, math.MaxInt64, yield) {
			w.updates(ctx, ctx.Done())(yield)
		}
	}
}

// A watcher may fall this far behind. Past that it loses deltas, and reads its
// events from the store when it gets to them.
const (
	maxBacklog      = 1024
	maxBacklogBytes = 1 << 20
)

// watcher stands between a session's writers, who never wait for it, and one reader.
type watcher struct {
	log  store.Log
	id   string
	seq  int64 // The reader has the events up to this seq.
	stop func()
	wake chan struct{}
	pace *time.Timer // If this is set, the reader is woken at most once in [gather].

	elsewhere *elsewhere // This is nil for the watcher of this process's own turn.

	mu       sync.Mutex
	backlog  []item
	bytes    int
	dropping bool // Deltas are dropped until the next event, so that a reader's text has no hole in it.
}

type item struct {
	store.Notice
	more []byte // This is the text of the deltas that were merged into the notice.
}

func newWatcher(db store.Store, id string, after int64) *watcher {
	w := &watcher{log: db, id: id, seq: after, wake: make(chan struct{}, 1)}
	w.stop = db.Subscribe(id, w.push)
	return w
}

func (w *watcher) push(n store.Notice) {
	w.mu.Lock()
	defer w.mu.Unlock()
	full := len(w.backlog) >= maxBacklog || w.bytes >= maxBacklogBytes
	last := &item{Notice: store.Notice{Update: session.Event{}}}
	if len(w.backlog) > 0 {
		last = &w.backlog[len(w.backlog)-1]
	}
	switch u := n.Update.(type) {
	case session.Delta:
		w.dropping = w.dropping || full
		if w.dropping {
			return
		}
		w.bytes += len(u.Text)
		if d, ok := last.Update.(session.Delta); ok && continues(d, u) {
			last.more = append(last.more, u.Text...)
			return
		}
	case session.Event:
		w.dropping = false
		if full {
			n = store.Notice{Seq: u.Seq}
		}
	}
	if isSeq(n) && isSeq(last.Notice) {
		last.Seq = n.Seq
		return
	}
	w.backlog = append(w.backlog, item{Notice: n})
	w.wakeUp()
}

func (w *watcher) wakeUp() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func isSeq(n store.Notice) bool { return n.Update == nil && n.Err == nil }

func continues(a, b session.Delta) bool {
	a.Text, b.Text = "", ""
	return a == b && a.Phase == session.PhaseDelta
}

func (w *watcher) take() []item {
	w.mu.Lock()
	defer w.mu.Unlock()
	items := w.backlog
	w.backlog, w.bytes = nil, 0
	return items
}

// updates yields what is pushed until done is closed and the backlog is empty.
func (w *watcher) updates(ctx context.Context, done <-chan struct{}) iter.Seq2[session.Update, error] {
	return func(yield func(session.Update, error) bool) {
		for last := false; !last; {
			select {
			case <-w.wake:
			case <-done:
				last = true
			}
			for _, it := range w.fresh(w.take()) {
				if !w.deliver(ctx, it, yield) {
					return
				}
			}
			if w.elsewhere != nil && !last && !yieldAll(w.elsewhere.since(ctx, w.seq), yield) {
				return
			}
			if w.pace != nil {
				w.pace.Reset(gather)
				select {
				case <-w.pace.C:
				case <-done:
				}
			}
		}
	}
}

// gather is how long a burst of updates has to collect. Waking a thread for each would cost a turn more than showing it does.
const gather = 2 * time.Millisecond

// fresh drops what came before an event that the reader got from the store.
func (w *watcher) fresh(items []item) []item {
	for i := len(items) - 1; i >= 0; i-- {
		if e, ok := items[i].Update.(session.Event); ok && e.Seq <= w.seq {
			return items[i+1:]
		}
	}
	return items
}

func (w *watcher) deliver(ctx context.Context, it item, yield func(session.Update, error) bool) bool {
	switch u := it.Update.(type) {
	case session.Delta:
		u.Text += string(it.more)
		return yield(u, nil)
	case session.Event:
		if u.Seq <= w.seq { // The event has come from the store.
			return true
		}
		if !w.catchUp(ctx, u.Seq-1, yield) {
			return false
		}
		w.seq = u.Seq
		return yield(u, nil)
	}
	if it.Err == nil && it.Seq == 0 && w.seq > 0 {
		// The notice may be from before the session was made.
		if first, err := w.log.Read(ctx, w.id, 0); err == nil && len(first) == 0 {
			it.Err = fmt.Errorf("session %s was deleted: %w", w.id, session.ErrNotFound)
		}
	}
	if it.Err != nil {
		yield(nil, it.Err)
		return false
	}
	return w.catchUp(ctx, it.Seq, yield)
}

// catchUp yields from the store the events up to a seq that the reader lacks.
func (w *watcher) catchUp(ctx context.Context, upTo int64, yield func(session.Update, error) bool) bool {
	if w.seq >= upTo {
		return true
	}
	for e, err := range store.Events(ctx, w.log, w.id, w.seq) {
		if err != nil {
			if ctx.Err() == nil {
				yield(nil, err)
			}
			return false
		}
		w.seq = e.Seq
		if !yield(e, nil) {
			return false
		}
		if e.Seq == upTo {
			break
		}
	}
	return true
}

// elsewhere streams the turns that other processes run, from the drafts that they save.
// It has no clock: the store gives notice of every write by another process.
type elsewhere struct {
	store  store.Store
	roster *owner.Roster
	relay  turn.Relay
	root   string // This is the person's session, once that is known.
	asked  int64  // The session's status was last read at this seq.
	atRest bool   // The session was at rest then, and only an event can end that.
}

// before wraps a reader, so that a part ends before the event that holds it.
func (e *elsewhere) before(yield func(session.Update, error) bool) func(session.Update, error) bool {
	return func(u session.Update, err error) bool {
		if event, ok := u.(session.Event); ok && !yieldAll(e.relay.Event(event.Body), yield) {
			return false
		}
		return yield(u, err)
	}
}

// since gives what has been streamed after the event at seq. On an error it
// gives nothing: deltas may be lost, and the reading of events reports what is wrong.
func (e *elsewhere) since(ctx context.Context, seq int64) []session.Delta {
	id := e.relay.Session
	if e.roster.Driven(id) != nil || seq == 0 || e.atRest && e.asked == seq {
		return nil
	}
	saved, err := e.store.Drafts(ctx, id)
	if err != nil || len(saved) == 0 {
		if e.asked != seq {
			found, err := store.Find(ctx, e.store, id)
			e.asked, e.atRest = seq, err == nil && found.Status != store.Running
		}
		return nil
	}
	if e.root == "" {
		root, err := store.Root(ctx, e.store, id)
		if err != nil {
			return nil
		}
		e.root = root.ID
	}
	if e.roster.Driven(e.root) != nil {
		return nil
	}
	// If the log has moved on, the drafts may be of a later step, whose notice is on the way.
	if later, err := e.store.Read(ctx, id, seq); err != nil || len(later) > 0 {
		return nil
	}
	return e.relay.Drafts(saved)
}

func yieldAll(deltas []session.Delta, yield func(session.Update, error) bool) bool {
	for _, d := range deltas {
		if !yield(d, nil) {
			return false
		}
	}
	return true
}
