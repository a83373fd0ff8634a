package tui

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/front/paint"
	"github.com/belay/belay/internal/front/tui/transcript"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/model"
)

// list prints a table, or says that there is nothing to put in it.
func (a *app) list(title string, rows [][2]string, empty string, err error) (then, error) {
	return func() {
		if len(rows) > 0 {
			a.table(title, rows)
		} else if err == nil && empty != "" {
			a.t.Note("%s", empty)
		}
	}, err
}

func fileRows(files []service.File) (rows [][2]string) {
	for _, f := range files {
		if f.Reason != "" {
			f.Path += " (" + f.Reason + ")"
		}
		rows = append(rows, [2]string{f.Action, f.Path})
	}
	return rows
}

func (a *app) diff(argument string) {
	a.within(func(ctx context.Context, id string) (then, error) {
		turn, err := turnIn(argument)
		if err != nil {
			return nil, err
		}
		var patch strings.Builder
		left, err := a.Sessions.Diff(ctx, &patch, id, service.Diff{Turn: *cmp.Or(turn, new(0))})
		if err != nil {
			return nil, err
		}
		return func() {
			if patch.Len() == 0 {
				a.t.Note("There are no changes to show.")
			} else {
				a.t.Block(paint.Diff(patch.String(), a.t.Width, a.t.Theme)...)
			}
			if len(left) > 0 {
				a.table("Left out", fileRows(left))
			}
		}, nil
	})
}

func (a *app) undo(args string) {
	to, confirmed := strings.CutSuffix(args, "--yes")
	a.restore(func(ctx context.Context, id string) (service.Undone, error) {
		return a.Sessions.Undo(ctx, id, service.Undo{To: strings.TrimSpace(to), Yes: confirmed})
	})
}

func (a *app) redo(string) {
	a.restore(func(ctx context.Context, id string) (service.Undone, error) { return a.Sessions.Redo(ctx, id, false) })
}

func (a *app) restore(change func(ctx context.Context, id string) (service.Undone, error)) {
	id := a.id
	a.t.OwnUndo = true
	a.inOrder(func(ctx context.Context) (then, error) {
		var r service.Undone
		err := retryWhileBusy(func() (err error) {
			r, err = change(ctx, id)
			return err
		})
		if err != nil {
			return func() { a.t.OwnUndo = false }, err
		}
		verb, reverse := "Undid", "/redo"
		if r.Redo {
			verb, reverse = "Redid", "/undo"
		}
		title := fmt.Sprintf("%s turn %d; %s reverses that", verb, r.Turn, reverse)
		if !r.Whole() {
			title = fmt.Sprintf("%s turn %d, but not all of it", verb, r.Turn)
		}
		rows := fileRows(r.Files)
		for _, warning := range r.Warnings {
			rows = append(rows, [2]string{"note", warning})
		}
		if r.Unconfirmed {
			return func() {
				a.t.OwnUndo = false
				a.table("Nothing was undone: a scan inferred some of these changes, which may be yours. To confirm them, add --yes to /undo", rows)
			}, nil
		}
		return a.list(title, rows, fmt.Sprintf("%s turn %d, which leaves no file to change.", verb, r.Turn), nil)
	})
}

func (a *app) stats(string) {
	s := &a.t.State
	usage := func(u model.Usage) string {
		in := view.Tokens(u) - u.Output
		return fmt.Sprintf("%d tokens in, %d out\n%d read from the cache, %d written\ncost %s", in, u.Output, u.CacheRead, u.CacheWrite, transcript.Cost(u))
	}
	window := ""
	if a.next.Window > 0 {
		window = fmt.Sprint(" of ", a.next.Window)
	}
	a.table("Session "+a.id, [][2]string{
		{"model", a.modelName()},
		{"workspace", s.Settings.Dir},
		{"context", fmt.Sprint(a.t.Context(), " tokens", window)},
		{fmt.Sprint("turn ", s.Turn.Number), usage(s.Turn.Usage)},
		{"all turns", usage(s.Usage)},
	})
}

// gist is the first sentence of a description.
func gist(description string) string {
	first, _, _ := strings.Cut(strings.TrimSpace(description), "\n")
	first, _, _ = strings.Cut(first, ". ")
	return display.Line(strings.TrimSuffix(first, "."), 160)
}

// listTools prints the rows that a function makes of the session's tools.
func (a *app) listTools(title, empty string, rows func([]model.Tool) [][2]string) {
	exists, settings := a.t.State.Seq > 0, a.next.Settings
	a.within(func(ctx context.Context, id string) (_ then, err error) {
		var tools []model.Tool
		if exists {
			tools, err = a.Sessions.Tools(ctx, id)
		} else if a.Local != nil {
			tools, err = a.Local.ToolsWith(ctx, id, settings)
		}
		return a.list(title, rows(tools), empty, err)
	})
}

func (a *app) tools(string) {
	a.listTools("Tools", "There are no tools to list yet.", func(tools []model.Tool) (rows [][2]string) {
		for _, t := range tools {
			rows = append(rows, [2]string{t.Name, gist(t.Description)})
		}
		return rows
	})
}

func (a *app) skills(string) {
	if a.Local == nil {
		a.offeredSkills()
		return
	}
	dir := a.next.Dir
	a.within(func(context.Context, string) (then, error) {
		entries, err := a.Local.Machine.Terminal.Skills(dir)
		var rows [][2]string
		for _, e := range entries {
			about := gist(e.Description)
			if e.Err != nil {
				about = fmt.Sprintf("cannot load %s: %v", e.Path, e.Err)
			}
			rows = append(rows, [2]string{e.Name, about})
		}
		return a.list("Skills", rows, "No skills. Add one as .agents/skills/NAME/SKILL.md, here or in your home.", err)
	})
}

// offeredSkills reads a server's skills from the list that the model was given.
func (a *app) offeredSkills() {
	var rows [][2]string
	if i := strings.LastIndex(a.t.Instructions, "<skills>\n"); i >= 0 {
		list, _, _ := strings.Cut(a.t.Instructions[i:], "</skills>")
		for line := range strings.Lines(list) {
			if name, about, _ := strings.Cut(line, ": "); strings.HasPrefix(name, "- ") {
				rows = append(rows, [2]string{name[2:], gist(about)})
			}
		}
	}
	a.outcome(a.list("Skills", rows, "The server has offered this session no skills so far.", nil))
}

// offeredServers works out a server's MCP servers from the names of their tools.
func offeredServers(tools []model.Tool) (rows [][2]string) {
	counts := map[string]int{}
	for _, t := range tools {
		if parts := strings.SplitN(t.Name, "__", 3); len(parts) == 3 && parts[0] == "mcp" {
			counts[parts[1]]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		rows = append(rows, [2]string{name, view.Plural(counts[name], "tool")})
	}
	return rows
}

func (a *app) servers(string) {
	if a.Local == nil {
		a.listTools("MCP servers", "The server has offered this session no MCP tools so far.", offeredServers)
		return
	}
	dir := a.next.Dir
	a.within(func(ctx context.Context, _ string) (then, error) {
		servers, warnings, err := a.Local.Machine.MCP.Servers(ctx, dir)
		var rows [][2]string
		for _, s := range servers {
			about := append([]string{s.State + ", " + view.Plural(len(s.Tools), "tool")}, s.Problems...)
			rows = append(rows, [2]string{s.Name, strings.Join(about, "\n")})
		}
		for _, warning := range warnings {
			rows = append(rows, [2]string{"warning", warning})
		}
		return a.list("MCP servers", rows, "No MCP servers. Add them to mcp.json beside your config.toml, or to a project's .mcp.json.", err)
	})
}
