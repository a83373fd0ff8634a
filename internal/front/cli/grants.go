package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/front/display"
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
		RunE: a.action(func(cmd *cobra.Command, c backend, args []string) (err error) {
			var grants []client.ProjectGrant
			none := "This project has no grants."
			local, isLocal := c.(*client.Client)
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
				grants, err = local.AllProjectGrants()
			default:
				grants, err = local.ProjectGrants(dir)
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
func sessionGrants(ctx context.Context, c backend, id string) (grants []client.ProjectGrant, _ error) {
	own, err := c.Grants(ctx, id)
	for _, g := range own {
		grants = append(grants, client.ProjectGrant{Grant: g})
	}
	local, isLocal := c.(*client.Client)
	if err != nil || !isLocal {
		return grants, err
	}
	inherited, err := local.InheritedGrants(ctx, id)
	return append(grants, inherited...), err
}

func (a *app) printGrants(grants []client.ProjectGrant) error {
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
		RunE: a.action(func(cmd *cobra.Command, c backend, args []string) error {
			if err := c.Revoke(cmd.Context(), args[0], whoami()); err != nil {
				return err
			}
			fmt.Fprintln(&stdout, "Revoked.")
			return nil
		}),
	}
}
