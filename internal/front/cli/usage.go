package cli

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/model"
)

func (a *app) usageCommand(cmd *cobra.Command) {
	a.jsonFlag(cmd)
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		usage, err := c.Usage(ctx, args[0])
		if err != nil {
			return err
		}
		if a.json {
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
	})
}
