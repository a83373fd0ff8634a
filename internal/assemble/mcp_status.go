package assemble

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool/mcp"
	"github.com/belay/belay/internal/tool/mcpauth"
	"github.com/belay/belay/session"
)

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
	State     string       `json:"state"` // It may also be invalid, disabled or untrusted.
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
