// Package display shows a session to a person, as plain scrolling text, and makes text safe
// for a terminal. It lays out the items of package view, and reads no events itself.
package display

import (
	"fmt"
	"strings"
	"unicode"
)

// Safe makes text harmless to a terminal. Control characters other than line
// feed and tab become visible, and so do those that reorder text.
func Safe(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '\n' || r == '\t':
			b.WriteRune(r)
		case r < ' ':
			b.WriteRune('␀' + r)
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Line is [Safe] text on one line of at most width characters.
func Line(text string, width int) string {
	text = strings.ToValidUTF8(text[:min(len(text), 8*width)], "")
	runes := []rune(Safe(strings.Join(strings.Fields(text), " ")))
	if len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return string(runes)
}
