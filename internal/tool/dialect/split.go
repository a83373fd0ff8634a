package dialect

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/tool"
)

// maxEdits bounds the calls that one list of edits becomes.
const maxEdits = 100

// Split makes a call of edit for each item in a list of edits to one file, as other agents' tools take them.
// Any other call comes back alone. Those that it gives have yet to be translated.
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
