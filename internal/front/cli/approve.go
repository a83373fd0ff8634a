package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/service/machine"
	"github.com/belay/belay/session"
)

func (a *app) approveCommand(cmd *cobra.Command) {
	cmd.ValidArgsFunction = first(completeApprovals)
	wide := cmd.Flags().Bool("session-wide", false, "also give the grant that 'belay approvals' shows, for the rest of the session")
	project := cmd.Flags().Bool("project", false, "also keep that grant for every session in the workspace, until you revoke it")
	cmd.MarkFlagsMutuallyExclusive("session-wide", "project")
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		answer, done := session.Answer{Approval: args[0], Decision: session.Allow, By: whoami()}, "Approved"
		here, isLocal := c.(*local.Service)
		switch {
		case *project && !isLocal:
			return errNoProjects
		case *project:
			answer.Decision, done = session.AllowProject, approvedOnce
		case *wide:
			answer.Decision, done = session.AllowSession, approvedOnce
		}
		receipt, err := c.Answer(ctx, answer)
		grants, scope := receipt.Grants, "the session"
		if receipt.Subagent {
			scope = "that subagent"
		}
		if *project && err == nil {
			kept, _ := here.Machine.Grants.Inherited(ctx, receipt.Session) // The answer stands, even if another grant is damaged.
			grants, scope = nil, "the project"
			for _, g := range kept {
				grants = append(grants, g.Grant)
			}
		}
		if i := slices.IndexFunc(grants, func(g session.Grant) bool { return g.Approval == args[0] }); i >= 0 {
			// Without the brackets, a grant that ends "in ." would read as "in ..".
			done = "Approved, and granted for " + scope + ": [" + covers(grants[i]) + "]"
		}
		return a.acknowledge(done, receipt, err)
	})
}

const approvedOnce = "Approved this once, since the call has no grant narrow enough"

var errNoProjects = fmt.Errorf("%w flags: a server keeps no grants for a project", session.ErrInvalid)

func (a *app) answerCommand(cmd *cobra.Command) {
	cmd.ValidArgsFunction = first(completeApprovals)
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		text, err := a.promptText(args[1:])
		if err != nil {
			return err
		}
		receipt, err := c.Reply(ctx, args[0], text, whoami())
		return a.acknowledge("Answered", receipt, err)
	})
}

func (a *app) denyCommand(cmd *cobra.Command) {
	cmd.ValidArgsFunction = first(completeApprovals)
	reason := cmd.Flags().String("reason", "", "`TEXT` that tells the model why")
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		receipt, err := c.Answer(ctx, session.Answer{Approval: args[0], Decision: session.Deny, Reason: *reason, By: whoami()})
		return a.acknowledge("Denied", receipt, err)
	})
}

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
