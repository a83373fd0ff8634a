package gitguard

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/workspace/git"
)

// stepFiles are those of a git folder that can name a program for `--continue` to run.
func stepFiles() []string {
	return []string{"rebase-merge/git-rebase-todo", "rebase-merge/strategy", "sequencer/opts"}
}

// disarm gives one of the [stepFiles] without the programs that it did not name before.
func disarm(name string, data, before []byte) []byte {
	switch {
	case slices.Equal(data, before):
		return data
	case name == "strategy" && !isOwnStrategy(strings.TrimSpace(string(data))):
		return []byte{}
	case name == "strategy":
		return data
	case name == "opts":
		return git.KeepSettings(data, func(s git.Setting) bool { return s.Key != "options.strategy" || isOwnStrategy(s.Value) })
	}
	old := map[string]bool{}
	for line := range strings.Lines(string(before)) {
		old[execOf(line)] = true
	}
	var todo []byte
	for line := range strings.Lines(string(data)) {
		if script := execOf(line); script != "" && !old[script] {
			todo = append(todo, "# "...)
		}
		todo = append(todo, line...)
	}
	return todo
}

// execOf gives the script that a line of a to-do list runs, if any.
func execOf(line string) string {
	line = strings.TrimSpace(line)
	if rest, found := strings.CutPrefix(line, "exec"); found {
		return strings.TrimSpace(rest)
	}
	if rest, found := strings.CutPrefix(line, "x"); found {
		return strings.TrimSpace(rest)
	}
	return ""
}

// isOwnStrategy tells git's own ways to merge. It runs any other as a program, by a path if the name has a slash.
func isOwnStrategy(name string) bool {
	return slices.Contains([]string{"", "ort", "recursive", "resolve", "octopus", "ours", "subtree"}, name)
}
