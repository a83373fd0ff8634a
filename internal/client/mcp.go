package client

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/tool/mcp"
)

// mcpServers is a source with the sandboxes that keep its commands from outliving belay.
type mcpServers struct {
	*mcp.Source
	boxes []sandbox.Sandbox
}

// newServers takes over confined, which may be nil if no server needs it.
func (c *Client) newServers(cfg *config.Config, servers []config.Server, dir, lists string, confined sandbox.Sandbox, watch sandbox.Watcher) *mcpServers {
	s := &mcpServers{}
	host, err := local.New(local.Options{Dir: dir, Env: c.personalEnv.Without(cfg.Secrets).ServerEnv(), Watcher: watch})
	if err == nil {
		s.boxes = append(s.boxes, host)
	}
	if confined != nil {
		s.boxes = append(s.boxes, confined)
	}
	s.Source = mcp.New(mcp.Options{
		Servers: servers, Lists: lists, Mask: c.redactor.With(cfg.Secrets...).Text,
		Sandbox: func(def config.Server) (sandbox.Sandbox, error) {
			if def.Confined {
				return confined, nil
			}
			return host, err
		},
	})
	return s
}

func (s *mcpServers) Close() error {
	err := s.Source.Close()
	for _, box := range s.boxes {
		err = errors.Join(err, box.Close())
	}
	return err
}

// Server is how an MCP server stands.
type Server struct {
	Name     string       `json:"name"`
	Origin   string       `json:"origin"`
	State    string       `json:"state"` // connected, failed, invalid, disabled or untrusted
	Revision string       `json:"revision,omitempty"`
	Problems []string     `json:"problems,omitempty"`
	Tools    []ServerTool `json:"tools"`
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
	source := c.newServers(cfg, cfg.Servers, dir, filepath.Join(c.paths.Home, "mcp"), nil, nil)
	statuses := source.Check(ctx)
	for _, def := range cfg.Servers {
		s := Server{Name: def.Name, Origin: def.Origin, State: cmp.Or(def.Off, "failed"), Tools: []ServerTool{}}
		if def.Problem != "" {
			s.Problems = []string{def.Problem}
		}
		if i := slices.IndexFunc(statuses, func(status mcp.Status) bool { return status.Name == def.Name }); i >= 0 {
			s.take(statuses[i])
		}
		servers = append(servers, s)
	}
	return servers, cfg.Warnings, errors.Join(context.Cause(ctx), source.Close())
}

func (s *Server) take(status mcp.Status) {
	if s.Revision, s.Problems = status.Revision, status.Problems; s.Revision == "" {
		return
	}
	s.State = "connected"
	for _, t := range status.Tools {
		s.Tools = append(s.Tools, ServerTool{t.Name, t.Description, t.ReadOnly})
	}
	slices.SortFunc(s.Tools, func(a, b ServerTool) int { return strings.Compare(a.Name, b.Name) })
}
