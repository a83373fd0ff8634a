package postgres

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/store"
)

const (
	// pollEvery is the longest that a lost notification can delay a subscriber.
	pollEvery = time.Second

	// gather is a pause that lets the notifications of many sessions share a statement.
	gather = 20 * time.Millisecond
)

// feed brings in other nodes' writes. A notification only names a session whose head may have moved.
// It goes to the nodes that follow that session, and not in the append's transaction, where
// Postgres would have all commits that notify take turns.
type feed struct {
	mu       sync.Mutex
	outgoing map[notice]bool
	named    map[string]bool

	told, poked chan struct{} // Each channel holds a token while there is work.
	forgotten   atomic.Bool   // The table of follows has lost this node's rows.
}

type notice struct{ node, session string }

func (f *feed) init() {
	f.outgoing, f.named = map[notice]bool{}, map[string]bool{}
	f.told, f.poked = make(chan struct{}, 1), make(chan struct{}, 1)
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (f *feed) poke() { signal(f.poked) }

func (f *feed) forget() {
	f.forgotten.Store(true)
	f.poke()
}

func (f *feed) send(id string, nodes []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, node := range nodes {
		f.outgoing[notice{node, id}] = true
		signal(f.told)
	}
}

// take empties one of the feed's sets.
func take[K comparable](f *feed, set *map[K]bool) (taken map[K]bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	taken, *set = *set, map[K]bool{}
	return taken
}

func channel(node string) string { return "belay_" + node }

// Subscribe implements [store.Feed].
func (s *Store) Subscribe(id string, notify func(store.Notice)) (stop func()) {
	defer s.feed.poke()
	return s.Hub.Subscribe(id, notify)
}

// tell sends notifications.
func (s *Store) tell() {
	for retry.Pause(s.open, gather) {
		select {
		case <-s.feed.told:
		case <-s.open.Done():
		}
		var channels, sessions []string
		for n := range take(&s.feed, &s.feed.outgoing) {
			channels, sessions = append(channels, channel(n.node)), append(sessions, n.session)
		}
		ctx, cancel := context.WithTimeout(context.Background(), beatTimeout)
		if len(channels) > 0 { // Notifications may be lost, since every node also polls.
			_, _ = s.pool.Exec(ctx, "SELECT pg_notify(c, p) FROM unnest($1::text[], $2::text[]) n (c, p)", channels, sessions)
		}
		cancel()
	}
}

// listen receives notifications.
func (s *Store) listen() {
	for ok := true; ok; ok = retry.Pause(s.open, beatEvery/5) {
		up, _ := s.link.state()
		ctx, cancel := context.WithCancel(s.open)
		unhook := context.AfterFunc(up, cancel)
		_ = s.receive(ctx) // The heartbeat reports a database that is away.
		unhook()
		cancel()
	}
}

func (s *Store) receive(ctx context.Context) error {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "LISTEN "+channel(s.id)); err != nil {
		return err
	}
	for {
		n, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		s.feed.mu.Lock()
		s.feed.named[n.Payload] = true
		s.feed.mu.Unlock()
		s.feed.poke()
	}
}

type head struct {
	Session     string
	Seq, Writes int64
}

// polled is what [Store.poll] remembers.
type polled struct {
	heads   map[string]head // These heads were published last.
	follows map[string]bool // These are this node's rows in the table of follows.
}

// poll publishes the heads that have moved: at once if a notification named them, and otherwise at the next tick.
func (s *Store) poll() {
	p := polled{map[string]head{}, map[string]bool{}}
	tick := time.NewTicker(pollEvery)
	defer tick.Stop()
	for ctx := store.Hurry(s.open, true); retry.Pause(s.open, gather); {
		all := false
		select {
		case <-s.feed.poked:
		case <-tick.C:
			all = true
		case <-s.open.Done():
			return
		}
		named := take(&s.feed, &s.feed.named)
		followed := s.Followed()
		// What fails here is tried again at the next tick.
		for _, id := range s.follow(ctx, p, followed) {
			named[id] = true
		}
		s.publish(ctx, p, slices.DeleteFunc(followed, func(id string) bool { return !all && !named[id] }))
	}
}

// follow brings this node's follows up to date, and returns the new ones. An owner is notified without a follow.
func (s *Store) follow(ctx context.Context, p polled, followed []string) (added []string) {
	if s.feed.forgotten.Swap(false) {
		clear(p.follows)
	}
	wanted := make(map[string]bool, len(followed))
	for _, id := range followed {
		wanted[id] = true
		if epoch, _ := s.claims.of(id); epoch == 0 && !p.follows[id] {
			added = append(added, id)
		}
	}
	maps.DeleteFunc(p.heads, func(id string, _ head) bool { return !wanted[id] })
	var dropped []string
	for id := range p.follows {
		if !wanted[id] {
			dropped = append(dropped, id)
		}
	}
	const update = `WITH gone AS (DELETE FROM follows WHERE node = $1 AND session = ANY($3::text[]))
		INSERT INTO follows SELECT unnest($2::text[]), $1 ON CONFLICT DO NOTHING`
	if len(added)+len(dropped) == 0 || s.exec(ctx, update, s.id, added, dropped) != nil {
		return nil
	}
	for _, id := range added {
		p.follows[id] = true
	}
	for _, id := range dropped {
		delete(p.follows, id)
	}
	return added
}

func (s *Store) publish(ctx context.Context, p polled, ids []string) {
	if len(ids) == 0 {
		return
	}
	heads, _ := store.List(ctx, s, func(h *head) []any { return []any{&h.Session, &h.Seq, &h.Writes} },
		"SELECT id, coalesce(seq, 0), coalesce(writes, 0) FROM unnest($1::text[]) id LEFT JOIN heads ON session = id", ids)
	for _, h := range heads {
		if p.heads[h.Session] != h {
			p.heads[h.Session] = h
			s.Publish(h.Session, store.Notice{Seq: h.Seq})
		}
	}
}
