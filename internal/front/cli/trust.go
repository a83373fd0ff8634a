package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service/local"
)

func (a *app) trustCommand() *cobra.Command {
	var dir string
	var revoke bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Let this project choose endpoints and start MCP servers, until its files change",
		Long: `Let this project choose endpoints and start MCP servers, until its files change.
Read .belay/config.toml and .mcp.json first: an endpoint gets your code and your key, and a server runs with your rights.
Trust never lets a project loosen your policy.`,
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.localAction(func(_ *cobra.Command, c *local.Service, _ []string) error {
			projects, err := c.Machine.Setup.Projects(dir)
			if err == nil && len(projects) == 0 {
				fmt.Fprintln(&stdout, "There is no .belay/config.toml here, and no .mcp.json with servers.")
			}
			for _, p := range projects {
				change, said := p.Trust, "Trusted, until it changes:"
				if revoke {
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
		}),
	}
	cmd.Flags().StringVar(&dir, "dir", ".", "the workspace `PATH`")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "take the trust back")
	return cmd
}
