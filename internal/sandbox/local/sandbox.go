package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/guard/gitguard"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress/login"
	"github.com/belay/belay/internal/sandbox/limit"
)

// Options configures a [Sandbox].
type Options struct {
	// Dir is the workspace. It must exist.
	Dir string

	// Env is the whole environment of commands, as KEY=value. Its HOME is what
	// "~" means in a path, and its PATH is where the shell is found.
	Env []string

	// Confine limits what commands can reach. A command that cannot be confined
	// fails; see [Available].
	Confine bool

	// User is for the proxy of confined commands.
	User User

	// Private lists the folders that confined commands must never see.
	Private []string

	// Outputs is the real path of a folder in a private one, which commands may read once it exists.
	Outputs string

	// GitNotes is a private folder, in which the guard of repositories notes what it has yet to check.
	GitNotes string

	// Limits are on all commands together. A limit that is zero is lifted.
	Limits limit.Set

	// Watcher, unless it is nil, hears of the writes of commands; see [Sandbox.Watching].
	Watcher sandbox.Watcher

	// NoListener leaves seccomp's one listener to the commands, where they can be confined without it.
	// With no Watcher, it is otherwise used to guard their writes and sockets.
	NoListener bool

	// Made names a file in which to keep, for the session's next owner, what it has made in the host's /tmp.
	Made string

	// Shelf names a folder in which to keep temporary files for that owner; see [Sandbox.Shelve].
	Shelf string
}

// Sandbox reaches this machine's files and runs commands on it.
type Sandbox struct {
	dir    string
	env    []string
	user   User
	limits limit.Set

	firstRemotes func() []login.Remote // firstRemotes is nil unless commands are confined.
	cacheStore   func() string         // cacheStore gives the real path of all projects' caches, and is nil unless commands are confined.

	bounds      func() *bounds  // bounds is nil unless commands are confined.
	git         *gitguard.Guard // git is nil unless commands are confined.
	maxLandlock int
	shelf       string
	made        *made
	supervisor  *supervisor     // supervisor is nil if there is no need or no way to supervise on this system.
	watcher     sandbox.Watcher // watcher is nil if nothing is saved for undo.
	rules       sandbox.Rules   // rules is nil if the person has none on paths.

	mu        sync.Mutex
	link      *link // link is nil until the first command.
	closed    bool
	unwatched error // unwatched says why commands are not watched. It does not change once there is a link.
}

var _ sandbox.Sandbox = (*Sandbox)(nil)

var errClosed = fmt.Errorf("the sandbox is closed: %w", os.ErrClosed)

// New returns a sandbox for a workspace. It starts no process.
func New(opts Options) (*Sandbox, error) {
	dir, err := workspace(opts.Dir)
	if err != nil {
		return nil, fmt.Errorf("workspace %q: %w", opts.Dir, cause(err))
	}
	s := &Sandbox{dir: dir, env: slices.Clone(opts.Env), user: opts.User, made: &made{file: opts.Made}, shelf: opts.Shelf, limits: opts.Limits.Or(limit.Unlimited())}
	s.watcher, s.unwatched = opts.Watcher, errNoWatcher
	guards := opts.Confine && (!opts.NoListener || !HasNamespaces())
	if guards || s.watcher != nil {
		s.supervisor, s.unwatched = newSupervisor()
	}
	if opts.Confine {
		var private []string
		for _, path := range opts.Private {
			if path == "" {
				continue
			}
			if path, err = filepath.Abs(path); err != nil {
				return nil, err
			}
			private = append(private, path)
		}
		s.git = newGitGuard(dir, opts)
		s.firstRemotes = sync.OnceValue(s.readFirstRemotes)
		s.cacheStore = sync.OnceValue(func() string { return usualStore(s.env, dir) })
		s.bounds = sync.OnceValue(func() *bounds {
			b := newBounds(dir, s.env, private)
			b.rules = s.rules
			b.outputs = opts.Outputs
			return b
		})
	}
	return s, nil
}

// workspace gives the real path of a folder that exists.
func workspace(dir string) (string, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return "", unix.ENOTDIR
	}
	if !filepath.IsAbs(dir) {
		cwd, err := unix.Getwd()
		if err != nil {
			return "", err
		}
		dir = cwd + "/" + dir
	}
	return follow(dir)
}

// Dir is the real path of the workspace.
func (s *Sandbox) Dir() string { return s.dir }

// Start runs a command with bash, or with sh if bash is not on the PATH.
func (s *Sandbox) Start(ctx context.Context, cmd sandbox.Command) (sandbox.Process, error) {
	p, err := s.start(ctx, cmd)
	if errors.Is(err, errNotSent) {
		p, err = s.start(ctx, cmd) // The helper had just died, so nothing ran.
	}
	if err != nil {
		return nil, fmt.Errorf("start command: %w", err)
	}
	return p, nil
}

func (s *Sandbox) start(ctx context.Context, cmd sandbox.Command) (*process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l, err := s.liveLink(ctx)
	if err != nil {
		return nil, err
	}
	if s.bounds != nil {
		return s.startGuarded(ctx, l, cmd)
	}
	return l.start(ctx, request{Script: cmd.Script, Env: cmd.Env}, cmd)
}

// liveLink starts a helper if there is none yet, or if the last one died.
func (s *Sandbox) liveLink(ctx context.Context) (*link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	if s.link == nil || s.link.isBroken() {
		cfg := setup{Dir: s.dir, Env: s.env, Confine: s.bounds != nil, Watch: s.watchMode(), MaxLandlock: s.maxLandlock}
		if cfg.Confine {
			cfg.Layers = s.bounds().layers(s.env)
			cfg.Temp = s.shelvedPlace()
		}
		l, err := s.launchLimited(ctx, cfg)
		if err != nil {
			return nil, err
		}
		s.link = l
		s.unshelve(l)
		if l.ready.Unwatched != "" {
			s.unwatched = errors.New(l.ready.Unwatched)
		}
	}
	return s.link, nil
}

// currentLink gives nil if no helper is running.
func (s *Sandbox) currentLink() *link {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link == nil || s.link.isBroken() {
		return nil
	}
	return s.link
}

// Busy implements [sandbox.Sandbox].
func (s *Sandbox) Busy() bool {
	l := s.currentLink()
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.processes) > 0
}

// Close stops every process that was started, as [sandbox.Process.Stop] does,
// and returns when they and the helper are gone, and the watcher has returned.
// It may be called again.
func (s *Sandbox) Close() error {
	s.mu.Lock()
	s.closed = true
	l := s.link
	s.mu.Unlock()
	if s.git != nil {
		defer s.git.Close()
	}
	if s.supervisor != nil {
		defer s.supervisor.Close() // Supervision outlasts the commands, as they may write while they clean up.
	}
	if l == nil {
		return nil
	}
	if s.bounds != nil {
		defer s.bounds().caches.close()
	}
	err := l.close()
	l.networks.Range(func(_, closeAll any) bool {
		closeAll.(func())()
		return true
	})
	return err
}

// Watching returns nil if the watcher hears of the writes of every command, and otherwise the
// reason why commands run unwatched. It starts the helper if no command has yet. The answer
// then stays the same, unless it was that the helper could not be started.
func (s *Sandbox) Watching(ctx context.Context) error {
	if s.watcher == nil {
		return errNoWatcher
	}
	s.mu.Lock()
	decided := s.link != nil || s.unwatched != nil
	s.mu.Unlock()
	if !decided {
		if _, err := s.liveLink(ctx); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unwatched
}

// watchMode says whether a helper is to have its commands watched.
type watchMode int

const (
	watchNever watchMode = iota
	watchIfPossible

	// watchAlways is for the successor of a helper that watched, and for one that confines without namespaces. It fails to start if it cannot.
	watchAlways
)

var errNoWatcher = errors.New("watching is turned off")

// watchMode gives the mode for the next helper. The caller holds the sandbox's lock.
func (s *Sandbox) watchMode() watchMode {
	switch {
	case s.unwatched != nil:
		return watchNever
	case s.link == nil:
		return watchIfPossible
	}
	return watchAlways
}
