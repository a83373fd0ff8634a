package client

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/custom"
	"github.com/belay/belay/session"
)

// kitServers is the source of a session whose kit brings MCP servers.
type kitServers struct {
	*mcpServers
	given map[string][]string // the concealed values of each of the kit's
	warn  func(problem string)
	asks  bool // policy judges their calls

	redactor *redact.Redactor
}

// servers gives the tools of a session's MCP servers, or nil if it has none. It starts nothing.
//
// A kit's commands run in a twin of the session's sandbox. They are confined as its commands
// are, but those cannot read their environment, and a checkpoint does not take them for jobs.
func (c *Client) servers(cfg *config.Config, s session.Settings, o outfit, watch sandbox.Watcher) (tool.Source, error) {
	cfg.Secrets = append(cfg.Secrets, c.logins().Secrets()...) // a command outside the sandbox can read them
	all := slices.Concat(cfg.Servers, o.servers)
	if !slices.ContainsFunc(all, func(s config.Server) bool { return s.Off == "" }) {
		return nil, nil
	}
	lists := c.serverLists()
	if len(o.servers) == 0 {
		return c.newServers(cfg, all, s.Dir, lists, nil, watch), nil
	}
	if s.Served == ServedOnce {
		lists = os.DevNull // no later process will want them, and nothing would delete them
	}
	twin, rules, err := c.guard("", cfg, s, watch)
	if err != nil {
		return nil, err
	}
	wary := *cfg // their lists are saved, and their complaints logged
	wary.Secrets = slices.Concat(cfg.Secrets, slices.Concat(slices.Collect(maps.Values(o.given))...))
	var warned sync.Map
	return kitServers{c.newServers(&wary, all, s.Dir, lists, bare{twin, rules.Env}, watch), o.given, func(problem string) {
		if _, again := warned.LoadOrStore(problem, true); !again {
			c.opts.Warn(c.redactor.With(wary.Secrets...).Text(problem))
		}
	}, o.personal, c.redactor}, nil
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
