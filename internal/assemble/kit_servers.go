package assemble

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
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/custom"
)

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
