package view

import (
	"fmt"
	"slices"
	"strings"
)

// tools declares how each tool's calls are shown, in every front end. A tool needs a row only to be
// shown better than by default, which is by its name, its [usualSubject] and its output.
//
// The rows are here, and not beside the tools' code, because a log is also shown where no tool is
// at hand: by a client of a server, for a hosted agent's calls, and after a tool has been removed.
var tools = []declaration{
	{tool: "read", kind: Read, subject: "path", path: "path", line: "offset"},
	{tool: "glob", kind: Search, path: "path"},
	{tool: "grep", kind: Search, path: "path"},
	{tool: "web_fetch", kind: Fetch, subject: "url"},
	{tool: "write", kind: Edit, subject: "path", path: "path", content: "content", place: placeWrite},
	{tool: "edit", kind: Edit, subject: "path", path: "path", oldText: "old_text", newText: "new_text", place: placeEdit},
	{tool: "apply_patch", kind: Edit, patch: "input"},
	{tool: "bash", kind: Execute, subject: "command"},
	{tool: "task", kind: Delegate, subject: "prompt"},
	{tool: "update_plan", kind: Planning},
}

// usualSubject names the arguments that say what a call is about, unless its tool declares another.
var usualSubject = []string{"command", "pattern", "path", "url", "action", "id", "prompt", "question"}

// declaration says how a tool's calls are shown. Each string after the kind names an argument, and may be empty.
type declaration struct {
	tool string
	kind CallKind

	subject          string // subject says in a line what the call is about.
	path, line       string // They say which file or folder the call is about, and where in it.
	content          string // content is the whole of the file after the call.
	oldText, newText string // They are a piece of the file, before and after the call.
	patch            string // patch is in the format of package patch.

	// place reads from a call's output the line at which its one replacement starts.
	// It reports false if the replacement does not show all that the call changed.
	place func(output string) (line int, ok bool)
}

func declarationOf(tool string) declaration {
	if i := slices.IndexFunc(tools, func(d declaration) bool { return d.tool == tool }); i >= 0 {
		return tools[i]
	}
	return declaration{}
}

// placeWrite accepts only a new file, since the input does not say what a file held before.
func placeWrite(output string) (int, bool) { return 1, strings.HasPrefix(output, "Created ") }

// placeEdit counts from the start of the piece if the output names no line, as a hosted agent's may not.
func placeEdit(output string) (int, bool) {
	line := 1
	if _, place, ok := strings.Cut(output, " at line"); ok {
		_, _ = fmt.Sscanf(strings.TrimLeft(place, "s "), "%d", &line)
	}
	return line, true
}
