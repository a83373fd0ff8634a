package cli

import (
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/model"
)

func (a *app) usageCommand() *cobra.Command {
	return a.jsonFlag(&cobra.Command{
		Use:               "usage SESSION",
		Short:             "Show the tokens and cost of each turn, and of the session",
		Args:              needs("SESSION"),
		ValidArgsFunction: first(completeSessions),
		RunE: a.action(func(cmd *cobra.Command, c service.Service, args []string) error {
			usage, err := c.Usage(cmd.Context(), args[0])
			if err != nil {
				return err
			} else if a.json {
				return writeJSON(os.Stdout, usage)
			}
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
			row := func(name any, u model.Usage) {
				fmt.Fprintf(table, "%v\t%d\t%d\t%d\t%d\t%s\t\n", name, u.Input, u.CacheRead, u.CacheWrite, u.Output, display.Cost(u))
			}
			fmt.Fprintln(table, "TURN\tINPUT\tCACHE READ\tCACHE WRITE\tOUTPUT\tCOST\t")
			for i, u := range usage.Turns {
				row(i+1, u)
			}
			row("all", usage.Total)
			return table.Flush()
		}),
	})
}
