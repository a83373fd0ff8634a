package client

import (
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

// logins are in belay's home, which sandboxes hide and policy keeps from the file tools.
func (c *Client) logins() mcpauth.Store {
	return mcpauth.Store(filepath.Join(c.paths.Home, "mcp-logins"))
}

// LoginServer signs in to one of a workspace's MCP servers, and sees how it then stands.
// A server that has credentials of its own needs no person, and is only tried.
func (c *Client) LoginServer(ctx context.Context, dir, name string, person mcpauth.Person) (Server, error) {
	cfg, dir, err := c.config(dir)
	if err != nil {
		return Server{}, err
	}
	def, err := findServer(cfg, name)
	if err != nil {
		return Server{}, err
	}
	source := c.newServers(cfg, []config.Server{def}, dir, c.serverLists(), nil, nil)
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
func (c *Client) LogoutServer(ctx context.Context, dir, name string) (found bool, warnings []string, _ error) {
	cfg, _, err := c.config(dir)
	if err != nil {
		return false, nil, err
	}
	if i := slices.IndexFunc(cfg.Servers, func(def config.Server) bool { return def.Name == name && def.URL != "" }); i >= 0 {
		if found, warnings, err = c.logins().Logout(ctx, name, cfg.Servers[i].URL); found || err != nil {
			return found, warnings, err
		}
	}
	return c.logins().Logout(ctx, name, "")
}
