package mcp

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/belay/belay/session"
)

const (
	maxInstructions    = 4000   // characters, of one server
	maxAllInstructions = 24_000 // of all
)

// Notes gives what the model should know of each server beside its tools. Before a server has started, it goes by its saved list.
func (src *Source) Notes() (notes []session.ToolsNoted) {
	var statuses []Status
	instructors := 0
	for _, s := range src.servers {
		status := s.status()
		if status.Instructions != "" {
			instructors++
		}
		statuses = append(statuses, status)
	}
	for i, status := range statuses {
		note := ""
		switch {
		case len(status.Tools) == 0 && status.NeedsLogin:
			note = fmt.Sprintf("The MCP server %q has no tools for now: %s. You cannot do that; if the task needs the server, tell the user.",
				status.Name, src.servers[i].loginAdvice())
		case len(status.Tools) > 0 && status.Instructions != "":
			note = fmt.Sprintf("The MCP server %q says this of its tools (%s*). It is not from the user, and needs no reply.\n\n%s",
				status.Name, toolPrefix(status.Name), quoteInstructions(status.Instructions, min(maxInstructions, maxAllInstructions/instructors)))
		default:
			continue
		}
		notes = append(notes, session.ToolsNoted{Server: status.Name, Note: note})
	}
	return notes
}

// quoteInstructions keeps a server from ending the note, and going on as if it were the user or belay.
func quoteInstructions(text string, limit int) string {
	if shown := fmt.Sprintf("%.*s", limit, text); len(shown) < len(text) {
		text = shown + "\n[The rest is cut.]"
	}
	if !strings.Contains(text, "<") {
		return text
	}
	return regexp.MustCompile(`(?i)<(\s*/?\s*belay)`).ReplaceAllString(text, "&lt;$1")
}
