package agent

import (
	"path"
	"slices"
	"strings"
)

func isBelay(command []string) bool {
	return len(command) > 0 && path.Base(command[0]) == "belay" && slices.Contains(command, "acp")
}

// belayDialect offers another belay no files, since that belay would take them for an editor's buffers and read each several times.
func belayDialect() Dialect { return Dialect{NoFiles: true, Mend: mendBelay} }

// mendBelay undoes what is meant for an editor. Every title but a command's begins with the tool's name.
func mendBelay(r *Report) {
	if r.Kind != "" && r.Kind != "execute" {
		r.Name, _, _ = strings.Cut(strings.TrimPrefix(r.Title, "Subagent: "), " ")
	}
	if r.ended() {
		r.Content = nil // The raw output is used instead, since it has no code fences.
	}
}
