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

func (a *app) grantsCommand() *cobra.Command {
	var dir string
	var all bool
	cmd := &cobra.Command{
		Use:               "grants [SESSION]",
		Short:             "List what this project, or a session, may do without asking again",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: first(completeSessions),
		RunE: a.action(func(cmd *cobra.Command, c service.Service, args []string) (err error) {
			var grants []machine.ProjectGrant
			none := "This project has no grants."
			here, isLocal := c.(*local.Service)
			switch {
			case len(args) > 0 && (all || cmd.Flags().Changed("dir")):
				return fmt.Errorf("%w flags: --all and --dir do not go with a SESSION", session.ErrInvalid)
			case len(args) > 0:
				none = "The session has no grants."
				grants, err = sessionGrants(cmd.Context(), c, args[0])
			case !isLocal:
				return fmt.Errorf("%w; name a SESSION", errNoProjects)
			case all:
				none = "No project has grants."
				grants, err = here.Machine.Grants.All()
			default:
				grants, err = here.Machine.Grants.In(dir)
			}
			if len(grants) == 0 {
				return listed(a, grants, none, err)
			}
			return cmp.Or(a.printGrants(grants), err) // A damaged grant does not hide the others.
		}),
	}
	cmd.Flags().StringVar(&dir, "dir", ".", "the project's workspace `PATH`")
	cmd.Flags().BoolVar(&all, "all", false, "list the grants of every project")
	cmd.MarkFlagsMutuallyExclusive("dir", "all")
	return a.jsonFlag(cmd)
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

func (a *app) revokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "revoke ID",
		Short:             "Take back a grant, by the ID that 'belay grants' shows",
		Args:              needs("ID"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.action(func(cmd *cobra.Command, c service.Service, args []string) error {
			if err := c.Revoke(cmd.Context(), args[0], whoami()); err != nil {
				return err
			}
			fmt.Fprintln(&stdout, "Revoked.")
			return nil
		}),
	}
}
