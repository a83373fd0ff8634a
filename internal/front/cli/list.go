package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/model"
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
			} else if err := writeJSON(e); err != nil {
				return err
			}
		}
		return nil
	})
}

func (a *app) usageCommand(cmd *cobra.Command) {
	a.jsonFlag(cmd)
	cmd.RunE = a.action(func(ctx context.Context, c service.Service, args []string) error {
		usage, err := c.Usage(ctx, args[0])
		if err != nil {
			return err
		}
		if a.json {
			return writeJSON(usage)
		}
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
		row := func(name any, u model.Usage) {
			fmt.Fprintf(table, "%v\t%d\t%d\t%d\t%d\t%s\t\n", name, u.Input, u.CacheRead, u.CacheWrite, u.Output, display.Cost(u))
		}
		fmt.Fprintln(table, "TURN\tINPUT\tCACHE READ\tCACHE WRITE\tOUTPUT\tCOST\t")
		for i, u := range usage.Turns {
			row(i+1, u)
		}
		row("all", usage.Total)
		return table.Flush()
	})
}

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

// skillRow is a line of 'belay skills --json'.
type skillRow struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Path        string `json:"path"`
	Manual      bool   `json:"manual,omitempty"`
	Error       string `json:"error,omitempty"`
	Line        int    `json:"line,omitempty"`
}

func (a *app) skillsCommand(cmd *cobra.Command) {
	dir := cmd.Flags().String("dir", ".", "the workspace `PATH`")
	_ = cmd.MarkFlagDirname("dir")
	a.jsonFlag(cmd)
	cmd.RunE = a.localAction(func(_ context.Context, c *local.Service, _ []string) error {
		entries, err := c.Machine.Terminal.Skills(*dir)
		rows := make([]skillRow, len(entries))
		for i, e := range entries {
			rows[i] = skillRow{Name: e.Name, Description: e.Description, Path: e.Path, Manual: e.Manual, Line: e.Line}
			if e.Err != nil {
				rows[i].Error = e.Err.Error()
			}
		}
		if err != nil || a.json || len(rows) == 0 {
			return listed(a, rows, "No skills. Add one as .agents/skills/NAME/SKILL.md, here or in your home.", err)
		}
		table := newTable()
		fmt.Fprintln(table, "SKILL\tFILE\tDESCRIPTION")
		for _, row := range rows {
			fmt.Fprintf(table, "%s\t%s\t%s\n", display.Line(row.Name, 64), display.Line(row.Path, 4096), row.about())
		}
		return table.Flush()
	})
}

func (r skillRow) about() string {
	switch {
	case r.Line > 0:
		return fmt.Sprintf("cannot load: line %d: %s", r.Line, display.Line(r.Error, 400))
	case r.Error != "":
		return "cannot load: " + display.Line(r.Error, 400)
	case r.Manual:
		return display.Line("(only with --skill) "+r.Description, 80)
	}
	return display.Line(r.Description, 80)
}
