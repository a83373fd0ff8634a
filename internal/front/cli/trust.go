package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service/local"
)

func (a *app) trustCommand(cmd *cobra.Command) {
	cmd.Long = `Let this project choose endpoints and start MCP servers, until its files change.
Read .belay/config.toml and .mcp.json first: an endpoint gets your code and your key, and a server runs with your rights.
Trust never lets a project loosen your policy.`
	dir := cmd.Flags().String("dir", ".", "the workspace `PATH`")
	revoke := cmd.Flags().Bool("revoke", false, "take the trust back")
	cmd.RunE = a.localAction(func(_ context.Context, c *local.Service, _ []string) error {
		projects, err := c.Machine.Setup.Projects(*dir)
		if err == nil && len(projects) == 0 {
			fmt.Fprintln(&stdout, "There is no .belay/config.toml here, and no .mcp.json with servers.")
		}
		for _, p := range projects {
			change, said := p.Trust, "Trusted, until it changes:"
			if *revoke {
				change, said = p.Distrust, "Not trusted:"
			}
			if err := change(); err != nil {
				return err
			}
			fmt.Fprintln(&stdout, said, display.Safe(p.Path))
			for _, setting := range p.Gated {
				fmt.Fprintln(&stdout, " ", display.Safe(setting))
			}
		}
		return err
	})
}
