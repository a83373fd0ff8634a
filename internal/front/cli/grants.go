package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/service/machine"
	"github.com/belay/belay/session"
)

func (a *app) grantsCommand(cmd *cobra.Command) {
	cmd.Args = cobra.MaximumNArgs(1)
	dir := cmd.Flags().String("dir", ".", "the project's workspace `PATH`")
	all := cmd.Flags().Bool("all", false, "list the grants of every project")
	cmd.MarkFlagsMutuallyExclusive("dir", "all")
	a.jsonFlag(cmd)
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) (err error) {
		var grants []machine.ProjectGrant
		none := "This project has no grants."
		here, isLocal := c.(*local.Service)
		switch {
		case len(args) > 0 && (*all || cmd.Flags().Changed("dir")):
			return fmt.Errorf("%w flags: --all and --dir do not go with a SESSION", session.ErrInvalid)
		case len(args) > 0:
			none = "The session has no grants."
			grants, err = sessionGrants(ctx, c, args[0])
		case !isLocal:
			return fmt.Errorf("%w; name a SESSION", errNoProjects)
		case *all:
			none = "No project has grants."
			grants, err = here.Machine.Grants.All()
		default:
			grants, err = here.Machine.Grants.In(*dir)
		}
		if len(grants) == 0 {
			return listed(a, grants, none, err)
		}
		return cmp.Or(a.printGrants(grants), err) // A damaged grant does not hide the others.
	})
}

// sessionGrants gives a session's own grants, which name no project, and then its project's.
func sessionGrants(ctx context.Context, c service.Service, id string) (grants []machine.ProjectGrant, _ error) {
	own, err := c.Grants(ctx, id)
	for _, g := range own {
		grants = append(grants, machine.ProjectGrant{Grant: g})
	}
	here, isLocal := c.(*local.Service)
	if err != nil || !isLocal {
		return grants, err
	}
	inherited, err := here.Machine.Grants.Inherited(ctx, id)
	return append(grants, inherited...), err
}

func (a *app) printGrants(grants []machine.ProjectGrant) error {
	if a.json {
		return listed(a, grants, "", nil)
	}
	for _, g := range grants {
		origin := "by " + display.Line(g.By, 60)
		if g.Project != "" {
			origin += ", for " + display.Safe(g.Project)
		}
		printf("%s  %s  (%s)\n", g.Approval, covers(g.Grant), origin)
	}
	return nil
}

func covers(g session.Grant) string { return display.Safe(strings.Join(g.Covers, ", ")) }

func (a *app) revokeCommand(cmd *cobra.Command) {
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		if err := c.Revoke(ctx, args[0], whoami()); err != nil {
			return err
		}
		printf("Revoked.\n")
		return nil
	})
}
