package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/front/paint"
	"github.com/belay/belay/internal/front/tui/editor"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/session"
)

// need is what a slash command cannot do without.
type need int

const (
	nothing need = iota
	aTurn        // A turn has begun at some time.
	noTurn       // A turn has begun at some time, and none is open now.
)

type command struct {
	name, argument, help string
	needs                need
	run                  func(a *app, argument string)
}

func commands() []command {
	return []command{
		{"help", "", "list commands and keys", nothing, (*app).help},
		{"model", "[NAME]", "choose the next turn's model", nothing, (*app).model},
		{"compact", "", "summarise before the next request", aTurn, (*app).compact},
		{"clear", "", "start a new session", nothing, func(a *app, _ string) { a.switchTo(service.NewID()) }},
		{"resume", "[ID]", "open another session", nothing, (*app).resume},
		{"fork", "[TURN]", "go on in a copy of this session", aTurn, (*app).fork},
		{"diff", "[TURN]", "show what the agent has changed", aTurn, (*app).diff},
		{"undo", "[TURN] [--yes]", "take back the last turn's changes", noTurn, (*app).undo},
		{"redo", "", "reverse the last undo", noTurn, (*app).redo},
		{"stats", "", "show tokens and cost", aTurn, (*app).stats},
		{"tools", "", "list the model's tools", nothing, (*app).tools},
		{"skills", "", "list the skills", nothing, (*app).skills},
		{"mcp", "", "list the MCP servers", nothing, (*app).servers},
		{"exit", "", "leave; the session is kept", nothing, func(a *app, _ string) { a.screen.leave() }},
	}
}

func completions() (all []editor.Command) {
	for _, c := range commands() {
		all = append(all, editor.Command{Name: c.name, Help: c.help})
	}
	return all
}

// parseCommand does not take text that begins with a path, such as /etc/hosts, for a command.
func parseCommand(text string) (name, argument string, ok bool) {
	rest, ok := strings.CutPrefix(text, "/")
	name, argument, _ = strings.Cut(rest, " ")
	return name, strings.TrimSpace(argument), ok && !strings.ContainsAny(name, "/.\n")
}

func (a *app) command(name, argument string) {
	all := commands()
	i := slices.IndexFunc(all, func(c command) bool { return c.name == name })
	switch c, turn := all[max(0, i)], a.t.State.Turn; {
	case i < 0:
		a.t.Fail("There is no command /%s; /help lists them.", name)
	case c.argument == "" && argument != "":
		a.t.Fail("/%s takes no argument.", name)
	case c.needs != nothing && turn.Number == 0:
		a.t.Note("/%s has nothing to work on before the first prompt.", name)
	case c.needs == noTurn && turn.Open:
		a.t.Fail("Let the turn end before /%s, or interrupt it with esc.", name)
	default:
		c.run(a, argument)
	}
}

func (a *app) help(string) {
	var rows [][2]string
	for _, c := range commands() {
		rows = append(rows, [2]string{strings.TrimSpace("/" + c.name + " " + c.argument), c.help})
	}
	a.table("Commands", rows)
	a.table("Keys", [][2]string{
		{"enter", "send; during a turn, steer it"},
		{"tab", "during a turn, queue the next"},
		{"ctrl+j", "new line; also shift+enter"},
		{"↑ ↓", "earlier prompts"},
		{"@file", "complete a path; an image is attached"},
		{"!command", "run it yourself; !! keeps it from the model"},
		{"ctrl+o", "unfold or fold reasoning and output"},
		{"esc", "interrupt"},
		{"ctrl+c", "clear the text; twice, exit"},
	})
}

// table prints names and what they are. Both may come from outside.
func (a *app) table(title string, rows [][2]string) {
	theme, column := a.t.Theme, 0
	for i, row := range rows {
		rows[i][0] = paint.Safe(strings.ReplaceAll(row[0], "\n", " "))
		column = min(max(column, paint.Width(rows[i][0])), a.t.Width/3)
	}
	lines := a.t.Hang("", theme.Bold, theme.Bold, title)
	for _, row := range rows {
		name := row[0]
		if paint.Width(name) > column {
			lines = append(lines, a.t.Hang("  ", theme.Accent, theme.Accent, name)...)
			name = ""
		}
		lines = append(lines, a.t.Hang("  "+name+strings.Repeat(" ", column-paint.Width(name)+2), theme.Accent, "", row[1])...)
	}
	a.t.Block(lines...)
}

const menuHint = "type to narrow · ↑↓ and enter · esc goes back"

func (a *app) model(name string) {
	if name == "" {
		m := &menu{title: "Choose a model, or type any PROVIDER/ID", hint: menuHint, free: true, chosen: a.model}
		for i, name := range a.next.Models {
			m.items = append(m.items, item{value: name, label: name})
			if name == a.next.Model {
				m.items[i].detail, m.selected = "current", i
			}
		}
		a.menu = m
		return
	}
	sofar, flags := a.t.State.Settings, a.Settings.Switch(a.next.Model, name)
	a.within(func(_ context.Context, id string) (then, error) {
		next, err := a.choices(sofar, a.flagsFor(id, flags, sofar.Dir != ""))
		if err = cmp.Or(flags.Check("setting"), err); err != nil {
			return nil, err
		}
		return func() {
			a.Settings, a.next = flags, next
			a.t.Note("Your next prompt goes to %s.", name)
		}, nil
	})
}

func (a *app) compact(string) {
	a.within(func(ctx context.Context, id string) (then, error) { return nil, a.Sessions.Compact(ctx, id, a.By) })
}

func (a *app) resume(id string) {
	dir := a.next.Dir
	a.within(func(ctx context.Context, current string) (then, error) {
		if id != "" {
			if _, err := a.Sessions.Glance(ctx, id); err != nil {
				return nil, err
			}
			return func() { a.switchTo(id) }, nil
		}
		all, err := a.Sessions.Sessions(ctx, 500)
		var here, elsewhere []item
		for _, s := range all {
			it := item{s.ID, cmp.Or(s.Title, s.ID), s.Status + " · " + ago(time.Since(s.Updated))}
			switch {
			case s.Task || s.ID == current:
			case s.Dir == dir:
				here = append(here, it)
			default:
				it.detail += " · " + s.Dir
				elsewhere = append(elsewhere, it)
			}
		}
		return func() {
			if items := append(here, elsewhere...); len(items) > 0 {
				a.menu = &menu{title: "Open a session", hint: menuHint, items: items, chosen: a.switchTo}
			} else if err == nil {
				a.t.Note("There is no other session.")
			}
		}, err
	})
}

func ago(d time.Duration) string {
	switch {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%dm ago", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh ago", d/time.Hour)
	}
	return fmt.Sprintf("%dd ago", d/(24*time.Hour))
}

func (a *app) fork(argument string) {
	a.within(func(ctx context.Context, id string) (then, error) {
		turn, err := turnIn(argument)
		if err == nil {
			id, _, err = a.Sessions.Fork(ctx, id, service.Fork{Turn: turn}) // Only a copy of the workspace can lack files.
		}
		if err != nil {
			return nil, err
		}
		return func() { a.switchTo(id) }, nil
	})
}

// turnIn reads a turn's number, or gives nil if there is none.
func turnIn(argument string) (turn *int, _ error) {
	n, err := strconv.Atoi(argument)
	if argument == "" {
		return turn, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%w turn %q: give its number", session.ErrInvalid, argument)
	}
	return &n, nil
}
