package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/postgres"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/session"
)

// Database is the Postgres that the nodes of a cluster share.
type Database struct {
	URL      string
	Keys     []string // for secrets and exact arguments: the first encrypts, and any decrypts
	Announce bool     // whether events are to be announced
	Log      *slog.Logger
}

func (d *Database) secrets(env config.Env) []string {
	if d == nil {
		return nil
	}
	return append(slices.Clone(d.Keys), env.Get("PGPASSWORD"), postgres.Password(d.URL))
}

// ErrUnavailable means that the database is away, or that this node has yet to join the cluster again.
var ErrUnavailable = store.ErrUnavailable

// Hurry says whether calls with a context fail at once while the database is away. Otherwise they wait for it.
func Hurry(ctx context.Context, on bool) context.Context { return store.Hurry(ctx, on) }

// node is this process as one of a cluster. Its own methods do nothing if it is nil.
type node struct {
	*postgres.Store
	home string // names this home among the others
	salt string // for the names of remote sandboxes

	maskKey string // that of the first home to join, whose sessions may have been migrated

	cluster string // names the database. Not by its salt, which a home gives to every new one
}

func joinCluster(d Database, home string) (_ *node, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute) // for another node's migration
	defer cancel()
	n := &node{}
	if n.home, err = keptName(filepath.Join(home, "node")); err == nil {
		n.salt, err = keptName(saltFile(home))
	}
	if err == nil {
		n.maskKey, err = keptMaskKey(home)
	}
	if err != nil {
		return nil, fmt.Errorf("belay's home: %w", err)
	}
	if n.Store, err = postgres.Open(ctx, postgres.Options{URL: d.URL, Keys: d.Keys, Home: n.home, Announce: d.Announce, Log: d.Log}); err != nil {
		return nil, err
	} else if n.salt, err = n.Setting(ctx, "salt", n.salt); err == nil {
		n.cluster, err = n.Setting(ctx, "cluster", NewID()+NewID())
	}
	if err == nil {
		n.maskKey, err = n.Setting(ctx, "mask_key", n.maskKey)
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// ifLost stops a turn when its claim is lost.
func (n *node) ifLost(stop context.CancelCauseFunc) (unhook func() bool) {
	if n == nil {
		return func() bool { return true }
	}
	return context.AfterFunc(n.Life(), func() { stop(store.ErrFenced) })
}

func (n *node) stopWaiting() {
	if n != nil {
		n.StopWaiting()
	}
}

func (n *node) prefer(ctx context.Context, id string) error {
	if n == nil {
		return nil
	}
	return n.Prefer(ctx, id)
}

// InCluster reports whether the client is a node, and so must be served with [Client.ServeCluster].
func (c *Client) InCluster() bool { return c.node != nil }

// Ready fails with [ErrUnavailable] while requests would.
func (c *Client) Ready() error {
	if c.node == nil {
		return nil
	}
	return c.node.Ready()
}

// Announcer makes one try at announcing an event, and gives the time of the next if it needs one.
type Announcer func(ctx context.Context, e session.Event, tries int) (again time.Time, err error)

// ServeCluster takes the cluster's jobs until ctx ends, and returns when their turns have been let go.
func (c *Client) ServeCluster(ctx context.Context, h Host, announce Announcer) error {
	swept := make(chan struct{})
	defer func() { <-swept }()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer close(swept)
		for tick := time.Tick(lookEvery); ctx.Err() == nil; {
			c.reapAll(ctx)
			c.sweepWorkspaces(ctx)
			select {
			case <-tick:
			case <-ctx.Done():
			}
		}
	}()
	return c.node.Work(ctx, postgres.Work{
		Turns: cmp.Or(c.opts.MaxTurns, 1000),
		Tidy:  func(ctx context.Context) { c.tidy(ctx, h) },
		Do: func(ctx context.Context, chore store.Chore) (again time.Time) {
			if chore.Kind == store.Wake {
				return c.runJob(ctx, h, chore)
			}
			events, err := c.store.Read(ctx, chore.Session, chore.Seq-1)
			if err == nil && len(events) > 0 { // else it has been deleted
				again, err = announce(ctx, events[0], chore.Tries)
			}
			if err != nil {
				return time.Now().Add(time.Minute)
			}
			return again
		},
	})
}

// runJob runs whatever a session has to do, until it ends or parks.
func (c *Client) runJob(ctx context.Context, h Host, chore store.Chore) (again time.Time) {
	const tries = 5 // before a turn that cannot be set up is failed, since nobody else would hear of it
	id, ours, err := c.runsByItself(ctx, h, chore.Session)
	if ours {
		again, err = c.runHere(ctx, id)
	}
	switch {
	case err == nil, errors.Is(err, errNothingToDo), errors.Is(err, session.ErrNoTurn), errors.Is(err, session.ErrNotFound):
		return again
	case errors.Is(err, session.ErrBusy): // the job is kept in case the owner lets go before it gets to the queue
		return time.Now().Add(busyPause)
	case errors.Is(err, ErrOverloaded), errors.Is(err, ErrUnavailable), errors.Is(err, errClosed):
		return time.Now().Add(busyPause / 4)
	}
	c.opts.Warn(fmt.Sprintf("session %s cannot go on: %v", id, err))
	if chore.Tries >= tries {
		_, failErr := c.claim(ctx, id, nil, func(cl *claim) error { return cl.failAll(ctx, err.Error()) })
		if errors.Is(failErr, errNothingToDo) {
			return time.Time{}
		}
	}
	return time.Now().Add(time.Second << min(chore.Tries, 6) / 2)
}

func (c *Client) runHere(ctx context.Context, id string) (again time.Time, _ error) {
	if elsewhere, err := c.node.Elsewhere(ctx, id); err != nil {
		return again, err
	} else if elsewhere {
		return again, c.node.Wake(ctx, id)
	}
	cl, err := c.resume(c.life, id, nil, false)
	switch {
	case errors.Is(err, ErrDraining):
		return again, c.node.Wake(ctx, id)
	case errors.Is(err, errNothingToDo) && !errors.Is(err, ErrNoSecrets):
		return cl.imminent(ctx)
	case err == nil:
		if _, err = c.drive(c.life, cl); err == nil {
			// A follow-up that came while the turn was parked has had its job, and a drain may have left it.
			_, err = c.enqueue(id)
		}
	}
	return again, err
}

// imminent gives the first deadline of a parked turn, if that is near. A deadline's job is due by the
// database's clock, and the deadline by this node's, so the one job that there is for it may come early.
func (cl *claim) imminent(ctx context.Context) (first time.Time, _ error) {
	const skew = time.Minute
	pending, _, err := cl.owner.Standing(ctx)
	for _, a := range pending {
		if !a.Deadline.IsZero() && time.Until(a.Deadline) < skew && (first.IsZero() || a.Deadline.Before(first)) {
			first = a.Deadline
		}
	}
	if soonest := time.Now().Add(busyPause / 4); !first.IsZero() && first.Before(soonest) {
		first = soonest
	}
	return first, err
}

// tidy deletes what is due, and is the last resort of a turn that has neither an owner nor a job.
func (c *Client) tidy(ctx context.Context, h Host) {
	left, err := c.store.Sessions(ctx, store.Filter{Unfinished: true})
	for _, s := range left {
		// A session that cannot be taken over must not hold back the others.
		takeErr := unlessSettled(c.takeOver(ctx, h, s))
		err = cmp.Or(err, takeErr)
	}
	cfg, _, cfgErr := c.config(c.paths.Home)
	for cfgErr == nil && c.draining.Err() == nil && c.prune(ctx, cfg.Retention, "") {
	}
	if err = cmp.Or(err, cfgErr); err != nil {
		c.opts.Warn(fmt.Sprint("clean-up has failed: ", err))
	}
}

// failIfUnsealed fails the turns that need what only another node had.
func (c *Client) failIfUnsealed(ctx context.Context, cl *claim) error {
	s := cl.owner.State()
	if c.node == nil || c.sealed() || s.Turn.Open && s.Turn.Cancelled {
		return nil
	} else if names := cl.private.missing(s.Settings); len(names) > 0 && s.Settings.Served == ServedAPI {
		return cl.failAll(ctx, fmt.Sprintf("the turn needs the secrets %q: %v", names, store.ErrNotKept))
	}
	_, err := cl.owner.Exact(ctx)
	if errors.Is(err, store.ErrNotKept) {
		return cl.failAll(ctx, err.Error())
	}
	return err
}

// failAll fails the open turn and those that are queued. It gives errNothingToDo if that went well.
func (cl *claim) failAll(ctx context.Context, why string) (err error) {
	for s := cl.owner.State(); err == nil && (s.Turn.Open || len(s.Queue) > 0); s = cl.owner.State() {
		err = cl.owner.Fail(ctx, why)
	}
	return cmp.Or(err, errNothingToDo)
}

// enqueue is how a node carries on a session that servers run. It reports whether the session is one.
func (c *Client) enqueue(id string) (ours bool, _ error) {
	if c.node == nil {
		return false, nil
	}
	ctx := store.Hurry(c.life, true)
	private, privateErr := c.Supplied(ctx, id)
	log, err := turn.Load(ctx, c.store, c.redactor, id)
	s := log.State()
	if err = cmp.Or(err, privateErr); err != nil || s.Settings.Served != ServedAPI || s.Settings.Parent != "" {
		return false, err
	} else if _, runnable, err := log.Standing(ctx); !runnable {
		return true, cmp.Or(err, errNothingToDo)
	} else if c.sealed() {
		if err := private.lacks(s.Settings); err != nil {
			return true, err
		}
	}
	return true, c.node.Wake(ctx, id)
}
