package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool/mcp"
)

// The states of an MCP server that is not off.
const (
	ServerConnected  = "connected"
	ServerFailed     = "failed"
	ServerNeedsLogin = "needs_login"
)

// Server is how an MCP server stands.
type Server struct {
	Name      string       `json:"name"`
	Origin    string       `json:"origin"`
	State     string       `json:"state"` // one of those above, or invalid, disabled or untrusted
	Revision  string       `json:"revision,omitempty"`
	SignedIn  bool         `json:"signed_in,omitempty"`
	Scopes    []string     `json:"scopes,omitempty"`
	Problems  []string     `json:"problems,omitempty"`
	Tools     []ServerTool `json:"tools"`
	NeedTasks []string     `json:"need_tasks,omitempty"` // the tools that are left out because they run only as tasks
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

// Servers starts a workspace's MCP servers, sees how they stand, and ends them. It also gives the config's warnings.
func (c *Client) Servers(ctx context.Context, dir string) (servers []Server, warnings []string, _ error) {
	cfg, dir, err := c.config(dir)
	if err != nil {
		return nil, nil, err
	}
	source := c.newServers(cfg, cfg.Servers, dir, c.serverLists(), nil, nil)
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
	if i := slices.IndexFunc(statuses, func(status mcp.Status) bool { return status.Name == def.Name }); i >= 0 {
		s.take(statuses[i])
	}
	return s
}

func (s *Server) take(status mcp.Status) {
	s.Revision, s.Problems = status.Revision, status.Problems
	if status.NeedsLogin {
		s.State = ServerNeedsLogin
	} else if status.SignedIn {
		s.SignedIn, s.Scopes = true, status.Scopes
	}
	if s.Revision == "" {
		return
	}
	s.State, s.NeedTasks = ServerConnected, status.NeedTasks
	for _, t := range status.Tools {
		s.Tools = append(s.Tools, ServerTool{t.Name, t.Description, t.ReadOnly})
	}
	slices.SortFunc(s.Tools, func(a, b ServerTool) int { return strings.Compare(a.Name, b.Name) })
}
