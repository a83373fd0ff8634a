package dialect

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var pathNames = []string{"file_path", "file", "file_name", "absolute_path", "target_file", "notebook_path", "dir", "dir_path", "directory", "target_directory"}

// translateBuiltin puts other agents' fields for one of belay's own tools into belay's terms.
// It drops only those without which the call does what was asked, or shows more than was.
func translateBuiltin(name string, args *object, schema *shape) {
	// These run last, once the fields have belay's names.
	switch name {
	case "bash":
		defer translateTimeout(args)
		defer unescapeCommand(args)
	case "write":
		defer quoteJSONContent(args)
	}
	defer trimPath(args)
	isOwn := func(f field) bool { return schema.Properties[f.name] != nil }
	hasList := args.get("command").Kind() == '['
	if !hasList && !slices.ContainsFunc(args.fields, func(f field) bool { return !isOwn(f) }) {
		return
	}
	switch name {
	case "read":
		args.rename("path", pathNames...)
		translateLines(args)
	case "write":
		args.rename("path", pathNames...)
		args.rename("content", "contents", "text", "file_text", "file_content")
	case "edit":
		translateEdit(args)
	case "glob":
		args.rename("path", pathNames...)
		args.rename("pattern", "glob", "glob_pattern", "file_pattern")
	case "grep":
		translateGrep(args)
	case "bash":
		translateCommand(args)
	case "job":
		args.rename("id", "job_id", "bash_id", "shell_id")
	case "update_plan":
		translateTodos(args)
	case "task":
		translateTask(args)
	case "web_fetch":
		args.drop("prompt", "format", "timeout")
	case patchTool:
		args.rename("input", "patch", "patch_text", "diff")
	}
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
	if span, _ := decode[[]int](args.get("view_range")); len(span) == 2 && args.get("offset") == nil {
		args.drop("view_range")
		args.set("offset", encode(span[0]))
		args.set("end_line", encode(span[1]))
	}

	first, _ := args.integer("offset")
	first = max(first, 1)
	switch last, hasLast := args.integer("end_line"); {
	case !hasLast || args.get("limit") != nil:
	case last == -1: // It stands for the end of the file.
		args.drop("end_line")
	case last >= first:
		args.drop("end_line")
		args.set("limit", encode(last-first+1))
	}
}

func translateEdit(args *object) {
	if edit, isSingle := parseArguments(string(args.get("edits"))); isSingle && len(edit.fields) > 0 {
		args.drop("edits")
		args.fields = append(args.fields, edit.fields...)
	}
	args.rename("path", pathNames...)
	args.rename("old_text", "old_string", "old_str", "old", "search")
	args.rename("new_text", "new_string", "new_str", "new", "replace", "replacement")
	args.rename("replace_all", "allow_multiple")
	if n, _ := args.integer("expected_replacements"); n == 1 {
		args.drop("expected_replacements")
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
	if string(asBoolean(args.get("multiline"))) == "false" {
		args.drop("multiline")
	}
	args.drop("-n", "head_limit", "limit", "max_results")
}

func translateTodos(args *object) {
	args.rename("plan", "todos", "steps")
	todos, ok := decode[[]jsontext.Value](args.get("plan"))
	if !ok {
		return
	}
	for i, todo := range todos {
		if step, ok := parseObject(string(todo)); ok {
			step.rename("step", "content", "description", "title")
			step.drop("active_form", "id", "priority")
			todos[i] = jsontext.Value(step.String())
		}
	}
	args.set("plan", encodeList(todos))
}

func translateTask(args *object) {
	switch kind, _ := args.text("subagent_type"); fold(kind) {
	case "general", "generalpurpose":
		args.drop("subagent_type")
	case "explore":
		args.drop("subagent_type")
		args.set("read_only", encode(true))
	}
}
