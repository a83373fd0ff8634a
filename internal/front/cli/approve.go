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

func (a *app) approveCommand() *cobra.Command {
	var wide, project bool
	cmd := &cobra.Command{
		Use:               "approve ID",
		Short:             "Allow a call that waits for approval",
		Args:              needs("ID"),
		ValidArgsFunction: first(completeApprovals),
		RunE: a.action(func(cmd *cobra.Command, c service.Service, args []string) error {
			answer, done := session.Answer{Approval: args[0], Decision: session.Allow, By: whoami()}, "Approved"
			if project {
				return a.approveForProject(cmd.Context(), c, args[0])
			}
			if wide {
				answer.Decision, done = session.AllowSession, approvedOnce
			}
			receipt, err := c.Answer(cmd.Context(), answer)
			if i := slices.IndexFunc(receipt.Grants, func(g session.Grant) bool { return g.Approval == args[0] }); i >= 0 {
				grant := "[" + covers(receipt.Grants[i]) + "]" // or a grant that ends "in ." would read as "in .."
				done = "Approved, and granted for the session: " + grant
				if receipt.Subagent {
					done = "Approved, and granted for that subagent: " + grant
				}
			}
			return a.acknowledge(done, receipt, err)
		}),
	}
	cmd.Flags().BoolVar(&wide, "session-wide", false, "also give the grant that 'belay approvals' shows, for the rest of the session")
	cmd.Flags().BoolVar(&project, "project", false, "also keep that grant for every session in the workspace, until you revoke it")
	cmd.MarkFlagsMutuallyExclusive("session-wide", "project")
	return cmd
}

const approvedOnce = "Approved this once, since the call has no grant narrow enough"

var errNoProjects = fmt.Errorf("%w flags: a server keeps no grants for a project", session.ErrInvalid)

func (a *app) approveForProject(ctx context.Context, c service.Service, id string) error {
	here, ok := c.(*local.Service)
	if !ok {
		return errNoProjects
	}
	receipt, err := c.Answer(ctx, session.Answer{Approval: id, Decision: session.AllowProject, By: whoami()})
	if err != nil {
		return err
	}
	done := approvedOnce
	kept, _ := here.Machine.Grants.Inherited(ctx, receipt.Session) // The answer stands, even if another grant is damaged.
	for _, g := range kept {
		if g.Approval == id {
			done = "Approved, and granted for the project: [" + covers(g.Grant) + "]"
		}
	}
	return a.acknowledge(done, receipt, nil)
}

func (a *app) answerCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "answer ID [TEXT]",
		Short:             "Answer a question that the agent has asked",
		Args:              needs("ID..."),
		ValidArgsFunction: first(completeApprovals),
		RunE: a.action(func(cmd *cobra.Command, c service.Service, args []string) error {
			text, err := a.promptText(args[1:])
			if err != nil {
				return err
			}
			receipt, err := c.Reply(cmd.Context(), args[0], text, whoami())
			return a.acknowledge("Answered", receipt, err)
		}),
	}
}

func (a *app) denyCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:               "deny ID",
		Short:             "Refuse a call that waits for approval; the turn goes on without it",
		Args:              needs("ID"),
		ValidArgsFunction: first(completeApprovals),
		RunE: a.action(func(cmd *cobra.Command, c service.Service, args []string) error {
			receipt, err := c.Answer(cmd.Context(), session.Answer{Approval: args[0], Decision: session.Deny, Reason: reason, By: whoami()})
			return a.acknowledge("Denied", receipt, err)
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "`TEXT` that tells the model why")
	return cmd
}
