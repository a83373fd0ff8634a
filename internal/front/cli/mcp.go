package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/service/machine"
)

func (a *app) mcpCommand(cmd *cobra.Command) {
	dir := cmd.PersistentFlags().String("dir", ".", "the workspace `PATH`")
	cmd.AddCommand(
		command("login NAME", "Sign in to an MCP server that needs OAuth", a.mcpLoginCommand),
		command("logout NAME", "Forget the sign-in to an MCP server, and have its token revoked", a.mcpLogoutCommand),
	)
	a.jsonFlag(cmd)
	cmd.RunE = a.localAction(func(ctx context.Context, c *local.Service, _ []string) error {
		servers, warnings, err := c.Machine.MCP.Servers(ctx, *dir)
		if err != nil {
			return err
		}
		for _, warning := range warnings {
			fmt.Fprintln(os.Stderr, "warning:", display.Safe(warning))
		}
		if slices.ContainsFunc(servers, machine.Server.IsFaulty) {
			err = exit(exitFailed)
		}
		if a.json {
			return cmp.Or(listed(a, servers, "", nil), err)
		}
		if len(servers) == 0 {
			fmt.Fprintln(&stdout, "There are no MCP servers. Add them to mcp.json beside your config.toml, or to a project's .mcp.json.")
		}
		for _, s := range servers {
			printServer(s)
		}
		return err
	})
}

func printState(s machine.Server) {
	state := strings.ReplaceAll(s.State, "_", " ")
	if s.Revision != "" {
		state += ", revision " + s.Revision
	}
	if s.SignedIn {
		state += ", signed in"
	}
	if len(s.Scopes) > 0 {
		state += " for " + strings.Join(s.Scopes, " ")
	}
	fmt.Fprintln(&stdout, display.Safe(fmt.Sprintf("%s: %s (%s)", s.Name, state, s.Origin)))
	for _, problem := range s.Problems {
		fmt.Fprintln(&stdout, "  !", display.Safe(problem))
	}
}

func printServer(s machine.Server) {
	printState(s)
	for _, t := range s.Tools {
		about, _, _ := strings.Cut(strings.TrimSpace(t.Description), "\n")
		if t.ReadOnly {
			about = "(read-only) " + about
		}
		fmt.Fprintf(&stdout, "  %s  %s\n", t.Name, display.Safe(fmt.Sprintf("%.80s", about)))
	}
	for _, name := range s.NeedTasks {
		fmt.Fprintf(&stdout, "  (%.100q is left out: it runs only as a task)\n", name)
	}
}
