package files

import (
	"iter"
	"strings"
	"unicode/utf8"
)

// parts is a line without its ending. A blank line is all indent.
type parts struct{ indent, body, trail string }

func splitLine(line string) parts {
	rest := strings.TrimLeft(line, " \t")
	body := strings.TrimRight(rest, " \t")
	return parts{line[:len(line)-len(rest)], body, rest[len(body):]}
}

// fold returns what of a line a tolerant match compares: its body, with plain
// characters for those that models mistype. It has one rune for each in the body.
func fold(line string) string { return strings.Map(plainForm, splitLine(line).body) }

// plainForm gives the character that a model is likely to type for r.
func plainForm(r rune) rune {
	switch r {
	case '‘', '’', '‚', '‛':
		return '\''
	case '“', '”', '„', '‟':
		return '"'
	case '‐', '‑', '‒', '–', '—', '−':
		return '-'
	case '\u00a0', '\u2009', '\u202f':
		return ' '
	}
	return visible(r)
}

func foldLines(text string) string {
	var out strings.Builder
	for line := range strings.SplitSeq(unix(text), "\n") {
		out.WriteString(fold(line))
		out.WriteByte('\n')
	}
	return out.String()[:out.Len()-1]
}

// occurrences yields the offsets of sub in s that are at least step apart.
func occurrences(s, sub string, step int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := 0; at < len(s); at += step {
			i := strings.Index(s[at:], sub)
			if at += i; i < 0 || !yield(at) {
				return
			}
		}
	}
}

// findTolerant finds old in text with both folded. Only a sole match has
// offsets, as no other is ever replaced.
func findTolerant(text, old string) []region {
	hay, needle := foldLines(text), foldLines(old)
	if strings.TrimSpace(needle) == "" {
		return nil
	}
	lines := strings.Split(old, "\n")
	first, last := splitLine(lines[0]), splitLine(lines[len(lines)-1])

	var regions []region
	line, found := 1, 0
	for at := range occurrences(hay, needle, 1) {
		// Space around old stands for the edge of a line: "  x = 1" is not in "max = 1".
		end := at + len(needle)
		if first.indent != "" && first.body != "" && at > 0 && hay[at-1] != '\n' ||
			last.trail != "" && end < len(hay) && hay[end] != '\n' {
			continue
		}
		line, found = line+strings.Count(hay[found:at], "\n"), at
		regions = append(regions, region{line: line})
	}
	if len(regions) != 1 {
		return regions
	}

	r := &regions[0]
	at, p, n := unfold(text, hay, found)
	switch r.start = at + len(p.indent) + n; {
	case first.body == "":
		r.start += len(p.trail)
	case first.indent != "":
		r.start = at
	}
	at, p, n = unfold(text, hay, found+len(needle))
	switch r.end = at + len(p.indent) + n; {
	case last == parts{}:
		r.end = at
	case n == len(p.body):
		r.end += len(p.trail)
	}
	return regions
}

// unfold maps an offset in the folded text back to text. It returns where the
// line starts, the line, and the offset in its body.
func unfold(text, folded string, offset int) (start int, line parts, n int) {
	before := folded[:offset]
	for range strings.Count(before, "\n") {
		start += strings.IndexByte(text[start:], '\n') + 1
	}
	raw, _, ended := strings.Cut(text[start:], "\n")
	if ended {
		raw = strings.TrimSuffix(raw, "\r")
	}
	line = splitLine(raw)
	for range before[strings.LastIndexByte(before, '\n')+1:] {
		_, size := utf8.DecodeRuneInString(line.body[n:])
		n += size
	}
	return start, line, n
}
