package sqlite

import (
	"sync"
	"time"

	"github.com/belay/belay/internal/store"
)

// pollEvery is half of the 100 ms within which an owner must see a command.
const pollEvery = 50 * time.Millisecond

// poller notices other processes' appends. It is one timer for the whole
// store, which runs only while someone is subscribed.
type poller struct {
	mu      sync.Mutex
	timer   *time.Timer
	stopped bool

	version int64 // This was the database's version at the last poll. Store.mu guards it.
}

// Subscribe implements [store.Feed].
func (s *Store) Subscribe(id string, notify func(store.Notice)) (stop func()) {
	stop = s.Hub.Subscribe(id, notify)
	p := &s.poller
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil && !p.stopped {
		p.timer = time.AfterFunc(pollEvery, s.tick)
	}
	return stop
}

func (s *Store) tick() {
	// A failed poll is tried again, and a lasting fault will be reported by an append.
	_ = s.poll()
	p := &s.poller
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped || len(s.Followed()) == 0 {
		p.timer = nil
		return
	}
	p.timer.Reset(pollEvery)
}

func (s *Store) poll() error {
	p := &s.poller
	// Notices go out under the lock, so that they keep their place among this
	// process's own appends.
	s.mu.Lock()
	defer s.mu.Unlock()

	// data_version changes when another connection commits.
	var version int64
	if err := s.query("PRAGMA data_version", nil, []any{&version}, nil); err != nil || version == p.version {
		return err
	}
	var id string
	var seq int64
	err := s.query("SELECT value, (SELECT coalesce(max(seq), 0) FROM events WHERE session = "+shelfOf("value")+") FROM json_each(?)",
		[]any{jsonArray(s.Followed())}, []any{&id, &seq}, func() bool {
			s.Publish(id, store.Notice{Seq: seq})
			return true
		})
	if err == nil {
		p.version = version
	}
	return err
}

func (p *poller) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
	if p.timer != nil {
		p.timer.Stop()
	}
}
