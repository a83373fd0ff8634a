// Package postgres is the store for many machines. Opening it makes this process a node of a cluster.
//
// River queues, schedules and elects the leader. It is here, and not in a package of its own, because a job is
// written in the transaction of the event that causes it. What River lacks is added: a heartbeat, by which the
// nodes bury a silent node, which frees its claims, and an epoch that fences what a buried node still tries to append.
//
// The package owns the tables and the node's membership. It may not decide what is appended, or run a turn.
package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// Options configures a node.
type Options struct {
	URL  string
	Keys []string // The first key encrypts sealed values, and any key decrypts them.
	Home string   // Home names the disk that this node's workspaces are on, in lower-case letters and digits.

	Announce bool // Announce makes events cause the jobs that announce them.
	Log      *slog.Logger
}

// Store implements [store.Store].
type Store struct {
	store.Hub
	store.Tables
	opts Options
	id   string // The id is this node's.

	pool  *pgxpool.Pool
	pulse *pgxpool.Pool // The heartbeat has its own pool, so that it never queues behind appends.
	jobs  *river.Client[pgx.Tx]

	link    link
	sockets sockets
	claims  claims
	feed    feed
	sealer  sealer
	kept    sync.Map    // kept holds the exact arguments of open calls, if there is no key to seal them with.
	taking  atomic.Bool // This node takes jobs.
	leaving atomic.Bool // [Store.StopWaiting] has been called.
	working sync.Map    // Its keys are the IDs of the jobs that this node is working on.

	open       context.Context // This context ends at Close.
	shut       func()
	background sync.WaitGroup
}

// schema holds all of belay's tables, and River's.
const schema = "belay"

// Open connects to a database, creates or migrates its tables as needed, and joins the nodes that use it.
func Open(ctx context.Context, opts Options) (_ *Store, err error) {
	s := &Store{opts: opts, id: strings.ToLower(rand.Text()[:16])}
	s.Tables = store.Tables{Dialect: dialect, DB: s}
	s.open, s.shut = context.WithCancel(context.Background())
	if s.opts.Log == nil {
		s.opts.Log = slog.New(slog.DiscardHandler)
	}
	if s.sealer, err = newSealer(opts.Keys); err != nil {
		return nil, err
	}
	if err := s.connect(); err != nil {
		return nil, err
	}
	// River gives no notice of a job that follows another within the cooldown, so the job would wait for a poll.
	s.jobs, err = river.NewClient(riverpgxv5.New(s.pool), &river.Config{Schema: schema, Logger: s.riverLog(), FetchCooldown: river.FetchCooldownMin})
	for _, step := range []func(context.Context) error{s.migrate, s.checkKey, s.join} {
		if err == nil {
			err = step(ctx)
		}
	}
	if err != nil {
		s.pool.Close()
		s.pulse.Close()
		return nil, fmt.Errorf("the database: %w", err)
	}
	s.feed.init()
	for _, loop := range []func(){s.heartbeat, s.listen, s.poll, s.tell} {
		s.background.Go(loop)
	}
	return s, nil
}

func (s *Store) connect() error {
	config, err := pgxpool.ParseConfig(s.opts.URL)
	if err != nil { // The error may quote the password.
		return fmt.Errorf("%w database: give a URL such as postgres://USER:PASSWORD@HOST/NAME", session.ErrInvalid)
	}
	if !strings.Contains(s.opts.URL, "pool_max_conns") {
		config.MaxConns = 10
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	config.ConnConfig.DialFunc = s.sockets.track(config.ConnConfig.DialFunc)
	params := config.ConnConfig.RuntimeParams
	params["search_path"], params["application_name"] = schema, application(s.id)
	params["default_transaction_isolation"] = "read committed" // Each statement must see what the lock before it waited for.
	pulse := config.Copy()
	pulse.MinConns, pulse.MinIdleConns, pulse.MaxConns = 0, 0, 1
	pulse.ConnConfig.RuntimeParams["synchronous_commit"] = "off"
	if s.pool, err = pgxpool.NewWithConfig(s.open, config); err == nil {
		s.pulse, err = pgxpool.NewWithConfig(s.open, pulse)
	}
	return err
}

// Password returns the password that a URL connects with, whichever form the URL has.
func Password(url string) string {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return ""
	}
	return config.Password
}

// application is the name that a node's connections go by.
func application(node string) string { return "belay " + node }

// Close leaves the cluster, which frees any claims that are left.
func (s *Store) Close() error {
	s.shut()
	s.background.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), beatTimeout)
	defer cancel()
	err := s.bury(ctx, s.id, 0)
	if transient(err) { // The other nodes will find this node silent.
		s.sockets.hangUp()
		err = nil
	}
	s.pool.Close()
	s.pulse.Close()
	return err
}

// Setting returns the cluster's value for a name. The first value that is proposed becomes the cluster's.
func (s *Store) Setting(ctx context.Context, name, proposed string) (string, error) {
	const upsert = "INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = settings.value RETURNING value"
	value, err := store.Value[[]byte](ctx, s, upsert, name, []byte(proposed))
	return string(value), err
}

// batch is statements that go to the database together, as one transaction unless they are sent within another.
type batch struct{ pgx.Batch }

// Exec implements [store.Transaction].
func (b *batch) Exec(sql string, args ...any) { b.Queue(sql, plain(args)...) }

// scan adds a statement whose one row goes into a value.
func (b *batch) scan(into any, sql string, args ...any) {
	b.Queue(sql, plain(args)...).QueryRow(func(row pgx.Row) error { return row.Scan(into) })
}

// plain replaces, in the arguments that are strings, what Postgres refuses in text. Whatever must stay exact goes as bytes.
func plain(args []any) []any {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = plainText(text)
		}
	}
	return args
}

func plainText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// exec runs a statement that may be repeated.
func (s *Store) exec(ctx context.Context, sql string, args ...any) error {
	return s.try(ctx, func(ctx context.Context) error {
		_, err := s.pool.Exec(ctx, sql, plain(args)...)
		return err
	})
}

// Query implements [store.Database], for a statement that may be repeated.
func (s *Store) Query(ctx context.Context, sql string, args []any, read func(store.Rows) error) error {
	return s.try(ctx, func(ctx context.Context) error {
		rows, err := s.pool.Query(ctx, sql, plain(args)...)
		if err != nil {
			return err
		}
		err = read(rows)
		rows.Close()
		return cmp.Or(rows.Err(), err)
	})
}

// transact runs a transaction that may be repeated.
func (s *Store) transact(ctx context.Context, run func(context.Context, pgx.Tx) error) error {
	return s.try(ctx, func(ctx context.Context) error {
		return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return run(ctx, tx) })
	})
}

func unlessNoRows(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	return err
}
