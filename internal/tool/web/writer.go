package web

import (
	"slices"
	"strings"
	"unicode"
)

// gap is the space between two pieces of text. Of several in a row, only the widest is written.
type gap int

const (
	noGap gap = iota
	space
	lineBreak
	blankLine
)

// writer lays out Markdown. It holds gaps and marks back until text follows, so empty elements leave nothing.
type writer struct {
	strings.Builder
	pending gap
	margin  string // The margin starts each line inside a list or a quote.
	written string // This is the margin of the line that was written last.
	bullet  string // The next line starts with the bullet, if there is one, in place of the margin.
	opening string // These marks go before the next text.
}

func (w *writer) gap(g gap) { w.pending = max(w.pending, g) }

// put writes text of one line as it stands.
func (w *writer) put(text string) {
	startsLine := w.Len() == 0 || w.pending >= lineBreak
	switch {
	case w.Len() == 0:
	case w.pending == blankLine && w.bullet == "":
		shorter := slices.MinFunc([]string{w.written, w.margin}, func(a, b string) int { return len(a) - len(b) })
		w.WriteString("\n" + strings.TrimRight(shorter, " ") + "\n")
	case w.pending == blankLine && w.written == "":
		w.WriteString("\n\n") // A list starts here. Its items follow each other without blank lines.
	case w.pending >= lineBreak:
		w.WriteByte('\n')
	case w.pending == space:
		w.WriteByte(' ')
	}
	if startsLine {
		w.WriteString(w.lineStart())
		w.written, w.bullet = w.margin, ""
	}
	w.WriteString(w.opening)
	w.WriteString(text)
	w.pending, w.opening = noGap, ""
}

// lineStart is the margin, with any bullet laid over its start.
func (w *writer) lineStart() string { return w.bullet + w.margin[len(w.bullet):] }

// words writes running text, in which any white space is one space.
func (w *writer) words(text string) {
	text = strings.ReplaceAll(text, "\u200b", "") // A space of no width marks where a long word may be broken.
	text = strings.ReplaceAll(text, "\u00ad", "") // So does the soft hyphen.
	if strings.TrimLeftFunc(text, unicode.IsSpace) != text {
		w.gap(space)
	}
	if line := oneLine(text); line != "" {
		w.put(line)
	}
	if strings.TrimRightFunc(text, unicode.IsSpace) != text {
		w.gap(space)
	}
}

// between writes two marks around whatever inside writes, or nothing if it writes nothing.
func (w *writer) between(opening, closing string, inside func()) {
	before, length := w.opening, w.Len()
	w.opening += opening
	inside()
	if w.Len() == length {
		w.opening = before
		return
	}
	w.WriteString(closing)
}

// indented has the lines that inside writes start with more of a margin, and the first with a bullet if one is given.
func (w *writer) indented(margin, bullet string, inside func()) {
	outerMargin, outerBullet, length := w.margin, w.bullet, w.Len()
	if bullet != "" {
		w.bullet = w.lineStart() + bullet
	}
	w.margin += margin
	inside()
	w.margin = outerMargin
	if w.Len() == length {
		w.bullet = outerBullet
	}
}
