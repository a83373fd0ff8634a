package acpagent

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/platform/patch"
)

const (
	planTool  = "update_plan"
	patchTool = "apply_patch"
)

// description is a call as an editor shows it.
type description struct {
	tool      string
	input     json.RawMessage
	title     string
	kind      acp.ToolKind
	locations []acp.ToolCallLocation
	diffs     []acp.ToolCallContent
}

func describe(cwd, tool string, input json.RawMessage) description {
	var in struct {
		Path, Content string
		Patch         string `json:"input"`
		Offset        int64
		Old           string `json:"old_text"`
		New           string `json:"new_text"`
	}
	_ = json.Unmarshal(input, &in) // fields of other types stay empty
	d := description{tool: tool, input: input, title: display.Line(tool, 64) + " " + display.Subject(input), kind: kindOf(tool)}
	if tool == "bash" {
		d.title = display.Subject(input)
	}
	if tool == patchTool {
		d.addPatch(cwd, in.Patch)
	}
	if in.Path == "" || d.kind == acp.ToolKindOther || strings.HasPrefix(in.Path, "~") {
		return d
	}
	at := acp.ToolCallLocation{Path: in.Path}
	if !filepath.IsAbs(at.Path) {
		at.Path = filepath.Join(cwd, at.Path)
	}
	if in.Offset > 0 && in.Offset < 1<<32 {
		at.Line = &in.Offset
	}
	switch d.locations = append(d.locations, at); tool {
	case "edit":
		d.diffs = append(d.diffs, acp.ToolDiffContent(at.Path, in.New, in.Old))
	case "write":
		d.diffs = append(d.diffs, acp.ToolDiffContent(at.Path, in.Content))
	}
	return d
}

// addPatch shows each hunk of a patch as a change to its file.
func (d *description) addPatch(cwd, text string) {
	sections, _ := patch.Parse(text) // The call's result says what is wrong with one.
	for _, s := range sections {
		path := s.Path
		if !filepath.IsAbs(path) {
			path = filepath.Join(cwd, path)
		}
		d.locations = append(d.locations, acp.ToolCallLocation{Path: path})
		if s.Op == patch.Add {
			d.diffs = append(d.diffs, acp.ToolDiffContent(path, s.Body))
			continue
		}
		hunks, _ := patch.Hunks(s.Body)
		for _, h := range hunks {
			d.diffs = append(d.diffs, acp.ToolDiffContent(path, strings.Join(h.New, "\n"), strings.Join(h.Old, "\n")))
		}
	}
}

func kindOf(tool string) acp.ToolKind {
	return cmp.Or(map[string]acp.ToolKind{
		"read": acp.ToolKindRead, "write": acp.ToolKindEdit, "edit": acp.ToolKindEdit, patchTool: acp.ToolKindEdit, "bash": acp.ToolKindExecute,
		"glob": acp.ToolKindSearch, "grep": acp.ToolKindSearch, "task": acp.ToolKindThink, "web_fetch": acp.ToolKindFetch,
	}[tool], acp.ToolKindOther)
}

// preview takes the diffs from an approval's preview, which has what the call would really
// change, a hunk to each. It reports whether the preview was a whole diff of the call's file.
func (d *description) preview(unified string) bool {
	header, body, found := strings.Cut(unified, "\n@@ ")
	isDiff := found && strings.HasPrefix(header, "--- ")
	editsOneFile := d.kind == acp.ToolKindEdit && len(d.locations) > 0 && d.tool != patchTool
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
	for i := 1; i < len(lines); i++ { // the first is its header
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

func planOf(input json.RawMessage) []acp.PlanEntry {
	var in struct {
		Plan []struct {
			Step   string
			Status acp.PlanEntryStatus
		}
	}
	_ = json.Unmarshal(input, &in) // the call has succeeded
	entries := []acp.PlanEntry{}
	for _, item := range in.Plan {
		entries = append(entries, acp.PlanEntry{Content: item.Step, Status: item.Status, Priority: acp.PlanEntryPriorityMedium})
	}
	return entries
}
