// Package client is the one way in for front ends and the library. It submits
// commands, watches logs and lists what is stored, and wires a session's parts
// from its settings.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/engine/native"
	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/provider/keycommand"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/sqlite"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Options configures a client. The zero value uses the user's home and config.
type Options struct {
	Home string
	Env  []string // if nil, the process's

	Model        model.Model                                                // runs the sessions whose model is "custom/..."
	Keys         map[string]string                                          // by provider, in place of its variable
	Key          func(ctx context.Context, provider string) (string, error) // asked at each request; "" leaves it to the above
	Loop         Loop
	Tools        []tool.Tool // beside the built-in ones, or in place of those of the same name
	NoBuiltins   bool
	Instructions string // added to the system prompt
	Hooks        []Hook
	Responder    turn.Responder
	Secrets      []string // masked, and kept from commands, as keys are
	PassEnv      []string // the variables that commands get although they hold credentials

	// Linger keeps a session whose last turn has ended, with its background commands, until the context of its run ends.
	Linger bool

	Database *Database           // if this is a node of a cluster
	Host     *Host               // if this is a server: it bounds the turns of served sessions that are carried on
	MaxTurns int                 // that run at once; 0 is no limit
	Observe  func(session.Event) // sees what this process appends, and must not block

	Warn   func(message string) // hears of what is wrong and stops nothing
	Limits checkpoint.Limits    // in place of the defaults
	Store  store.Store          // in place of the home's
}

// Loop replaces the policies of belay's own loop, and observes it.
type Loop = native.Custom

// Question is what [Options.Responder] is asked.
type Question = turn.Question

// Client is safe for concurrent use.
type Client struct {
	opts  Options
	env   config.Env
	paths config.Paths
	store store.Store

	// A server has one of these.
	chores store.Chores
	node   *node

	redactor    *redact.Redactor
	personalEnv config.Env        // lacks only belay's own secrets, and is for the person's own programs
	harmlessEnv func() config.Env // lacks every credential
	standIns    sync.Map          // for each of the person's proxies, the function that gives its stand-in's address
	canConfine  func() error
	llamas      llamas
	printedKeys keycommand.Cache
	smallWindow sync.Once // for the warning of one

	vault sync.Map // what has been supplied to each session, unless the store keeps it
	turns atomic.Int64
	owned sync.Map // the *turn.Owner of each running session
	stops sync.Map // the context.CancelCauseFunc of each

	stalled sync.Map // the IDs of sessions that the disk has stopped, which could not leave a chore

	draining   context.Context // ends at Drain
	beginDrain func()
	work       context.Context // ends when turns must stop
	cut        context.CancelCauseFunc

	life   context.Context // ends at Close
	end    context.CancelCauseFunc
	mu     sync.Mutex // orders the end of life and additions to owners
	owners sync.WaitGroup
}

var errClosed = errors.New("the runtime is closed")

// Open opens the store.
func Open(opts Options) (*Client, error) {
	if opts.Env == nil {
		opts.Env = os.Environ()
	}
	if opts.Warn == nil {
		opts.Warn = func(string) {}
	}
	for _, name := range opts.PassEnv {
		if err := config.CheckPassEnv(name); err != nil {
			return nil, fmt.Errorf("%w setting: %w", session.ErrInvalid, err)
		}
	}
	paths, err := config.FindPaths(opts.Home, opts.Env)
	if err != nil {
		return nil, err
	}
	c := &Client{opts: opts, env: opts.Env, paths: paths, store: opts.Store}
	secrets := slices.Concat(c.env.Secrets(), slices.Collect(maps.Values(opts.Keys)), opts.Secrets, opts.Database.secrets(c.env))
	c.redactor = redact.Keyed(sync.OnceValue(c.maskKey)).With(append(redact.UnlikeCode(c.env), secrets...)...)
	c.personalEnv = c.env.Without(secrets)
	c.harmlessEnv = sync.OnceValue(func() config.Env { return c.personalEnv.WithoutCredentials() })
	c.canConfine = sync.OnceValue(local.Available)
	if opts.Database != nil {
		c.node, err = joinCluster(*opts.Database, paths.Home)
		c.store = c.node
		// By name, since one that is short passes for a dummy.
		c.personalEnv = slices.DeleteFunc(c.personalEnv, func(entry string) bool { return strings.HasPrefix(entry, "PGPASSWORD=") })
	} else if c.store == nil {
		c.store, err = sqlite.Open(paths.Home)
	}
	if err != nil {
		return nil, err
	}
	c.chores, _ = c.store.(store.Chores)
	if opts.Observe != nil {
		c.store = observed{c.store, opts.Observe}
	}
	c.life, c.end = context.WithCancelCause(context.Background())
	c.work, c.cut = context.WithCancelCause(c.life)
	c.draining, c.beginDrain = context.WithCancel(context.Background())
	return c, nil
}

// Close interrupts the turns that this client runs, waits for them to be
// recorded and closes the store.
func (c *Client) Close() error {
	c.mu.Lock()
	closed := c.life.Err() != nil
	c.end(errClosed)
	c.mu.Unlock()
	if closed {
		return nil
	}
	c.owners.Wait()
	return errors.Join(c.llamas.close(), c.store.Close())
}

// load replays a session that must exist.
func (c *Client) load(ctx context.Context, id string) (*turn.Log, error) {
	private, privateErr := c.Supplied(ctx, id)
	log, err := turn.Load(ctx, c.store, c.redactor.With(private.values()...), id)
	if err = cmp.Or(err, privateErr); err == nil && log.State().Seq == 0 {
		err = notFound(id)
	}
	return log, err
}

func notFound(id string) error { return fmt.Errorf("session %s: %w", id, session.ErrNotFound) }

func checkID(id string) error {
	valid := func(r rune) bool {
		return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || strings.ContainsRune("._:-", r)
	}
	if id == "" || len(id) > 128 || strings.TrimFunc(id, valid) != "" {
		return fmt.Errorf("%w session ID %.140q: use up to 128 letters, digits and ._:-", session.ErrInvalid, id)
	}
	return nil
}
