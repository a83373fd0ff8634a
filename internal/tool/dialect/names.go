package dialect

import (
	"slices"
	"strings"
)

// otherNames are what other agents call each of belay's tools.
var otherNames = map[string]string{
	"read":        "read_file view view_file open_file cat view_image notebook_read ls list list_dir list_directory list_files",
	"write":       "write_file write_to_file create create_file",
	"edit":        "edit_file multi_edit replace str_replace search_replace replace_in_file replace_string_in_file",
	"glob":        "find find_files glob_file_search",
	"grep":        "rg grep_search grep_files search_files search_file_content",
	"bash":        "sh shell shell_command local_shell container.exec exec exec_command execute_command execute_bash run_command run_shell_command run_terminal_cmd run_in_terminal terminal",
	"update_plan": "todo_write write_todos",
	"task":        "agent",
	"web_fetch":   "fetch fetch_url",
	patchTool:     "patch",
}

// builtinNamed gives belay's tool for another agent's name, which has been folded, or "".
// It takes out or puts in the argument by which the two differ.
func builtinNamed(folded string, args *object) string {
	is := func(names string) bool { return slices.Contains(strings.Fields(fold(names)), folded) }
	switch {
	case is("str_replace_editor str_replace_based_edit_tool"):
		command, _ := args.text("command")
		args.drop("command")
		return map[string]string{"view": "read", "create": "write", "str_replace": "edit"}[command]
	case is("bash_output"):
		args.set("action", encode("read"))
		return "job"
	case is("kill_bash kill_shell"):
		args.set("action", encode("stop"))
		return "job"
	}
	for own, others := range otherNames {
		if is(others) {
			return own
		}
	}
	return ""
}
