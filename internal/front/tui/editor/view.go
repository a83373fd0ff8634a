package editor

import (
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/internal/front/paint"
)

const gutter = 2 // This many cells come before the text.

// A row is the part of the text on one line of the screen.
type row struct {
	start, end int
	wrapped    bool
}

// SetPlaceholder sets what is shown while there is no text. With ownCursor, a cursor is
// drawn on the placeholder, for when the terminal's cursor is elsewhere.
func (e *Editor) SetPlaceholder(placeholder string, ownCursor bool) {
	e.placeholder, e.ownCursor = placeholder, ownCursor
}

// View draws the text after a "› " prompt, with no border, and the popup below
// it, in at most maxRows lines. Longer text scrolls.
func (e *Editor) View(width, maxRows int, t paint.Theme) (lines []string, cursor tea.Position) {
	e.room = max(1, width-gutter-1) // The cursor needs a cell after a full row.
	maxRows = max(1, maxRows)
	rows := e.layout()
	y, x := e.locate(rows)

	spare := max(maxRows-len(rows), maxRows/2)
	below := e.popup.view(width, spare, t)
	if e.notice != "" {
		below = paint.Wrap(t.Warn.Draw(e.notice), width)
		below = below[:min(len(below), spare)]
	}
	shown := min(len(rows), maxRows-len(below))
	e.top = max(min(e.top, y, len(rows)-shown), y-shown+1)

	for i := e.top; i < e.top+shown; i++ {
		mark := " "
		switch {
		case i == 0:
			mark = t.Accent.Draw("›")
		case i == e.top:
			mark = t.Dim.Draw("↑")
		case i == e.top+shown-1 && i < len(rows)-1:
			mark = t.Dim.Draw("↓")
		}
		lines = append(lines, paint.Cut(mark+" "+e.draw(rows[i], t), width))
	}
	return append(lines, below...), tea.Position{X: max(0, min(gutter+x, width-1)), Y: y - e.top}
}

func (e *Editor) draw(r row, t paint.Theme) string {
	if e.text == "" {
		text, under := paint.Cut(e.placeholder, e.room), 0
		if e.ownCursor {
			_, under = utf8.DecodeRuneInString(text)
		}
		return t.Inverse.Draw(text[:under]) + t.Dim.Draw(text[under:])
	}
	var b strings.Builder
	for _, unit := range units(e.text[:r.end], r.start) {
		if isMarker(unit) {
			b.WriteString(t.Accent.Draw(e.glyphs(unit)))
		} else {
			b.WriteString(e.glyphs(unit))
		}
	}
	return b.String()
}

// glyphs is how a unit is shown.
func (e *Editor) glyphs(unit string) string {
	switch {
	case isMarker(unit):
		unit = e.label(unit)
	case unit == "\t":
		unit = paint.Safe(unit)
	}
	if paint.Width(unit) > e.room {
		return paint.Cut(unit, e.room)
	}
	return unit
}

func (e *Editor) width(unit string) int { return paint.Width(e.glyphs(unit)) }

// layout wraps the text between words. Unlike paint.Wrap it drops no space,
// since the cursor may stand on any of them.
func (e *Editor) layout() (rows []row) {
	start, used := 0, 0
	gap, usedAtGap := 0, 0 // They mark the last place where the row may break.
	for at, unit := range units(e.text, 0) {
		if unit == "\n" {
			rows = append(rows, row{start, at, false})
			start, used, usedAtGap = at+1, 0, 0
			continue
		}
		w := e.width(unit)
		for used+w > e.room {
			if unit == " " && used == e.room {
				break // The space hangs in the cursor's spare cell.
			}
			if usedAtGap == 0 || w > 1 {
				gap, usedAtGap = at, used
			}
			rows = append(rows, row{start, gap, true})
			start, used, usedAtGap = gap, used-usedAtGap, 0
		}
		used += w
		if unit == " " || w > 1 {
			gap, usedAtGap = at+len(unit), used
		}
	}
	if used > e.room {
		rows = append(rows, row{start, len(e.text), true})
		start = len(e.text)
	}
	return append(rows, row{start, len(e.text), false})
}

// locate finds the cursor's row and column.
func (e *Editor) locate(rows []row) (y, x int) {
	for y+1 < len(rows) && rows[y+1].start <= e.cursor {
		y++
	}
	for _, unit := range units(e.text[:e.cursor], rows[y].start) {
		x += e.width(unit)
	}
	return y, x
}
