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
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/session"
)

func (a *app) modelsCommand(cmd *cobra.Command) {
	cmd.Args = cobra.MaximumNArgs(1)
	refresh := cmd.Flags().Bool("refresh", false, "first download LiteLLM's current table, from GitHub or from BELAY_MODELS_URL")
	a.jsonFlag(cmd)
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		if *refresh {
			if err := refreshModels(ctx, c); err != nil || len(args) == 0 && !a.json {
				return err
			}
		}
		return a.listModels(c, strings.Join(args, ""))
	})
}

func refreshModels(ctx context.Context, c service.Service) error {
	here, ok := c.(*local.Service)
	if !ok {
		return fmt.Errorf("%w flags: --refresh is for this machine; run it on the server's, without --server", session.ErrInvalid)
	}
	n, err := here.Machine.Setup.RefreshModels(ctx)
	if err == nil {
		fmt.Fprintf(os.Stderr, "Refreshed the windows and prices of %d models.\n", n)
	}
	return err
}

func (a *app) listModels(c service.Service, text string) error {
	models, err := c.Models()
	models = slices.DeleteFunc(models, func(e catalog.Entry) bool { return !strings.Contains(e.Model, text) })
	if err != nil || a.json || len(models) == 0 {
		return listed(a, models, "No such model is listed. Any other ID is passed on to its provider.", err)
	}
	table := newTable()
	fmt.Fprintln(table, "MODEL\tCONTEXT\t$/M INPUT\tOUTPUT\tCACHE READ\tCACHE WRITE\tLONG PROMPTS")
	for _, e := range models {
		var tiers []string
		for _, t := range e.Tiers {
			tiers = append(tiers, fmt.Sprintf("%v in, %v out above %d", t.Input, t.Output, t.Above))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", display.Line(e.Model, 80), known(e.ContextWindow),
			known(e.Input), known(e.Output), known(e.CacheRead), known(e.CacheWrite), cmp.Or(strings.Join(tiers, "; "), "-"))
	}
	return table.Flush()
}

func known[N int | float64](n N) string {
	if n == 0 {
		return "-"
	}
	return fmt.Sprint(n)
}
