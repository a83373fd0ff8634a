package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/service/local"
)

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
