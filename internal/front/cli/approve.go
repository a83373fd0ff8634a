package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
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
