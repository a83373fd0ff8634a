package cli

import (
	"fmt"
	"iter"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/session"
)

func (a *app) sessionsCommand() *cobra.Command {
	var limit uint16
	cmd := &cobra.Command{
		Use:               "sessions",
		Short:             "List sessions, most recently active first",
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.action(func(cmd *cobra.Command, c service.Service, _ []string) error {
			sessions, err := c.Sessions(cmd.Context(), int(limit))
			if err != nil || a.json || len(sessions) == 0 {
				return listed(a, sessions, "No sessions yet. Start one with '"+a.belay+" run'.", err)
			}
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "SESSION\tSTATUS\tACTIVE\tWORKSPACE\tPROMPT")
			for branch, s := range tree(sessions) {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n",
					branch+display.Safe(s.ID), display.Safe(s.Status), s.Updated.Local().Format("2006-01-02 15:04"), display.Line(s.Dir, 60), display.Line(s.Title, 60))
			}
			return table.Flush()
		}),
	}
	cmd.Flags().Uint16Var(&limit, "limit", 0, "list at most `N`")
	return a.jsonFlag(cmd)
}

// tree yields each session under the one that it came from, with the lines that lead to it.
func tree(sessions []service.Summary) iter.Seq2[string, service.Summary] {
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
	return func(yield func(string, service.Summary) bool) {
		var descend func(parent, indent string) bool
		descend = func(parent, indent string) bool {
			for i, s := range children[parent] {
				branch, below := "├─ ", "│  "
				if parent == "" {
					branch, below = "", ""
				} else if i == len(children[parent])-1 {
					branch, below = "└─ ", "   "
				}
				if !yield(indent+branch, s) || !descend(s.ID, indent+below) {
					return false
				}
			}
			return true
		}
		descend("", "")
	}
}

func (a *app) approvalsCommand() *cobra.Command {
	return a.jsonFlag(&cobra.Command{
		Use:               "approvals",
		Short:             "List the calls that wait for approval, in all sessions",
		Args:              needs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.action(func(cmd *cobra.Command, c service.Service, _ []string) error {
			events, err := c.Approvals(cmd.Context())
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
		}),
	})
}

func (a *app) logCommand() *cobra.Command {
	return a.jsonFlag(&cobra.Command{
		Use:               "log SESSION",
		Short:             "Show a session: in short, or with --json every event whole",
		Args:              needs("SESSION"),
		ValidArgsFunction: first(completeSessions),
		RunE: a.action(func(cmd *cobra.Command, c service.Service, args []string) error {
			transcript := display.Transcript{Screen: screen(os.Stdout), Whole: true}
			for e, err := range c.Log(cmd.Context(), args[0]) {
				if err == nil && a.json {
					err = writeJSON(os.Stdout, e)
				} else if err == nil {
					transcript.Show(e)
				}
				if err != nil {
					return err
				}
			}
			return nil
		}),
	})
}
