package acpagent

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/view"
)

// description is a call as an editor shows it.
type description struct {
	view.Display
	title     string
	kind      acp.ToolKind
	locations []acp.ToolCallLocation
	diffs     []acp.ToolCallContent
}

func describe(cwd, tool string, declared view.Display) description {
	kinds := map[view.CallKind]acp.ToolKind{
		view.Read: acp.ToolKindRead, view.Search: acp.ToolKindSearch, view.Fetch: acp.ToolKindFetch,
		view.Edit: acp.ToolKindEdit, view.Execute: acp.ToolKindExecute, view.Delegate: acp.ToolKindThink,
	}
	d := description{Display: declared, title: display.Subject(declared), kind: cmp.Or(kinds[declared.Kind], acp.ToolKindOther)}
	if d.Kind != view.Execute {
		d.title = display.Line(tool, 64) + " " + d.title
	}
	absolute := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(cwd, path)
	}
	if d.Path != "" && !strings.HasPrefix(d.Path, "~") {
		at := acp.ToolCallLocation{Path: absolute(d.Path)}
		if d.Line > 0 && d.Line < 1<<32 {
			at.Line = new(d.Line)
		}
		d.locations = append(d.locations, at)
	}
	for _, path := range d.Files {
		d.locations = append(d.locations, acp.ToolCallLocation{Path: absolute(path)})
	}
	for _, edit := range d.Edits {
		switch {
		case len(d.locations) == 0: // An editor can show no change without its file.
		case edit.Whole:
			d.diffs = append(d.diffs, acp.ToolDiffContent(absolute(edit.Path), edit.New))
		default:
			d.diffs = append(d.diffs, acp.ToolDiffContent(absolute(edit.Path), edit.New, edit.Old))
		}
	}
	return d
}

// preview takes the diffs from an approval's preview, which has what the call would really
// change, a hunk to each. It reports whether the preview was a whole diff of the call's file.
func (d *description) preview(unified string) bool {
	header, body, found := strings.Cut(unified, "\n@@ ")
	isDiff := found && strings.HasPrefix(header, "--- ")
	editsOneFile := d.Kind == view.Edit && d.Path != "" && len(d.locations) > 0
	if !isDiff || !editsOneFile {
		return false
	}
	var diffs []acp.ToolCallContent
	for hunk := range strings.SplitSeq(body, "\n@@ ") {
		before, after, whole := sides(hunk)
		if !whole {
			return false
		}
		diff := acp.ToolDiffContent(d.locations[0].Path, after, before)
		if strings.HasPrefix(header, "--- /dev/null\n") {
			diff.Diff.OldText = nil
		}
		diffs = append(diffs, diff)
	}
	d.diffs = diffs
	return true
}

// sides gives the old and the new text of a hunk, unless a part of it has been cut out.
func sides(hunk string) (before, after string, whole bool) {
	var old, now strings.Builder
	lines := strings.Split(strings.TrimSuffix(hunk, "\n"), "\n")
	for i := 1; i < len(lines); i++ { // The first line is the hunk's header.
		if lines[i] == "" || !strings.Contains(` -+\`, lines[i][:1]) {
			return "", "", false
		}
		mark, text := lines[i][0], strings.TrimSuffix(lines[i][1:], "\r")
		if i+1 == len(lines) || !strings.HasPrefix(lines[i+1], `\ No newline`) {
			text += "\n"
		}
		if mark == ' ' || mark == '-' {
			old.WriteString(text)
		}
		if mark == ' ' || mark == '+' {
			now.WriteString(text)
		}
	}
	return old.String(), now.String(), true
}

func planEntries(plan *view.Plan) []acp.PlanEntry {
	entries := []acp.PlanEntry{}
	for _, item := range plan.Entries {
		entries = append(entries, acp.PlanEntry{Content: item.Step, Status: acp.PlanEntryStatus(item.Status), Priority: acp.PlanEntryPriorityMedium})
	}
	return entries
}
