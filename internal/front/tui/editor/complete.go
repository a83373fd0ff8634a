package editor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/internal/front/paint"
)

const popupRows = 8

// A popup offers endings for the word before the cursor.
type popup struct {
	word   string // word includes its "@" or "/".
	items  []item
	chosen int
}

type item struct{ name, help string }

// found is the answer of [Options.Files] for a word.
type found struct {
	word  string
	names []string
}

// Completing reports whether the popup is open.
func (e *Editor) Completing() bool { return len(e.popup.items) > 0 }

// complete brings the popup up to date after an edit.
func (e *Editor) complete() tea.Cmd {
	start := e.wordBefore(isNotSpace)
	word, old := e.text[start:e.cursor], e.popup
	e.popup = popup{word: word}
	switch files := e.options.Files; {
	case strings.ContainsFunc(word, unicode.IsSpace) || strings.Contains(word, markOpen):
	case start == 0 && strings.HasPrefix(word, "/"):
		e.popup.items = commands(e.options.Commands, word[1:])
	case files != nil && strings.HasPrefix(word, "@"):
		// Keep what still matches until the answer comes, or the list would flicker.
		if strings.HasPrefix(old.word, "@") {
			e.popup.items = slices.DeleteFunc(old.items, func(it item) bool { return !Resembles(it.name, word[1:]) })
		}
		return func() tea.Msg { return found{word, files(word[1:])} }
	}
	return nil
}

// commands returns the command named by query, then those that start with it, then those that contain it.
func commands(all []Command, query string) []item {
	var exact, starts, contains []item
	for _, c := range all {
		name := strings.TrimPrefix(c.Name, "/")
		switch it := (item{"/" + name, c.Help}); {
		case name == query:
			exact = append(exact, it)
		case strings.HasPrefix(name, query):
			starts = append(starts, it)
		case strings.Contains(name, query):
			contains = append(contains, it)
		}
	}
	return slices.Concat(exact, starts, contains)
}

// Resembles reports whether name has the letters of query, in order.
func Resembles(name, query string) (ok bool) {
	name = strings.ToLower(name)
	for _, r := range strings.ToLower(query) {
		_, name, ok = strings.Cut(name, string(r))
		if !ok {
			return false
		}
	}
	return true
}

func (e *Editor) offer(f found) {
	if f.word != e.popup.word {
		return
	}
	p := popup{word: f.word}
	for i, name := range f.names {
		p.items = append(p.items, item{name: name})
		if e.popup.chosen > 0 && name == e.popup.items[e.popup.chosen].name {
			p.chosen = i
		}
	}
	e.popup = p
}

// choose takes the keys of an open popup.
func (e *Editor) choose(key string) (tea.Cmd, Event) {
	p, n := &e.popup, len(e.popup.items)
	if n == 0 {
		return nil, NotMine
	}
	switch key {
	case "up", "ctrl+p", "shift+tab":
		p.chosen = (p.chosen + n - 1) % n
	case "down", "ctrl+n":
		p.chosen = (p.chosen + 1) % n
	case "esc":
		*p = popup{}
	case "tab", "enter":
		return e.accept(key == "enter")
	default:
		return nil, NotMine
	}
	return nil, Nothing
}

// accept puts the chosen item in the text. Enter also submits a command, or a
// name that was already typed in full.
func (e *Editor) accept(enter bool) (tea.Cmd, Event) {
	word, text := e.popup.word, e.popup.items[e.popup.chosen].name
	e.popup = popup{}
	if word[0] == '@' {
		text = Mention(text)
	}
	submit := enter && (word[0] == '/' || text == word)
	if !submit && !strings.HasSuffix(text, "/") {
		text += " "
	}
	e.replace(e.cursor-len(word), e.cursor, clean(text))
	if submit {
		return nil, Submitted
	}
	return e.complete(), Nothing
}

// Mention is how completion names a file in the text: "@" and its path, quoted
// as in Go if it has spaces, quotes or anything unprintable.
func Mention(path string) string {
	if quoted := strconv.Quote(path); quoted[1:len(quoted)-1] != path || strings.Contains(path, " ") {
		return "@" + quoted
	}
	return "@" + path
}

func (p popup) view(width, room int, t paint.Theme) (lines []string) {
	shown := min(len(p.items), room, popupRows)
	first := max(0, min(p.chosen-shown/2, len(p.items)-shown))
	column := 0
	for _, it := range p.items {
		if it.help != "" {
			column = max(column, paint.Width(it.name))
		}
	}
	for i := first; i < first+shown; i++ {
		name, note := strings.ReplaceAll(paint.Safe(p.items[i].name), "\n", "␊"), paint.Safe(p.items[i].help)
		if i == p.chosen && shown < len(p.items) && note == "" {
			note = fmt.Sprintf("%d/%d", i+1, len(p.items))
		}
		line := tail(name, width-gutter-2)
		if i == p.chosen {
			line = t.Accent.Draw("▸ " + line)
		} else {
			line = "  " + line
		}
		if note != "" {
			line += strings.Repeat(" ", max(0, column-paint.Width(name))+2) + t.Dim.Draw(note)
		}
		lines = append(lines, paint.Cut("  "+line, width))
	}
	return lines
}

// tail keeps the end of a long path, where the file's own name is.
func tail(path string, width int) string {
	left := paint.Width(path)
	if left <= width {
		return path
	}
	for at, unit := range units(path, 0) {
		if left < width {
			return "…" + path[at:]
		}
		left -= paint.Width(unit)
	}
	return "…"
}
