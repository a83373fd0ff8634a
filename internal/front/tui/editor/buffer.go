package editor

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// A buffer is text and a cursor, which is a byte offset between two units.
type buffer struct {
	text   string
	cursor int
}

// units yields each unit from an offset on, with its own offset. A unit is what the
// cursor steps over: a grapheme or a paste marker.
func units(text string, from int) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for at := from; at < len(text); {
			unit, _ := ansi.FirstGraphemeCluster(text[at:], ansi.GraphemeWidth)
			if unit == markOpen {
				unit = text[at : at+strings.Index(text[at:], markClose)+1]
			}
			if !yield(at, unit) {
				return
			}
			at += len(unit)
		}
	}
}

func (b *buffer) splice(from, to int, text string) {
	b.text = b.text[:from] + text + b.text[to:]
	b.cursor = from + len(text)
	// The edit may have joined the graphemes on either side of the cursor.
	for at, unit := range units(b.text, b.lineStart()) {
		if at >= b.cursor {
			break
		}
		b.cursor = max(b.cursor, at+len(unit))
	}
}

func (b *buffer) lineStart() int { return strings.LastIndexByte(b.text[:b.cursor], '\n') + 1 }

func (b *buffer) lineEnd() int {
	line, _, _ := strings.Cut(b.text[b.cursor:], "\n")
	return b.cursor + len(line)
}

func (b *buffer) before() int {
	start := max(0, b.cursor-1)
	for at := range units(b.text[:b.cursor], b.lineStart()) {
		start = at
	}
	return start
}

func (b *buffer) after() int {
	for at, unit := range units(b.text, b.cursor) {
		return at + len(unit)
	}
	return b.cursor
}

// wordBefore is where the last run of matching units before the cursor starts.
func (b *buffer) wordBefore(is func(unit string) bool) int {
	start, inside := 0, false
	for at, unit := range units(b.text[:b.cursor], 0) {
		if is(unit) && !inside {
			start = at
		}
		inside = is(unit)
	}
	return start
}

func (b *buffer) wordAfter() int {
	inside := false
	for at, unit := range units(b.text, b.cursor) {
		if inside && !isWord(unit) {
			return at
		}
		inside = isWord(unit)
	}
	return len(b.text)
}

func isWord(unit string) bool {
	r, _ := utf8.DecodeRuneInString(unit)
	return unicode.IsLetter(r) || unicode.IsNumber(r) || isMarker(unit)
}

func isNotSpace(unit string) bool { return strings.TrimSpace(unit) != "" }
