package dialect

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var pathNames = []string{"file_path", "file", "file_name", "absolute_path", "target_file", "notebook_path", "dir", "dir_path", "directory", "target_directory", "relative_workspace_path"}

// remarks are the fields in which other agents have a model say why it makes a call.
// They are dropped only from belay's own tools, since in any other they may be the very text to store or send.
var remarks = []string{"description", "explanation", "reason", "reasoning", "justification", "instruction", "instructions", "summary", "thought", "title"}

// translateBuiltin puts other agents' fields for one of belay's own tools into belay's terms.
// It drops a field only if the call then still does what was asked, or shows more than was asked.
func translateBuiltin(name string, args *object, schema *shape) {
	for _, remark := range remarks {
		if schema.Properties[remark] == nil {
			args.drop(remark)
		}
	}
	switch name {
	case "read":
		args.rename("path", pathNames...)
		translateLines(args)
	case "write":
		args.rename("path", pathNames...)
		args.rename("content", "contents", "text", "file_text", "file_content")
		quoteJSONContent(args)
	case "edit":
		args.rename("path", pathNames...)
		args.rename("old_text", "old_string", "old_str", "old", "search")
		args.rename("new_text", "new_string", "new_str", "new", "replace", "replacement")
		args.rename("replace_all", "allow_multiple")
		args.dropIf("1", "expected_replacements")
	case "glob":
		args.rename("path", pathNames...)
		args.rename("pattern", "glob", "glob_pattern", "file_pattern")
	case "grep":
		translateGrep(args)
	case "bash":
		translateCommand(args)
		unescapeCommand(args)
		translateTimeout(args)
	case "job":
		args.rename("id", "job_id", "bash_id", "shell_id")
	case "update_plan":
		translateTodos(args)
	case "task":
		switch kind, _ := args.text("subagent_type"); fold(kind) {
		case "general", "generalpurpose":
			args.drop("subagent_type")
		case "explore":
			args.drop("subagent_type")
			args.set("read_only", encode(true))
		}
	case "web_fetch":
		args.drop("prompt", "format", "timeout")
	case patchTool:
		args.rename("input", "patch", "patch_text", "diff")
	}
	trimPath(args)
}

// trimPath takes off the line ends that a chat template puts around a value. A CR alone stays, as in macOS's "Icon\r".
func trimPath(args *object) {
	path, _ := args.text("path")
	if trimmed := strings.Trim(strings.ReplaceAll(path, "\r\n", "\n"), "\n"); trimmed != path && !strings.Contains(trimmed, "\n") {
		args.set("path", encode(trimmed))
	}
}

// translateLines turns a first and a last line into an offset and a limit.
func translateLines(args *object) {
	args.rename("offset", "start_line", "line_start")
	args.rename("end_line", "line_end")
	args.dropIf("-1", "limit") // A limit of -1 means no limit.
	if span, _ := decode[[]int](args.get("view_range")); len(span) == 2 && args.get("offset") == nil {
		args.drop("view_range")
		args.set("offset", encode(span[0]))
		args.set("end_line", encode(span[1]))
	}

	first, _ := args.integer("offset")
	first = max(first, 1)
	switch last, hasLast := args.integer("end_line"); {
	case !hasLast || args.get("limit") != nil:
	case last == -1: // A last line of -1 means the end of the file.
		args.drop("end_line")
	case last >= first:
		args.drop("end_line")
		args.set("limit", encode(last-first+1))
	}
}

func translateGrep(args *object) {
	args.rename("path", pathNames...)
	args.rename("pattern", "query", "regex")
	args.rename("glob", "include", "include_pattern", "file_pattern")
	args.rename("ignore_case", "-i", "case_insensitive")
	args.rename("literal", "fixed_strings", "literal_text")
	args.rename("context", "-C", "context_lines")
	if isSensitive, ok := decode[bool](asBoolean(args.get("case_sensitive"))); ok && args.get("ignore_case") == nil {
		args.drop("case_sensitive")
		args.set("ignore_case", encode(!isSensitive))
	}
	for _, side := range []string{"-A", "-B"} {
		if lines, ok := args.integer(side); ok {
			around, _ := args.integer("context")
			args.drop(side)
			args.set("context", encode(max(around, lines)))
		}
	}
	if mode, _ := args.text("output_mode"); mode == "content" || mode == "files_with_matches" {
		args.drop("output_mode")
	}
	args.dropIf("false", "multiline")
	args.drop("-n", "head_limit", "limit", "max_results")
}

func translateTodos(args *object) {
	args.rename("plan", "todos", "steps")
	todos, ok := decode[[]jsontext.Value](args.get("plan"))
	if !ok {
		return
	}
	changed := false
	for i, todo := range todos {
		step, _ := parseObject(string(todo))
		step.rename("step", "content", "description", "title")
		step.drop("active_form", "id", "priority")
		step.drop(remarks...)
		if step.changed {
			todos[i] = jsontext.Value(step.String())
			changed = true
		}
	}
	if changed {
		args.set("plan", encodeList(todos))
	}
}
