package tui

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/front/tui/transcript"
	"github.com/belay/belay/internal/settings/config"
)

// View draws the live region. No rule lies above the cursor: a terminal that
// is made narrower would wrap the rule, and the region would lose its place.
func (a *app) View() tea.View {
	now, theme := time.Now(), a.t.Theme
	above := slices.Concat(a.t.Live(now), a.state(now), transcript.Last(a.t.Queue(), 5), []string{""})
	rows := max(1, min(12, a.screen.height/2))
	anchor := len(above) > 1 && a.menu == nil && a.editor.Text() == ""
	a.editor.SetPlaceholder(a.placeholder(), anchor)
	input, cursor := a.editor.View(a.t.Width, rows, theme)
	if a.menu != nil {
		input, cursor = a.menu.view(a.t.Layout, rows)
	}
	status := a.t.Status(shortName(a.modelName()), a.next.Window)
	if a.quitting() {
		status = theme.Warn.Draw("Press ctrl+c again to exit.")
	}
	lines := slices.Concat(above, input, []string{theme.Dim.Draw(strings.Repeat("─", a.t.Width)), status})
	cursor.Y += len(above)
	return a.screen.view(lines, &cursor, anchor)
}

// placeholder says what typing would do.
func (a *app) placeholder() string {
	switch {
	case a.asking != nil && a.asking.Kind != "":
		return "Your answer"
	case a.t.State.Turn.Open:
		return "Type to steer this turn, or to queue the next"
	case a.Local == nil:
		return "Ask anything · / for commands"
	}
	return "Ask anything · / for commands · @ for files"
}

// state says what the session waits for.
func (a *app) state(now time.Time) (lines []string) {
	theme := a.t.Theme
	switch {
	case a.asking != nil && a.menu == nil:
		lines = append([]string{""}, a.drawApproval()...)
	case a.asking != nil:
	case a.stalled():
		what := "Input is queued, and nobody runs it."
		if a.standing.Status == "crashed" {
			what = "This turn's process has died."
		} else if a.t.State.Turn.Open {
			what = "This turn is parked."
		}
		lines = append([]string{""}, a.t.Hang("■ ", theme.Warn, theme.Warn, what+" Enter carries on, and esc ends it.")...)
	case a.t.State.Turn.Open:
		lines = []string{"", a.t.Activity(now)}
		if a.editor.Text() != "" {
			lines = append(lines, theme.Dim.Draw("  enter steers this turn · tab queues the next"))
		}
	}
	if s := a.shell; s != nil {
		lines = slices.Concat(lines, []string{"", a.t.Busy(theme.Bold.Draw(display.Line(s.script, 40)), s.began, now)}, s.recent(a.t))
	}
	return lines
}

// modelName names the model of the turn that runs, or else of the next turn.
func (a *app) modelName() string {
	agent, name := a.next.Agent, a.next.Model
	if s := &a.t.State; s.Turn.Open {
		agent, name = s.Settings.Agent, s.Turn.Model
	}
	name = strings.TrimSpace(agent + " " + name)
	if a.Local == nil {
		return cmp.Or(name, "the server's model")
	}
	return name
}

// shortName leaves out the folder of a model's file, which would crowd out its name.
func shortName(model string) string {
	if config.LoadsFile(model) && strings.HasSuffix(model, ".gguf") {
		return "llama/" + path.Base(model)
	}
	return model
}

// greet heads a session's transcript.
func (a *app) greet(isNew bool) {
	theme, s := a.t.Theme, a.next
	place := s.Dir
	if home := a.screen.env.Get("HOME"); a.Local == nil {
		place = strings.TrimSpace(a.Server + " " + place)
	} else if rest, ok := strings.CutPrefix(place+"/", home+"/"); ok && home != "" {
		place = strings.TrimSuffix("~/"+rest, "/")
	}
	facts := []string{"session " + a.id}
	if isNew {
		facts[0] = "new session"
	}
	if s.Approve != "" {
		facts = append(facts, "approve "+s.Approve, "sandbox "+s.Sandbox)
	}
	about := strings.Join(facts, " · ")
	switch {
	case isNew && a.Local == nil:
		about += "\nctrl+j for a new line · /help"
	case isNew:
		about += "\nctrl+j for a new line · ! runs a command · /help"
	}
	a.t.Block(append(a.t.Hang("belay  ", theme.Accent.And(theme.Bold), theme.Bold, place), a.t.Hang("       ", theme.Dim, theme.Dim, about)...)...)
	for _, warning := range s.Warnings {
		a.warn(warning)
	}
}
