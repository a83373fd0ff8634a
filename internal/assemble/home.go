// Package assemble makes a session's parts from its settings: the engine, models, tools, sandbox, policy and hooks. It
// also opens the store. It is the only package that imports those adapters. It claims no session and runs no turn.
package assemble

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/engine/native"
	"github.com/belay/belay/internal/guard/hook"
	"github.com/belay/belay/internal/guard/policy/grants"
	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/platform/secretfile"
	"github.com/belay/belay/internal/prompt/schema"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/resolve"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/sqlite"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/place"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// Options is what a program brings to all of its sessions. The zero value uses the user's home and config.
type Options struct {
	Home string
	Env  []string // If this is nil, the process's environment is used.

	// Key is asked before each request. If it gives "", the key comes from Keys or the environment.
	Key   func(ctx context.Context, provider string) (string, error)
	Keys  map[string]string // These replace the providers' variables, by provider.
	Model model.Model       // This runs the sessions whose model is "custom/...".

	Loop         Loop
	Tools        []tool.Tool // These replace the built-in tools of the same name.
	NoBuiltins   bool
	Instructions string // These are added to the system prompt.
	Hooks        []hook.Hook
	Responder    turn.Responder
	Secrets      []string // These are masked, and kept from commands, as keys are.
	PassEnv      []string // Commands get these variables although they hold credentials.
	Linger       bool     // See [owner.Owner.Linger].

	Database *Database           // This is set on a node of a cluster.
	Host     *Host               // This is set on a server.
	MaxTurns int                 // This many turns may run at once; 0 is no limit.
	Observe  func(session.Event) // This sees what the process appends, and must not block.

	Warn   func(message string) // This hears of problems that stop nothing.
	Limits checkpoint.Limits    // These replace the default limits of a scan.
	Store  store.Store          // This replaces the home's database.
}

// Loop replaces the policies of belay's own loop, and observes it.
type Loop = native.Custom

// Host is a server's own settings, which bound those of its requests.
type Host struct {
	Settings settings.Layer // These come from its flags. Dir is not used.
	Roots    []string       // Requests may choose folders under these real paths.
}

// Home is what all the sessions of a process share: belay's folders, the environment and the store.
type Home struct {
	Options
	Env      config.Env
	Paths    config.Paths
	Redactor *redact.Redactor
	Folders  place.Folders
	Archive  *workspace.Archive

	Store  store.Store
	Chores store.Chores // This is nil in a cluster.
	Node   *Node        // This is nil on one machine.

	// CanConfine says why this machine has no sandbox, if it has none.
	CanConfine func() error

	life        context.Context
	personalEnv config.Env        // The person's own programs get this. It lacks only belay's secrets.
	harmlessEnv func() config.Env // This lacks every credential.
	standIns    sync.Map          // For each of the person's proxies, a function gives its stand-in's address.
}

// Open opens a home and its store. What the home starts ends with life.
func Open(life context.Context, opts Options) (_ *Home, err error) {
	if opts.Env == nil {
		opts.Env = os.Environ()
	}
	if opts.Warn == nil {
		opts.Warn = func(string) {}
	}
	for _, name := range opts.PassEnv {
		if err := settings.CheckPassEnv(name); err != nil {
			return nil, fmt.Errorf("%w setting: %w", session.ErrInvalid, err)
		}
	}
	h := &Home{Options: opts, Env: opts.Env, Store: opts.Store, CanConfine: sync.OnceValue(local.Available), life: life}
	if h.Paths, err = config.FindPaths(opts.Home, opts.Env); err != nil {
		return nil, err
	}
	secrets := slices.Concat(h.Env.Secrets(), slices.Collect(maps.Values(opts.Keys)), opts.Secrets, opts.Database.secrets(h.Env))
	h.Redactor = redact.Keyed(sync.OnceValue(h.maskKey)).With(append(redact.UnlikeCode(h.Env), secrets...)...)
	h.personalEnv = h.Env.Without(secrets)
	h.harmlessEnv = sync.OnceValue(func() config.Env { return h.personalEnv.WithoutCredentials() })
	if err := h.openStore(); err != nil {
		return nil, err
	}
	h.Archive = &workspace.Archive{
		Home: h.Paths.Home, Database: h.Store, Shared: h.Node != nil, Limits: opts.Limits, Env: h.personalEnv,
		Open: func(dir string) (sandbox.Files, error) { return local.New(local.Options{Dir: dir, Env: h.personalEnv}) },
		Own:  func() []string { return workspace.RealPaths(h.Paths.Home, h.Paths.Config) },
		Keys: func() []string { return workspace.RealPaths(sandbox.Credentials(h.personalEnv)...) },
	}
	h.Folders = place.Folders{Archive: h.Archive, Parent: filepath.Join(workspace.RealPaths(h.Paths.Home)[0], "workspaces")}
	if opts.Host != nil {
		h.Folders.Roots = opts.Host.Roots
	}
	return h, nil
}

func (h *Home) openStore() (err error) {
	if h.Database != nil {
		h.Node, err = joinCluster(*h.Database, h.Paths.Home)
		h.Store = h.Node
		// The password is removed by name, since a short one passes for a dummy.
		h.personalEnv = slices.DeleteFunc(h.personalEnv, func(entry string) bool { return strings.HasPrefix(entry, "PGPASSWORD=") })
	} else if h.Store == nil {
		h.Store, err = sqlite.Open(h.Paths.Home)
	}
	h.Chores, _ = h.Store.(store.Chores)
	if h.Observe != nil {
		h.Store = observed{h.Store, h.Observe}
	}
	return err
}

// observed is a store that shows what this process appends.
type observed struct {
	store.Store
	see func(session.Event)
}

func (o observed) Append(ctx context.Context, b store.Batch) error {
	if err := o.Store.Append(ctx, b); err != nil {
		return err
	}
	for _, r := range b.Records {
		o.see(r.Event)
	}
	return nil
}

// Unconfined gives a sandbox that confines nothing, whose commands get an environment.
func Unconfined(dir string, env config.Env) (sandbox.Sandbox, error) {
	return local.New(local.Options{Dir: dir, Env: env})
}

// personalSandbox confines nothing. It runs the person's own programs, which get all variables but belay's and the config's secrets.
func (h *Home) personalSandbox(cfg *config.Config, dir string, watch sandbox.Watcher) (sandbox.Sandbox, error) {
	return local.New(local.Options{Dir: dir, Env: h.personalEnv.Without(cfg.Secrets), Watcher: watch})
}

// isServed reports whether a turn is run for a server's request, and not for the person whose machine this is.
func (h *Home) isServed(s session.Settings) bool { return s.Served != "" || h.Host != nil }

// user says whose proxy and logins a session's commands go through. The logins
// on a server are its operator's, and so are for nobody who sends it a request.
func (h *Home) user(s session.Settings) local.User {
	return local.User{Env: h.Env, Logins: !h.isServed(s) && h.Database == nil}
}

// Project gives the grants of a session's workspace, or nil for a served session. A server's callers
// neither write the operator's files, nor gain by what the operator once approved at a terminal.
func (h *Home) Project(s session.Settings) *grants.Project {
	if h.isServed(s) {
		return nil
	}
	return grants.In(h.Paths.Home).Project(s.Dir)
}

// maskKey gives the key of this process's masks: its cluster's, or else its home's.
func (h *Home) maskKey() string {
	if h.Node != nil {
		return h.Node.maskKey
	}
	key, err := keptMaskKey(h.Paths.Home)
	if err != nil { // A secret must be masked even on a full disk.
		h.Warn(fmt.Sprint("masks will differ after a restart, since their key cannot be kept: ", err))
		return rand.Text()
	}
	return key
}

// keptMaskKey reads a home's key, and makes it if there is none.
func keptMaskKey(home string) (string, error) {
	const shortest = 16
	path := filepath.Join(home, "mask.key")
	key, err := secretfile.Keep(path, rand.Text())
	if err == nil && len(key) < shortest {
		err = fmt.Errorf("%s is damaged; delete it to have a new one made", path)
	}
	return key, err
}

// Config reads a workspace's config, and gives its real path.
func (h *Home) Config(dir string) (*config.Config, string, error) {
	box, err := local.New(local.Options{Dir: dir})
	if err != nil {
		return nil, "", fmt.Errorf("%w %w", session.ErrInvalid, err)
	}
	cfg, err := config.Load(h.Paths, h.Env, box.Dir())
	return cfg, box.Dir(), err
}

// Create gives the settings of a session that is made with no prompt.
func (h *Home) Create(asked settings.Layer) (*config.Config, session.Configured, error) {
	return h.resolve(asked, resolve.Resolver.Create)
}

// Choose gives the settings of the turn that starts when a session gets a prompt.
func (h *Home) Choose(s state.State, asked settings.Layer) (*config.Config, session.Configured, error) {
	if len(s.Queue) > 0 { // The prompt's own turn is not assembled until later, when its schema could no longer be refused.
		if _, err := schema.Compile(asked.OutputSchema); err != nil {
			return nil, session.Configured{}, err
		}
	}
	s.Settings = withoutEditor(s.Settings)
	asked.Dir = cmp.Or(asked.Dir, s.Settings.Dir)
	return h.resolve(asked, func(r resolve.Resolver, asked settings.Layer) (session.Configured, error) { return r.Prompt(s, asked) })
}

// Import gives the settings of a session from another machine.
func (h *Home) Import(theirs session.Settings, asked settings.Layer) (*config.Config, session.Configured, error) {
	return h.resolve(asked, func(r resolve.Resolver, asked settings.Layer) (session.Configured, error) {
		return r.Import(theirs, asked)
	})
}

// Restore gives the settings with which a session goes on with its open turn, or else with its queue.
func (h *Home) Restore(s state.State) (*config.Config, session.Configured, error) {
	cfg, _, err := h.Config(s.Settings.Dir)
	if err != nil {
		return nil, session.Configured{}, err
	}
	next, err := h.resolver(cfg, true).Resume(s)
	return cfg, next, err
}

func (h *Home) resolver(cfg *config.Config, served bool) resolve.Resolver {
	r := resolve.Resolver{Config: cfg, CanConfine: h.CanConfine}
	if served && h.Host != nil {
		r.Server = &h.Host.Settings
	}
	return r
}

// resolve reads the config of the folder that is asked for, and refuses a result that cannot be logged.
func (h *Home) resolve(asked settings.Layer, decide func(resolve.Resolver, settings.Layer) (session.Configured, error)) (cfg *config.Config, next session.Configured, err error) {
	if cfg, asked.Dir, err = h.Config(cmp.Or(asked.Dir, ".")); err != nil {
		return nil, next, err
	}
	next, err = decide(h.resolver(cfg, asked.Served != ""), asked)
	// Settings are logged unmasked, since a masked value would lead a later process astray.
	result := settings.Of(next.Settings)
	for _, s := range settings.Table {
		for _, text := range slices.Concat(s.Texts(&result), s.Texts(&asked)) {
			if masked := h.Redactor.Text(text); masked != text {
				return cfg, next, fmt.Errorf("%w setting: %s holds a secret, and a session's settings are stored", session.ErrInvalid, masked)
			}
		}
	}
	return cfg, next, err
}
