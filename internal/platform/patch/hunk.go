package patch

import (
	"fmt"
	"slices"
	"strings"
)

// maxHunks bounds those of one file, since each may be tried against all that follow it.
const maxHunks = 300

// Hunk replaces some lines. They have no endings.
type Hunk struct {
	Anchors  []string // These lines come before it, outermost first.
	Old, New []string // Both have the context.
	AtEnd    bool     // AtEnd ends where the file does.
}

// Hunks reads the body of an update. It gives none if nothing would change.
func Hunks(body string) ([]Hunk, error) {
	var hunks []Hunk
	var anchors, lines []string
	finish := func(atEnd bool) {
		if lines = withoutLastBlanks(lines); len(lines) > 0 {
			hunks = append(hunks, newHunk(anchors, lines, atEnd))
			anchors, lines = nil, nil
		}
	}
	for line := range strings.SplitSeq(body, "\n") {
		switch {
		case strings.HasPrefix(line, "@@"):
			finish(false)
			if text := anchor(line); text != "" {
				anchors = append(anchors, text)
			}
		case strings.TrimSpace(line) == endOfFile && line[0] != ' ':
			finish(true)
		case strings.HasPrefix(line, `\ No newline`): // The file's last line ends as it did.
		case line == "" || strings.ContainsRune(" +-", rune(line[0])):
			lines = append(lines, line)
		default:
			return nil, fmt.Errorf(`each line must start with " " (context), "-", "+" or "@@", and %.80q does not`, line)
		}
	}
	finish(false)
	if len(hunks) > maxHunks {
		return nil, fmt.Errorf("it has %d hunks, and may have %d; send several patches", len(hunks), maxHunks)
	}
	if !slices.ContainsFunc(hunks, func(h Hunk) bool { return !slices.Equal(h.Old, h.New) }) {
		return nil, nil
	}
	return hunks, nil
}

// anchor leaves out the line numbers of a unified diff, which models seldom get right.
func anchor(line string) string {
	text := strings.TrimSpace(strings.TrimPrefix(line, "@@"))
	if numbers, rest, _ := strings.Cut(text, "@@"); strings.Trim(numbers, "0123456789+-, ") == "" {
		return strings.TrimSpace(rest)
	}
	return strings.TrimSpace(strings.TrimSuffix(text, "@@"))
}

func newHunk(anchors, lines []string, atEnd bool) Hunk {
	h := Hunk{Anchors: anchors, AtEnd: atEnd}
	for _, line := range lines {
		if line == "" { // A blank line of context often loses its space.
			line = " "
		}
		if line[0] != '+' {
			h.Old = append(h.Old, line[1:])
		}
		if line[0] != '-' {
			h.New = append(h.New, line[1:])
		}
	}
	return h
}
