package tui

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/internal/front/display"
	"github.com/belay/belay/internal/front/paint"
	"github.com/belay/belay/internal/front/tui/transcript"
)

// menu asks for one of its items, which typing narrows down, or for a line of text.
type menu struct {
	title, hint string
	items       []item
	chosen      func(value string)

	free          bool // Text that matches no item is an answer.
	optional      bool // Empty text is an answer too.
	secret        bool
	aboutApproval bool

	text     string
	selected int
}

type item struct{ value, label, detail string }

func (m *menu) matches() []item {
	words := strings.Fields(strings.ToLower(m.text))
	found := slices.DeleteFunc(slices.Clone(m.items), func(it item) bool {
		all := strings.ToLower(it.value + " " + it.label + " " + it.detail)
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(all, word) })
	})
	if i := slices.IndexFunc(found, func(it item) bool { return it.value == m.text }); i > 0 {
		found[0], found[i] = found[i], found[0]
	} else if text := strings.TrimSpace(m.text); i < 0 && m.free && text != "" && len(found) > 0 {
		found = append(found, item{text, text, "as typed"}) // Otherwise a name that is part of another could not be chosen.
	}
	return found
}

// key takes any key but Esc, which is for the caller to act on.
func (m *menu) key(k tea.KeyPressMsg) (choice string, done bool) {
	found := m.matches()
	switch k.String() {
	case "enter":
		if len(found) > 0 {
			return found[m.selected].value, true
		}
		text := strings.TrimSpace(m.text)
		return text, m.free && (text != "" || m.optional)
	case "up", "ctrl+p":
		m.selected = max(0, m.selected-1)
	case "down", "ctrl+n", "tab":
		m.selected = max(0, min(len(found)-1, m.selected+1))
	case "backspace", "ctrl+h":
		_, size := utf8.DecodeLastRuneInString(m.text)
		m.text, m.selected = m.text[:len(m.text)-size], 0
	case "ctrl+w", "alt+backspace":
		m.text, m.selected = m.text[:strings.LastIndexByte(strings.TrimRight(m.text, " "), ' ')+1], 0
	case "ctrl+u":
		m.text, m.selected = "", 0
	default:
		m.text, m.selected = m.text+k.Text, 0
	}
	return "", false
}

func (m *menu) paste(text string) {
	m.text, m.selected = m.text+strings.Join(strings.Fields(text), " "), 0
}

func (m *menu) view(layout transcript.Layout, rows int) (lines []string, cursor tea.Position) {
	theme, text := layout.Theme, m.text
	if m.secret {
		text = strings.Repeat("•", min(24, len(text)))
	}
	// A stand-in for the cursor keeps a space at the end from being wrapped away.
	typed := transcript.Last(paint.Wrap(paint.Safe(text)+"_", layout.Width-2), 4)
	typed[len(typed)-1] = strings.TrimSuffix(typed[len(typed)-1], "_")
	lines = append(layout.Hang("", theme.Bold, theme.Bold, m.title), paint.Hang(typed, theme.Accent.Draw("› "), "  ")...)
	cursor = tea.Position{X: paint.Width(lines[len(lines)-1]), Y: len(lines) - 1}

	found, column := m.matches(), 0
	for _, it := range found {
		column = min(max(column, paint.Width(display.Line(it.label, 200))), layout.Width/2)
	}
	rows = max(1, rows-3)
	first := max(0, m.selected-rows+1)
	for i, it := range found[first:min(len(found), first+rows)] {
		label := display.Line(it.label, 200)
		if it.detail != "" {
			label = paint.Cut(label, column)
			label += strings.Repeat(" ", max(0, column-paint.Width(label)))
		}
		label = "    " + label
		if first+i == m.selected {
			label = theme.Accent.Draw("  ▸" + label[3:])
		}
		lines = append(lines, label+"  "+theme.Dim.Draw(display.Line(it.detail, 200)))
	}
	hint := m.hint
	if len(found) > rows {
		hint = fmt.Sprintf("%d of %d · %s", m.selected+1, len(found), hint)
	} else if len(found) == 0 && !m.free {
		hint = "nothing matches"
	}
	return append(lines, layout.Hang("  ", theme.Dim, theme.Dim, hint)...), cursor
}
