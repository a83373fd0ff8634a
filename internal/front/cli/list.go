package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/session"
)

func (a *app) sessionsCommand(cmd *cobra.Command) {
	limit := cmd.Flags().Uint16("limit", 0, "list at most `N`")
	a.jsonFlag(cmd)
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, _ []string) error {
		sessions, err := c.Sessions(ctx, int(*limit))
		if err != nil || a.json || len(sessions) == 0 {
			return listed(a, sessions, "No sessions yet. Start one with '"+a.belay+" run'.", err)
		}
		table := newTable()
		fmt.Fprintln(table, "SESSION\tSTATUS\tACTIVE\tWORKSPACE\tPROMPT")
		printBranches(table, byParent(sessions), "", "")
		return table.Flush()
	})
}

// byParent groups sessions by the listed session that each came from. The others are under "".
func byParent(sessions []service.Summary) map[string][]service.Summary {
	listed, children := map[string]bool{}, map[string][]service.Summary{}
	for _, s := range sessions {
		listed[s.ID] = true
	}
	for _, s := range sessions {
		if !listed[s.Parent] {
			s.Parent = ""
		}
		children[s.Parent] = append(children[s.Parent], s)
	}
	return children
}

// printBranches prints the sessions that came from a parent, each followed by those that came from it.
func printBranches(table io.Writer, children map[string][]service.Summary, parent, indent string) {
	for i, s := range children[parent] {
		branch, below := "├─ ", "│  "
		if parent == "" {
			branch, below = "", ""
		} else if i == len(children[parent])-1 {
			branch, below = "└─ ", "   "
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n",
			indent+branch+display.Safe(s.ID), display.Safe(s.Status), s.Updated.Local().Format("2006-01-02 15:04"), display.Line(s.Dir, 60), display.Line(s.Title, 60))
		printBranches(table, children, s.ID, indent+below)
	}
}

func (a *app) approvalsCommand(cmd *cobra.Command) {
	a.jsonFlag(cmd)
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, _ []string) error {
		events, err := c.Approvals(ctx)
		if err != nil || a.json || len(events) == 0 {
			return listed(a, events, "Nothing is waiting for approval.", err)
		}
		out := screen(os.Stdout)
		for _, e := range events {
			request, _ := e.Body.(session.ApprovalRequested)
			out.Approval(request)
			printf("  in session %s, since %s\n\n", e.Session, e.Time.Local().Format("2006-01-02 15:04"))
		}
		return nil
	})
}

func (a *app) logCommand(cmd *cobra.Command) {
	a.jsonFlag(cmd)
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		transcript := display.Transcript{Screen: screen(os.Stdout), Whole: true}
		for e, err := range c.Log(ctx, args[0]) {
			if err != nil {
				return err
			}
			if !a.json {
				transcript.Show(e)
			} else if err := writeJSON(os.Stdout, e); err != nil {
				return err
			}
		}
		return nil
	})
}
