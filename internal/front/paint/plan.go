package paint

import (
	"strings"

	"github.com/belay/belay/internal/view"
)

// Plan draws a plan as a checklist. It returns nothing if there is no plan.
func Plan(plan *view.Plan, width int, t Theme) []string {
	if plan == nil {
		return nil
	}
	var rows []string
	if why := oneLine(plan.Explanation); why != "" {
		rows = fold(t.Italic.Draw(why), width, true)
	}
	for _, item := range plan.Entries {
		mark, ink := t.Dim.Draw("○ "), Pen("")
		switch item.Status {
		case "completed":
			mark, ink = t.Good.Draw("✓ "), t.Dim
		case "in_progress":
			mark, ink = t.Accent.Draw("▸ "), t.Bold
		}
		rows = append(rows, Hang(fold(ink.Draw(oneLine(item.Step)), width-2, true), mark, "  ")...)
	}
	return fit(rows, width)
}

func oneLine(text string) string {
	return Safe(strings.Join(strings.Fields(text), " "))
}
