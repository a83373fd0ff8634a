package cli

import (
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/session"
)

func completeSessions(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return complete(cmd, func(c service.Service) (found []cobra.Completion, err error) {
		sessions, err := c.Sessions(cmd.Context(), 200)
		for _, s := range sessions {
			found = append(found, cobra.CompletionWithDesc(s.ID, s.Status+": "+display.Line(s.Title, 60)))
		}
		return found, err
	})
}

func completeApprovals(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return complete(cmd, func(c service.Service) (found []cobra.Completion, err error) {
		events, err := c.Approvals(cmd.Context())
		for _, e := range events {
			request, _ := e.Body.(session.ApprovalRequested)
			found = append(found, cobra.CompletionWithDesc(request.Approval, request.Tool+" "+display.RequestSubject(request)))
		}
		return found, err
	})
}

func complete(cmd *cobra.Command, list func(service.Service) ([]cobra.Completion, error)) ([]cobra.Completion, cobra.ShellCompDirective) {
	c, err := open(serverOf(cmd), local.Options{})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	defer c.Close()
	found, err := list(c)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	for i := range found {
		found[i] = display.Safe(found[i])
	}
	return found, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

// first completes only a command's first argument.
func first(f cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return f(cmd, args, prefix)
	}
}

// refuseUnknownShells makes cobra's completion command check its argument. It
// would print its help with exit code 0, for a shell to run as a script.
func refuseUnknownShells(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	if cmd, _, err := root.Find([]string{"completion"}); err == nil {
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
}
