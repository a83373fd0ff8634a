package paint

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Diff draws a unified diff. Long lines wrap, and text that is no part of a
// diff is shown as it is, so that nothing is hidden from whoever approves it.
func Diff(patch string, width int, t Theme) []string {
	var rows []string
	for _, f := range parsePatch(patch) {
		if len(rows) > 0 {
			rows = append(rows, "")
		}
		if f.name != "" {
			rows = append(rows, fold(f.title(t), width, true)...)
		}
		rows = append(rows, f.body(width, t)...)
	}
	return fit(rows, width)
}

func (t Theme) sign(sign byte) Pen {
	switch sign {
	case '+':
		return t.added
	case '-':
		return t.removed
	case '@', '\\':
		return t.Dim
	}
	return ""
}

func (f *patchFile) title(t Theme) string {
	title := t.Bold.Draw(strings.ReplaceAll(Safe(f.name), "\n", "␊"))
	for _, sign := range []byte("+-") {
		n := 0
		for _, l := range f.lines {
			if l.sign == sign {
				n++
			}
		}
		if n > 0 {
			title += " " + t.sign(sign).Draw(fmt.Sprintf("%c%d", sign, n))
		}
	}
	if len(f.notes) > 0 {
		title += " " + t.Dim.Draw("("+Safe(strings.Join(f.notes, ", "))+")")
	}
	return title
}

func (f *patchFile) body(width int, t Theme) (rows []string) {
	// A CR is worth showing only where some lines lack it.
	mixed := slices.ContainsFunc(f.lines, func(l patchLine) bool { return l.number > 0 && !strings.HasSuffix(l.text, "\r") })
	digits := 2
	for i, l := range f.lines {
		if !mixed {
			l.text = strings.TrimSuffix(l.text, "\r")
		}
		f.lines[i].text = Safe(l.text)
		digits = max(digits, len(strconv.Itoa(l.number)))
	}
	blank := strings.Repeat(" ", digits+3)
	others := pairs(f.lines)
	for i, l := range f.lines {
		ink := t.sign(l.sign)
		switch l.sign {
		case 0:
			rows = append(rows, fold(l.text, width, true)...)
		case '@':
			rows = append(rows, Cut(ink.Draw(strings.TrimRight(blank[4:]+"⋮   "+l.text, " ")), width))
		case '\\':
			rows = append(rows, Hang(fold(ink.Draw(l.text), width-len(blank), true), blank, blank)...)
		default:
			number, text := blank[3:], ink.Draw(l.text)
			if l.number > 0 {
				number = t.Dim.Draw(fmt.Sprintf("%*d", digits, l.number))
			}
			if j, ok := others[i]; ok {
				text = stress(l.text, f.lines[j].text, ink, t)
			}
			sign := " " + ink.Draw(string(l.sign)) + " "
			rows = append(rows, Hang(fold(text, width-len(blank), false), number+sign, blank)...)
		}
	}
	return rows
}

// pairs matches the lines of each run of removals with as many additions after it, both ways.
func pairs(lines []patchLine) map[int]int {
	others := map[int]int{}
	end := func(i int, sign byte) int {
		for i < len(lines) && lines[i].sign == sign {
			i++
		}
		return i
	}
	for i := 0; i < len(lines); {
		middle := end(i, '-')
		next := end(middle, '+')
		if n := middle - i; n == next-middle {
			for ; i < middle; i++ {
				others[i], others[i+n] = i+n, i
			}
		}
		i = max(next, i+1)
	}
	return others
}

// stress marks the words between the start and the end that text shares with
// other, unless they share so little that the marks would be noise.
func stress(text, other string, ink Pen, t Theme) string {
	a, b := words(text), words(other)
	start, end := 0, len(text)
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		start, a, b = start+len(a[0]), a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		end, a, b = end-len(a[len(a)-1]), a[:len(a)-1], b[:len(b)-1]
	}
	shared := strings.TrimSpace(text[:start] + text[end:])
	if 3*len(shared) < max(len(strings.TrimSpace(text)), len(strings.TrimSpace(other))) {
		return ink.Draw(text)
	}
	return ink.Draw(text[:start]) + ink.And(t.Inverse).Draw(text[start:end]) + ink.Draw(text[end:])
}

// words splits text into ASCII words and single graphemes.
func words(text string) (all []string) {
	start, at, inside := 0, 0, false
	for cell := range cells(text) {
		letter := len(cell) == 1 && inWord(rune(cell[0]))
		if letter && inside {
			all = all[:len(all)-1]
		} else {
			start = at
		}
		at, inside = at+len(cell), letter
		all = append(all, text[start:at])
	}
	return all
}
