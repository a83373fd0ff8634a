// Package dialect puts a call as a model wrote it into the form that its tool declares.
//
// Models use the names that other agents gave their tools and fields, quote their numbers and
// encode arguments twice. A call that has only one possible meaning is rewritten. Anything
// else is left as it is, for the gate to refuse with the tool's schema. The package may not run or judge a call.
package dialect

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/tool"
)

// Call is a tool's name and the text of its arguments.
type Call struct {
	Tool      string
	Arguments string
}

// Translator rewrites calls. The zero value is ready, and is not safe for concurrent use.
type Translator struct {
	shapes map[string]*shape // The map holds each schema that has been needed, by its text.
}

// Translate gives the call that was meant. A call that is right already comes back byte for byte.
func (tr *Translator) Translate(c Call, tools []tool.Tool) Call {
	args, isObject := parseArguments(c.Arguments)
	target, found := findTool(c.Tool, &args, tools)
	if !found {
		return c
	}
	c.Tool = target.Name

	isPatchTool := func(t tool.Tool) bool { return t.Builtin && t.Name == patchTool }
	if patch, ok := patchIn(target, c.Arguments, args); ok && slices.ContainsFunc(tools, isPatchTool) {
		return Call{Tool: patchTool, Arguments: `{"input":` + string(encode(patch)) + `}`}
	}
	if !isObject {
		return c
	}

	schema := tr.shapeOf(target)
	args.unwrap(schema)
	if target.Builtin {
		translateBuiltin(target.Name, &args, schema)
	}
	schema.fitObject(&args)
	if args.changed {
		c.Arguments = args.String()
	}
	return c
}

func (tr *Translator) shapeOf(t tool.Tool) *shape {
	if known := tr.shapes[string(t.Schema)]; known != nil {
		return known
	}
	if tr.shapes == nil {
		tr.shapes = map[string]*shape{}
	}
	schema := new(shape)
	_ = json.Unmarshal(t.Schema, schema) // A part of another form is passed over, and so its values stay as they are.
	tr.shapes[string(t.Schema)] = schema
	return schema
}

// findTool finds the one tool that a name can mean. Some names also add an argument, or use one up.
func findTool(name string, args *object, tools []tool.Tool) (_ tool.Tool, found bool) {
	if t, ok := only(tools, func(t tool.Tool) bool { return t.Name == name }); ok {
		return t, true
	}
	bare := fold(withoutNamespace(name))
	alike := func(t tool.Tool) bool { return fold(t.Name) == bare }
	if slices.ContainsFunc(tools, alike) {
		return only(tools, alike)
	}
	// A name that a server's tool has, but for the server's prefix, might mean that tool.
	served := func(t tool.Tool) bool {
		_, unprefixed := tool.SplitName(t.Name)
		return fold(unprefixed) == bare
	}
	own := builtinNamed(bare, args)
	return only(tools, func(t tool.Tool) bool { return served(t) || t.Builtin && t.Name == own })
}

// withoutNamespace drops what chat templates put around a tool's name, as in
// "functions.read", "default_api:read" and "read<|channel|>commentary".
func withoutNamespace(name string) string {
	name, _, _ = strings.Cut(name, "<|")
	for _, prefix := range []string{"functions.", "functions/", "default_api.", "default_api:"} {
		name = strings.TrimPrefix(name, prefix)
	}
	return strings.TrimSpace(name)
}

// fold makes filePath, file_path and File-Path the same.
func fold(name string) string { return separators.Replace(strings.ToLower(name)) }

var separators = strings.NewReplacer("_", "", "-", "", ".", "")

// only finds the item that fits, if exactly one does.
func only[T any](items []T, fits func(T) bool) (item T, ok bool) {
	i := slices.IndexFunc(items, fits)
	if i < 0 || slices.ContainsFunc(items[i+1:], fits) {
		return item, false
	}
	return items[i], true
}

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

// maxEdits bounds the calls that one list of edits becomes.
const maxEdits = 100

// Split makes a call of edit for each item in a list of edits to one file, as other agents' tools take them.
// Any other call comes back alone. The new calls have yet to be translated.
func Split(c Call, tools []tool.Tool) []Call {
	if !strings.Contains(c.Arguments, "edits") {
		return []Call{c}
	}
	args, _ := parseArguments(c.Arguments)
	target, _ := findTool(c.Tool, &args, tools)
	edits, _ := decode[[]jsontext.Value](args.get("edits"))
	if !target.Builtin || target.Name != "edit" || len(edits) == 0 || len(edits) > maxEdits {
		return []Call{c}
	}

	args.drop("edits")
	var calls []Call
	for _, edit := range edits {
		own, ok := parseObject(string(edit))
		isGivenTwice := func(f field) bool { return args.index(f.name) >= 0 }
		if !ok || slices.ContainsFunc(own.fields, isGivenTwice) {
			return []Call{c}
		}
		whole := object{fields: slices.Concat(args.fields, own.fields)}
		calls = append(calls, Call{Tool: target.Name, Arguments: whole.String()})
	}
	return calls
}
