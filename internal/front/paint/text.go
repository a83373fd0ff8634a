package paint

import (
	"iter"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/belay/belay/internal/front/display"
)

// Safe makes text from outside fit to be styled: control characters become
// visible, CRLF becomes LF, and a tab four spaces.
func Safe(text string) string {
	for i := range len(text) {
		if c := text[i]; c > '~' || c < ' ' && c != '\n' {
			return display.Safe(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\t", "    "))
		}
	}
	return text
}

// Width is how many cells a line takes.
func Width(line string) int {
	n := 0
	for _, w := range cells(line) {
		n += w
	}
	return n
}

// Wrap breaks text into lines, between words where it can. Colours and other
// SGR styles are kept and carried over each break, so pass text from outside
// through [Safe] before styling it. Any other control sequence becomes visible.
func Wrap(text string, width int) []string {
	return fold(styledOnly(text), width, true)
}

// Cut returns the start of text's first line, with "…" if there was more. It
// treats sequences as [Wrap] does.
func Cut(text string, width int) string {
	if width < 1 {
		return ""
	}
	line, rest, _ := strings.Cut(styledOnly(text), "\n")
	if rest == "" && Width(line) <= width {
		return fold(line, width, false)[0]
	}
	end, used := 0, 0
	for cell, w := range cells(line) {
		used += w
		if used >= width {
			break
		}
		end += len(cell)
	}
	return fold(line[:end]+"…", width, false)[0]
}

// sgr returns the length of the SGR sequence that s starts with, or 0.
func sgr(s string) int {
	params, ok := strings.CutPrefix(s, "\x1b[")
	if rest := strings.TrimLeft(params, "0123456789;:"); ok && strings.HasPrefix(rest, "m") {
		return len(s) - len(rest) + 1
	}
	return 0
}

// styledOnly is [Safe] for all but SGR sequences.
func styledOnly(text string) string {
	var b strings.Builder
	start := 0
	for i := 0; i < len(text); i++ {
		if text[i] != '\x1b' {
			continue
		}
		if n := sgr(text[i:]); n > 0 {
			b.WriteString(Safe(text[start:i]) + text[i:i+n])
			start = i + n
		}
	}
	return b.String() + Safe(text[start:])
}

// cells yields each grapheme and SGR sequence of s, with its width.
func cells(s string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for rest := s; rest != ""; {
			cell, w := rest[:1], 1
			if rest[0] == '\x1b' {
				cell, w = rest[:max(1, sgr(rest))], 0
			} else if rest[0] > '~' || len(rest) > 1 && rest[1] > '~' {
				cell, w = ansi.FirstGraphemeCluster(rest, ansi.GraphemeWidth)
			}
			if !yield(cell, w) {
				return
			}
			rest = rest[len(cell):]
		}
	}
}

// fold breaks text that is already safe, between words or at the very edge.
func fold(text string, width int, words bool) []string {
	var rows []string
	for line := range strings.SplitSeq(text, "\n") {
		rows = appendRows(rows, line, max(1, width), words)
	}
	return carryStyles(rows)
}

func appendRows(rows []string, line string, width int, words bool) []string {
	var row []byte
	used := 0
	gap, usedAtGap := 0, 0 // They mark the last place where the row may break.
	begun, broken := false, false
	for cell, w := range cells(line) {
		if w > width {
			cell, w = "…", 1
		}
		space := words && cell == " "
		isWide := words && w > 1
		if space && begun || isWide {
			gap, usedAtGap = len(row), used
		}
		for used+w > width {
			if usedAtGap == 0 {
				gap, usedAtGap = len(row), used
			}
			rows = append(rows, string(row[:gap]))
			if words {
				rows[len(rows)-1] = strings.TrimRight(rows[len(rows)-1], " ")
			}
			row, used = row[gap:], used-usedAtGap
			gap, usedAtGap, broken = 0, 0, true
		}
		if space && broken && used == 0 {
			continue
		}
		row = append(row, cell...)
		used += w
		if space && begun {
			gap, usedAtGap = len(row), used
		}
		begun = begun || !space && w > 0
	}
	if broken && used == 0 {
		rows[len(rows)-1] += string(row)
		return rows
	}
	return append(rows, string(row))
}

// carryStyles closes the styles that are open at the end of a row, and opens
// them again on the next.
func carryStyles(rows []string) []string {
	const most = 256 // This bound in bytes keeps text that never resets its style from taking quadratic time.
	open := ""
	for i, row := range rows {
		rows[i] = open + row
		for at := range len(row) {
			if row[at] != '\x1b' {
				continue
			}
			switch seq := row[at : at+sgr(row[at:])]; {
			case seq == reset || seq == "\x1b[0m":
				open = ""
			case len(open) > most:
				open = seq
			default:
				open += seq
			}
		}
		if open != "" {
			rows[i] += reset
		}
	}
	return rows
}

// Hang puts first before the first row and rest before the others.
func Hang(rows []string, first, rest string) []string {
	for i := range rows {
		rows[i] = first + rows[i]
		first = rest
	}
	return rows
}

// fit cuts the rows that a very narrow terminal leaves no room for.
func fit(rows []string, width int) []string {
	for i, row := range rows {
		if Width(row) > width {
			rows[i] = Cut(row, width)
		}
	}
	return rows
}
