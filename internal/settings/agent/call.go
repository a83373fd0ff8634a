package agent

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/belay/belay/internal/sandbox"
)

// Call is an agent's call in the terms of belay's own tools, so that one policy judges both.
// Its input leaves out what a model may word afresh when it repeats the call, such as a description.
type Call struct {
	Tool  string
	Input json.RawMessage

	Command  string
	Paths    []string // The call reads these files or, unless it is ReadOnly, writes them.
	Content  *string  // Content is all of the first file after the call, if that is known.
	Diff     string   // Diff shows the change if Content is nil.
	ReadOnly bool
	Harmless bool // The call touches nothing outside the agent's own reasoning.
}

// Call reads a report of a call in a workspace.
func (r *Report) Call(dir string) Call {
	c := Call{Tool: r.name(), Input: raw(r.args()), Paths: r.paths(dir)}
	if len(r.args()) == 0 {
		c.Input = raw(object{"title": r.Title})
	}
	var todo struct{ Todos []Step }
	switch {
	case r.Kind == "execute" && !r.Meta.MCP:
		return Shell(r.command(), r.arg("workdir", "cwd"), dir)
	case slices.Contains([]string{"edit", "delete", "move"}, r.Kind) && len(c.Paths) > 0:
		return r.change(c, dir)
	case r.Kind == "read" && len(c.Paths) > 0:
		c.Tool, c.ReadOnly, c.Input = "read", true, Read(c.Paths[0], dir).Input
	case r.Kind == "search":
		c.ReadOnly = true
		if len(c.Paths) == 0 {
			c.Paths = []string{"."}
		}
		c.Tool = strings.ToLower(c.Tool)
		if c.Tool != "glob" {
			c.Tool = "grep"
		}
	case c.Tool == "todowrite" && json.Unmarshal(r.Input, &todo) == nil:
		return Plan(todo.Todos)
	case r.Kind == "think":
		c.Paths, c.ReadOnly, c.Harmless = nil, true, true
	default:
		c.Paths = nil
	}
	return c
}

// Shell is a call that runs a command in a folder, which may be the workspace or unnamed.
func Shell(command, cwd, dir string) Call {
	if cwd = relative(cwd, dir); cwd != "." {
		command = "cd " + sandbox.Words(cwd) + " || exit\n" + command
	}
	return Call{Tool: "bash", Input: raw(object{"command": command}), Command: command}
}

// Read is a call that reads a file.
func Read(name, dir string) Call {
	name = relative(name, dir)
	return Call{Tool: "read", Input: raw(object{"path": name}), Paths: []string{name}, ReadOnly: true}
}

// Write is a call that replaces a file.
func Write(name, content, dir string) Call {
	name = relative(name, dir)
	return Call{Tool: "write", Input: raw(object{"path": name, "content": content}), Paths: []string{name}, Content: &content}
}

// Plan is a call of update_plan.
func Plan(steps []Step) Call {
	plan := []object{}
	for _, s := range steps {
		plan = append(plan, object{"step": s.Content, "status": s.Status})
	}
	return Call{Tool: "update_plan", Input: raw(object{"plan": plan}), ReadOnly: true, Harmless: true}
}

func (r *Report) command() string {
	var words []string
	if json.Unmarshal(r.args()["command"], &words) == nil && len(words) > 0 {
		return sandbox.Words(words...)
	}
	return cmp.Or(r.arg("command", "cmd"), r.Title, "(a command that the agent did not name)")
}

func (r *Report) change(c Call, dir string) Call {
	var edits []object
	for _, d := range r.Content {
		if d.Type == "diff" {
			name := relative(d.Path, dir)
			c.Diff += udiff.Unified(name, name, d.OldText, d.NewText)
			edits = append(edits, object{"path": name, "old_text": d.OldText, "new_text": d.NewText})
		}
	}
	input := object{"path": c.Paths[0], "edits": edits}
	c.Tool = "edit"
	switch {
	case len(edits) == 0:
		input = object{"path": c.Paths[0], r.Kind: c.Input}
	case len(edits) == 1 && edits[0]["old_text"] == "":
		if d := r.Content[slices.IndexFunc(r.Content, func(c Content) bool { return c.Type == "diff" })]; len(c.Paths) == 1 && r.Kind == "edit" {
			return Write(d.Path, d.NewText, dir)
		}
	case len(edits) == 1:
		input = edits[0]
	}
	if args := r.args(); string(args["replace_all"]) == "true" || string(args["replaceAll"]) == "true" {
		input["replace_all"] = true
	}
	c.Input = raw(input)
	return c
}

// paths lists every file that a report names.
func (r *Report) paths(dir string) (paths []string) {
	add := func(name string) {
		if name != "" && !slices.Contains(paths, relative(name, dir)) {
			paths = append(paths, relative(name, dir))
		}
	}
	for _, c := range r.Content {
		add(c.Path)
	}
	add(r.arg("file_path", "filePath", "path"))
	for _, l := range r.Locations {
		add(l.Path)
	}
	return paths
}

// relative keeps a call the same when its sandbox is rebuilt in another place. It cleans nothing, since a link may come before a "..".
func relative(name, dir string) string {
	if name == dir {
		return "."
	}
	if rest, inside := strings.CutPrefix(name, dir+"/"); inside && !path.IsAbs(rest) && !strings.HasPrefix(rest, "~") {
		name = rest
	}
	return cmp.Or(name, ".")
}

func (r *Report) name() string {
	for _, name := range []string{r.Name, r.Title, r.Kind} {
		if isName(name) {
			return name
		}
	}
	return "other"
}

func isName(text string) bool {
	return text != "" && len(text) <= 64 && strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789_-") == ""
}

// Ours reports whether a call is to belay's MCP server, which has these tools. A model chooses
// the title of a command, so a title alone never counts.
func (r *Report) Ours(tools []string) bool {
	if r.Meta.MCP {
		return r.arg("server") == Server
	}
	return (r.Kind == "other" || r.Kind == "") && slices.ContainsFunc(tools, func(tool string) bool {
		return strings.HasPrefix(r.ID, "mcp_"+Server+"_"+tool+"__") || r.Name == "mcp__"+Server+"__"+tool || r.Name == Server+"_"+tool
	})
}
