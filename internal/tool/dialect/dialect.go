// Package dialect puts a call as a model wrote it into the form that its tool declares.
//
// Models use the names that other agents gave their tools and fields, quote their numbers and
// encode arguments twice. A call that has only one possible meaning is rewritten. Anything
// else is left as it is, for the gate to refuse with the tool's schema.
package dialect

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/tool"
)

// Call is a tool's name and the text of its arguments.
type Call struct {
	Tool      string
	Arguments string
}

// Translator rewrites calls. The zero value is ready, and is not safe for concurrent use.
type Translator struct {
	shapes map[string]*shape // It holds each schema that has been needed, by its text.
}

// Translate gives the call that was meant. One that is right already comes back byte for byte.
func (tr *Translator) Translate(c Call, tools []tool.Tool) Call {
	args, isObject := parseArguments(c.Arguments)
	target, found := findTool(c.Tool, &args, tools)
	if !found {
		return c
	}
	c.Tool = target.Name

	if patch, ok := patchIn(target, c.Arguments, args); ok && has(tools, patchTool) {
		return Call{Tool: patchTool, Arguments: patchArguments(patch)}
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
	schema := parseShape(t.Schema)
	tr.shapes[string(t.Schema)] = schema
	return schema
}

// findTool finds the one tool that a name can mean. Some names also settle an argument, or use one up.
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
	served := func(t tool.Tool) bool { return fold(withoutServer(t.Name)) == bare }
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

func withoutServer(name string) string {
	rest, isServed := strings.CutPrefix(name, "mcp__")
	if _, own, ok := strings.Cut(rest, "__"); isServed && ok {
		return own
	}
	return name
}

// fold makes filePath, file_path and File-Path the same.
func fold(name string) string { return separators.Replace(strings.ToLower(name)) }

var separators = strings.NewReplacer("_", "", "-", "", ".", "")

func has(tools []tool.Tool, builtin string) bool {
	return slices.ContainsFunc(tools, func(t tool.Tool) bool { return t.Builtin && t.Name == builtin })
}

// only finds the item that fits, if exactly one does.
func only[T any](items []T, fits func(T) bool) (item T, ok bool) {
	i := slices.IndexFunc(items, fits)
	if i < 0 || slices.ContainsFunc(items[i+1:], fits) {
		return item, false
	}
	return items[i], true
}
