package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/store"
)

const (
	beatEvery   = time.Second
	beatTimeout = 3 * time.Second

	// A node that has been silent this long is buried, by the database's clock.
	buryAfter = 5 * time.Second

	// A node that cannot reach the database does not know whether other nodes have taken its sessions.
	// It lets its commands run for this long, which outlasts a restart of the database.
	giveUpAfter = 30 * time.Second
)

// beat marks this node as alive, and returns the silent nodes. After an outage every node seems
// silent, so a node counts as silent only if some other node has been heard from all the while.
const beat = `UPDATE nodes SET seen = now(), taking = $3, steady = CASE WHEN seen > now() - $2::interval / 2 THEN steady ELSE now() END WHERE id = $1
	RETURNING ARRAY(SELECT id FROM nodes n WHERE n.seen < now() - $2::interval AND n.id != $1
		AND EXISTS (SELECT FROM nodes w WHERE w.seen > now() - $2::interval / 2 AND w.steady < now() - $2::interval * 0.8))`

// endStale ends this node's older connections. The database may not have heard that they closed, and would keep their locks for hours.
const endStale = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1 AND usename = current_user
	AND backend_start < (SELECT backend_start FROM pg_stat_activity WHERE pid = pg_backend_pid())`

// heartbeat keeps this node in the cluster, and buries silent nodes. Every node does so, since River's leader may be silent too.
func (s *Store) heartbeat() {
	burying := make(chan struct{}, 1)
	for pause := beatEvery; retry.Pause(s.open, pause); {
		silent, err := s.beat()
		pause = beatEvery
		if err != nil || s.claims.buried() {
			pause = beatEvery / 5
		}
		if err != nil && s.open.Err() == nil {
			s.missBeat(err)
		}
		if len(silent) > 0 && len(burying) == 0 {
			burying <- struct{}{}
			s.background.Go(func() {
				s.burySilent(silent)
				<-burying
			})
		}
	}
}

func (s *Store) beat() (silent []string, _ error) {
	ctx, cancel := context.WithTimeout(s.open, beatTimeout)
	defer cancel()
	if s.link.down() {
		if _, err := s.pulse.Exec(ctx, endStale, application(s.id)); transient(err) {
			return nil, err
		}
	}
	if s.claims.buried() {
		return nil, s.rejoin(ctx)
	}
	sent := time.Now()
	switch err := s.pulse.QueryRow(ctx, beat, s.id, buryAfter, s.taking.Load()).Scan(&silent); {
	case errors.Is(err, pgx.ErrNoRows):
		s.loseClaims()
	case err != nil:
		return nil, err
	case s.link.confirm(sent):
		s.opts.Log.Info("the database is back")
		s.background.Go(s.recoverJobs)
	}
	return silent, nil
}

func (s *Store) missBeat(err error) {
	if s.link.drop() {
		s.opts.Log.Warn("the database is away, so turns pause", "error", err)
	}
	s.sockets.hangUp() // The connections may lead nowhere, or to a standby.
	s.pool.Reset()
	s.pulse.Reset()
	if _, silent := s.link.state(); silent > s.patience() {
		s.loseClaims()
	}
}

func (s *Store) loseClaims() {
	if n, news := s.claims.loseAll(); news {
		s.opts.Log.Warn("this node was silent for too long, and stops its turns for others to carry on", "sessions", n)
	}
}

// rejoin waits until all that ran under the lost claims has stopped, so that none of it can make a new claim.
func (s *Store) rejoin(ctx context.Context) error {
	if !s.claims.empty() {
		return nil
	}
	if err := s.bury(ctx, s.id, 0); err != nil {
		return err
	}
	err := s.join(ctx)
	if err == nil {
		s.opts.Log.Info("this node has joined the cluster again")
		s.feed.forget()
	}
	return err
}

func (s *Store) join(ctx context.Context) error {
	sent := time.Now()
	_, err := s.pool.Exec(ctx, "INSERT INTO nodes (id, home, taking) VALUES ($1, $2, $3)", s.id, s.opts.Home, s.taking.Load())
	if err == nil {
		s.link.confirm(sent)
		s.claims.revive()
	}
	return err
}

func (s *Store) burySilent(nodes []string) {
	ctx, cancel := context.WithTimeout(s.open, buryAfter)
	defer cancel()
	for _, node := range nodes {
		// A process that is stopped or cut off keeps its connections, and they may hold locks.
		const hangUp = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1 AND usename = current_user
			AND EXISTS (SELECT FROM nodes WHERE id = $2 AND seen < now() - $3::interval)`
		if _, err := s.pool.Exec(ctx, hangUp, application(node), node, buryAfter); err != nil {
			s.opts.Log.Warn("a silent node's connections could not be closed", "node", node, "error", err)
		}
	}
	for _, node := range nodes {
		if err := s.bury(ctx, node, buryAfter); err != nil && s.open.Err() == nil {
			s.opts.Log.Warn("a silent node could not be buried yet", "node", node, "error", err)
		}
	}
}

// bury takes a node out of the cluster if it has been silent for a time. In one transaction its
// claims end, and a new job is made for each claim and for each job that it had or that waited for it.
func (s *Store) bury(ctx context.Context, node string, silence time.Duration) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		var home string
		const lock = "SELECT home FROM nodes WHERE id = $1 AND ($2::interval = '0' OR seen < now() - $2::interval) FOR UPDATE"
		if err := tx.QueryRow(ctx, lock, node, silence).Scan(&home); err != nil {
			return unlessNoRows(err)
		}
		var freed []string
		b := &batch{}
		b.Exec("DELETE FROM heads WHERE node = $1 AND seq = 0", node)
		b.scan(&freed, "WITH freed AS (UPDATE heads SET node = NULL, epoch = 0 WHERE node = $1 RETURNING session) SELECT ARRAY(SELECT session::text FROM freed)", node)
		b.Exec("DELETE FROM nodes WHERE id = $1", node)
		if err := tx.SendBatch(ctx, &b.Batch).Close(); err != nil {
			return err
		}
		chores, err := s.takeBack(ctx, tx, runningOn(node), waitingFor(home))
		if err != nil {
			return err
		}
		for _, id := range freed {
			chores = append(chores, store.Chore{Kind: store.Wake, Session: id})
		}
		if silence > 0 {
			s.opts.Log.Warn("burying a silent node", "node", node, "sessions", len(freed))
		}
		return s.enqueue(ctx, tx, chores)
	})
}
