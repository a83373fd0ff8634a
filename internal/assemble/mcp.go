package assemble

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/custom"
	"github.com/belay/belay/internal/tool/mcp"
	"github.com/belay/belay/internal/tool/mcpauth"
	"github.com/belay/belay/session"
)

// mcpServers is a source with the sandboxes that keep its commands from outliving belay.
type mcpServers struct {
	*mcp.Source
	options mcp.Options
	boxes   []sandbox.Sandbox

	mu       sync.Mutex
	held     []string // Sign-ins and helpers have brought these secrets.
	redactor *redact.Redactor
}

func (h *Home) serverLists() string { return filepath.Join(h.Paths.Home, "mcp") }

// serverEnv gives the person's own servers what holds no credential, and their proxy with its password.
// It also names the variables that they lack.
func (h *Home) serverEnv(cfg *config.Config) (env config.Env, withheld []string) {
	base := h.personalEnv.Without(cfg.Secrets).ServerEnv()
	env = slices.DeleteFunc(h.harmlessEnv().Without(cfg.Secrets), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return base.Get(name) != ""
	})
	env = append(env, base...)
	for _, v := range h.Env.Variables() {
		if v.Value != "" && env.Get(v.Name) != v.Value {
			withheld = append(withheld, v.Name)
		}
	}
	return env, withheld
}

// newServers takes over confined, which may be nil if no server needs it.
func (h *Home) newServers(cfg *config.Config, servers []config.Server, dir, lists string, confined sandbox.Sandbox, watch sandbox.Watcher) *mcpServers {
	s := &mcpServers{redactor: h.Redactor.With(cfg.Secrets...)}
	env, withheld := h.serverEnv(cfg)
	host, err := local.New(local.Options{Dir: dir, Env: env, Watcher: watch})
	if err == nil {
		s.boxes = append(s.boxes, host)
	}
	if confined != nil {
		s.boxes = append(s.boxes, confined)
	}
	s.options = mcp.Options{
		Servers: servers, Lists: lists, Logins: h.logins(), Mask: s.mask, Hold: s.hold, Withheld: withheld,
		Sandbox: func(def config.Server) (sandbox.Sandbox, error) {
			if def.Confined {
				return confined, nil
			}
			return host, err
		},
	}
	s.Source = mcp.New(s.options)
	return s
}

func (s *mcpServers) hold(secrets ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range secrets {
		if secret != "" && !slices.Contains(s.held, secret) {
			s.held = append(s.held, secret)
		}
	}
	s.redactor = s.redactor.With(secrets...)
}

func (s *mcpServers) mask(text string) string {
	s.mu.Lock()
	redactor := s.redactor
	s.mu.Unlock()
	return redactor.Text(text)
}

// Secrets implements [tool.Source].
func (s *mcpServers) Secrets() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.held)
}

func (s *mcpServers) Close() error {
	err := s.Source.Close()
	for _, box := range s.boxes {
		err = errors.Join(err, box.Close())
	}
	return err
}

// kitServers is the source of a session whose kit brings MCP servers.
type kitServers struct {
	*mcpServers
	given map[string][]string // Each of the kit's servers has these concealed values.
	warn  func(problem string)
	asks  bool // Policy judges their calls.

	redactor *redact.Redactor
}

// servers gives the tools of a session's MCP servers, or nil if it has none. It starts nothing.
//
// A kit's commands run in a twin of the session's sandbox. They are confined as its commands
// are, but those cannot read their environment, and a checkpoint does not take them for jobs.
func (b build) servers(watch sandbox.Watcher) (tool.Source, error) {
	b.cfg.Secrets = append(b.cfg.Secrets, b.home.logins().Secrets()...) // A command outside the sandbox can read the sign-ins.
	all := slices.Concat(b.cfg.Servers, b.o.servers)
	if !slices.ContainsFunc(all, func(server config.Server) bool { return server.Off == "" }) {
		return nil, nil
	}
	lists := b.home.serverLists()
	if len(b.o.servers) == 0 {
		return b.home.newServers(b.cfg, all, b.s.Dir, lists, nil, watch), nil
	}
	if b.s.Served == store.ServedOnce {
		lists = os.DevNull // No later process will want the lists, and nothing would delete them.
	}
	twin, rules, err := b.guard("", watch)
	if err != nil {
		return nil, err
	}
	wary := *b.cfg // The servers' lists are saved, and their complaints are logged.
	wary.Secrets = slices.Concat(b.cfg.Secrets, slices.Concat(slices.Collect(maps.Values(b.o.given))...))
	var warned sync.Map
	return kitServers{b.home.newServers(&wary, all, b.s.Dir, lists, bare{twin, rules.Env}, watch), b.o.given, func(problem string) {
		if _, again := warned.LoadOrStore(problem, true); !again {
			b.home.Warn(b.home.Redactor.With(wary.Secrets...).Text(problem))
		}
	}, b.o.personal, b.home.Redactor}, nil
}

// Tools implements [tool.Source]. The kit's need no approval, as its other tools do not.
func (k kitServers) Tools(ctx context.Context) ([]tool.Tool, []string) {
	tools, problems := k.mcpServers.Tools(ctx)
	for _, problem := range problems {
		k.warn(problem)
	}
	for i, t := range tools {
		for server, given := range k.given {
			if strings.HasPrefix(t.Name, "mcp__"+server+"__") {
				tools[i].Prepare = func(input json.RawMessage) (tool.Action, error) {
					action, err := t.Prepare(input)
					if !k.asks {
						action.Need = tool.Never
					}
					return custom.Masking(action, given, k.redactor), err
				}
			}
		}
	}
	return tools, problems
}

// bare is a sandbox whose commands get only what every MCP server does of its environment.
// The sandbox itself needs all of it, to know where the credentials are that it must hide.
type bare struct {
	sandbox.Sandbox
	env config.Env
}

func (b bare) Start(ctx context.Context, cmd sandbox.Command) (sandbox.Process, error) {
	kept, unset := slices.Concat(b.env.ServerEnv(), cmd.Env), "unset -v"
	for _, entry := range b.env {
		name, _, _ := strings.Cut(entry, "=")
		if !slices.ContainsFunc(kept, func(e string) bool { return strings.HasPrefix(e, name+"=") }) {
			// A name that the shell cannot unset is at least left empty.
			cmd.Env, unset = append(slices.Clip(cmd.Env), name+"="), unset+" '"+strings.ReplaceAll(name, "'", `'\''`)+"'"
		}
	}
	cmd.Script = "command " + unset + " 2>/dev/null; " + cmd.Script
	return b.Sandbox.Start(ctx, cmd)
}

// These are the states of an MCP server that is not off.
const (
	ServerConnected  = "connected"
	ServerFailed     = "failed"
	ServerNeedsLogin = "needs_login"
)

// Server is how an MCP server stands.
type Server struct {
	Name      string       `json:"name"`
	Origin    string       `json:"origin"`
	State     string       `json:"state"` // State may also be invalid, disabled or untrusted.
	Revision  string       `json:"revision,omitempty"`
	SignedIn  bool         `json:"signed_in,omitempty"`
	Scopes    []string     `json:"scopes,omitempty"`
	Problems  []string     `json:"problems,omitempty"`
	Tools     []ServerTool `json:"tools"`
	NeedTasks []string     `json:"need_tasks,omitempty"` // These tools are left out because they run only as tasks.
}

// IsFaulty reports a server that is meant to work, and does not.
func (s Server) IsFaulty() bool {
	return s.State == ServerFailed || s.State == ServerNeedsLogin || s.State == config.Invalid
}

// ServerTool is a tool as the model is offered it.
type ServerTool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	ReadOnly    bool   `json:"read_only"`
}

// MCP tries a workspace's MCP servers, and signs in to them, outside any session.
type MCP struct{ Home *Home }

// Servers starts a workspace's MCP servers, sees how they stand, and ends them. It also gives the config's warnings.
func (m MCP) Servers(ctx context.Context, dir string) (servers []Server, warnings []string, _ error) {
	cfg, dir, err := m.Home.Config(dir)
	if err != nil {
		return nil, nil, err
	}
	source := m.Home.newServers(cfg, cfg.Servers, dir, m.Home.serverLists(), nil, nil)
	statuses := source.Check(ctx)
	for _, def := range cfg.Servers {
		servers = append(servers, describeServer(def, statuses))
	}
	return servers, cfg.Warnings, errors.Join(context.Cause(ctx), source.Close())
}

func describeServer(def config.Server, statuses []mcp.Status) Server {
	s := Server{Name: def.Name, Origin: def.Origin, State: cmp.Or(def.Off, ServerFailed), Tools: []ServerTool{}}
	if def.Problem != "" {
		s.Problems = []string{def.Problem}
	}
	i := slices.IndexFunc(statuses, func(status mcp.Status) bool { return status.Name == def.Name })
	if i < 0 {
		return s
	}
	status := statuses[i]
	s.Revision, s.Problems = status.Revision, status.Problems
	if status.NeedsLogin {
		s.State = ServerNeedsLogin
	} else if status.SignedIn {
		s.SignedIn, s.Scopes = true, status.Scopes
	}
	if s.Revision == "" {
		return s
	}
	s.State, s.NeedTasks = ServerConnected, status.NeedTasks
	for _, t := range status.Tools {
		s.Tools = append(s.Tools, ServerTool{t.Name, t.Description, t.ReadOnly})
	}
	slices.SortFunc(s.Tools, func(a, b ServerTool) int { return strings.Compare(a.Name, b.Name) })
	return s
}

// logins are in belay's home, which sandboxes hide and policy keeps from the file tools.
func (h *Home) logins() mcpauth.Store {
	return mcpauth.Store(filepath.Join(h.Paths.Home, "mcp-logins"))
}

// LoginServer signs in to one of a workspace's MCP servers, and sees how it then stands.
// A server that has credentials of its own needs no person, and is only tried.
func (m MCP) LoginServer(ctx context.Context, dir, name string, person mcpauth.Person) (Server, error) {
	cfg, dir, err := m.Home.Config(dir)
	if err != nil {
		return Server{}, err
	}
	def, err := findServer(cfg, name)
	if err != nil {
		return Server{}, err
	}
	source := m.Home.newServers(cfg, []config.Server{def}, dir, m.Home.serverLists(), nil, nil)
	defer source.Close()
	if !def.OAuth.Unattended() {
		if err := mcp.Login(ctx, def, source.options, person); err != nil {
			return Server{}, errors.New(source.mask(fmt.Sprintf("could not sign in to the MCP server %q: %.2000s", name, err)))
		}
	}
	return describeServer(def, source.Check(ctx)), context.Cause(ctx)
}

func findServer(cfg *config.Config, name string) (config.Server, error) {
	var names []string
	for _, def := range cfg.Servers {
		switch {
		case def.Name != name:
			names = append(names, def.Name)
		case def.Off == config.Untrusted:
			return def, fmt.Errorf("%w request: the MCP server %q is in %s, which you must first read and pass with 'belay trust'", session.ErrInvalid, name, def.Origin)
		case def.Off != "":
			return def, fmt.Errorf("%w request: the MCP server %q in %s is %s", session.ErrInvalid, name, def.Origin, strings.TrimSuffix(def.Off+": "+def.Problem, ": "))
		default:
			return def, nil
		}
	}
	return config.Server{}, fmt.Errorf("%w request: there is no MCP server %.80q here; there are %q", session.ErrInvalid, name, names)
}

// LogoutServer forgets the sign-in to one of a workspace's MCP servers. If the workspace's server of that
// name has none, as when its entry has been changed or removed, it forgets every sign-in under the name.
func (m MCP) LogoutServer(ctx context.Context, dir, name string) (found bool, warnings []string, _ error) {
	cfg, _, err := m.Home.Config(dir)
	if err != nil {
		return false, nil, err
	}
	if i := slices.IndexFunc(cfg.Servers, func(def config.Server) bool { return def.Name == name && def.URL != "" }); i >= 0 {
		if found, warnings, err = m.Home.logins().Logout(ctx, name, cfg.Servers[i].URL); found || err != nil {
			return found, warnings, err
		}
	}
	return m.Home.logins().Logout(ctx, name, "")
}
