// Package paint turns text into lines for a terminal. It does no I/O, and knows nothing of sessions.
//
// No line that it returns is wider than the width asked for, and each closes
// the styles that it opens, so any of them can be printed alone.
package paint

// Theme is the styles in which things are drawn. Its colours are the terminal's own 16, so they
// follow the person's palette. The zero Theme has no styles at all.
type Theme struct {
	Dim, Bold, Italic, Inverse, Accent, Good, Bad, Warn Pen

	underline, strike                   Pen
	tint, added, removed, code, keyword Pen // These are plain when there is no colour.
}

// NewTheme returns the theme for a dark or a light background. Without colour
// it keeps bold, faint, italic and underline.
func NewTheme(dark, colour bool) Theme {
	t := Theme{Dim: "2", Bold: "1", Italic: "3", Accent: "1", Bad: "1", Warn: "1", underline: "4", strike: "9", Inverse: "7", keyword: "1"}
	if !colour {
		return t
	}
	t.Good, t.Bad, t.keyword = "32", "31", "35"
	// Cyan and yellow wash out on white, and blue is lost on black.
	t.Accent, t.Warn = "34", "35"
	if dark {
		t.Accent, t.Warn = "36", "33"
	}
	t.tint, t.added, t.removed, t.code = t.Accent, t.Good, t.Bad, t.Warn
	return t
}

// A Pen is the parameters of an SGR sequence. The zero Pen leaves text as it is.
type Pen string

const reset = "\x1b[m"

// And gives a pen that does what both do.
func (p Pen) And(q Pen) Pen {
	if p == "" || q == "" {
		return p + q
	}
	return p + ";" + q
}

// Draw styles a piece of one line.
func (p Pen) Draw(text string) string {
	if p == "" || text == "" {
		return text
	}
	return "\x1b[" + string(p) + "m" + text + reset
}
