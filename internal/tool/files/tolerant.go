package files

import (
	"cmp"
	"iter"
	"slices"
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
			at += i
			if i < 0 || !yield(at) {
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
		startsMidLine := first.indent != "" && first.body != "" && at > 0 && hay[at-1] != '\n'
		endsMidLine := last.trail != "" && end < len(hay) && hay[end] != '\n'
		if startsMidLine || endsMidLine {
			continue
		}
		line += strings.Count(hay[found:at], "\n")
		found = at
		regions = append(regions, region{line: line})
	}
	if len(regions) != 1 {
		return regions
	}

	r := &regions[0]
	at, p, n := unfold(text, hay, found)
	r.start = at + len(p.indent) + n
	switch {
	case first.body == "":
		r.start += len(p.trail)
	case first.indent != "":
		r.start = at
	}
	at, p, n = unfold(text, hay, found+len(needle))
	r.end = at + len(p.indent) + n
	switch {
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

const tabWidth = 4

// indenter turns the model's indentation into the file's, going by the lines
// of a tolerant match. The nil value changes nothing.
type indenter struct {
	known   []level // The levels are sorted by the model's width.
	midLine bool    // The match begins after its line's indentation.

	tabs                bool // The file indents with tabs.
	modelStep, fileStep int  // Each step is the number of columns to a level.
}

// level is one line's indentation, as the model wrote it and as the file has it.
type level struct{ model, file string }

// newIndenter learns from the match at r, and widens r over its first line's
// indentation if the model left that much off every line. It reports false if
// the two nest their lines differently, as they then mean different things.
func newIndenter(text string, r *region, before, after string) (*indenter, bool) {
	if !isIndented(text) && !isIndented(before) {
		return nil, true // The file has no style to follow.
	}
	in := &indenter{}
	fileLines := strings.Split(unix(text[r.start:r.end]), "\n")
	lead := text[strings.LastIndexByte(text[:r.start], '\n')+1 : r.start]
	in.midLine = lead != ""
	for i, line := range strings.Split(before, "\n") {
		if p := splitLine(line); p.body != "" && in.startsLine(i) {
			in.known = append(in.known, level{p.indent, splitLine(fileLines[i]).indent})
		}
	}
	slices.SortStableFunc(in.known, func(a, b level) int { return width(a.model) - width(b.model) })
	for i := 1; i < len(in.known); i++ {
		a, b := in.known[i-1], in.known[i]
		if cmp.Compare(width(a.model), width(b.model)) != cmp.Compare(width(a.file), width(b.file)) {
			return nil, false
		}
	}

	in.tabs, in.fileStep = indentStyle(text)
	if n := len(in.known); n > 0 && in.known[n-1].file != "" {
		in.tabs = in.known[n-1].file[0] == '\t' // The region outweighs the rest of the file.
	}
	if in.tabs {
		in.fileStep = tabWidth
	}
	in.modelStep = in.guessStep(after)
	omitsLead := in.midLine && splitLine(before).indent == "" && before[0] != '\n'
	if omitsLead && in.convert("", 1) == lead {
		r.start -= len(lead)
		in.midLine = false
	}
	return in, true
}

// startsLine reports whether line n of the model's text starts a line of the file.
func (in *indenter) startsLine(n int) bool { return in == nil || n > 0 || !in.midLine }

// convert returns the file's form of the indentation of the model's line n.
func (in *indenter) convert(indent string, n int) string {
	if in == nil || !in.startsLine(n) {
		return indent
	}
	var base level
	for i, l := range in.known {
		if i == 0 || width(l.model) <= width(indent) {
			base = l
		}
	}
	extra := width(indent) - width(base.model)
	if extra == 0 {
		return base.file
	}
	// What is left over after whole levels is alignment, and stays as it is.
	columns := max(0, width(base.file)+extra/in.modelStep*in.fileStep+extra%in.modelStep)
	if in.tabs {
		return strings.Repeat("\t", columns/tabWidth) + strings.Repeat(" ", columns%tabWidth)
	}
	return strings.Repeat(" ", columns)
}

// guessStep returns the columns to a level in the model's text.
func (in *indenter) guessStep(after string) int {
	var low, high level
	if len(in.known) > 0 {
		low, high = in.known[0], in.known[len(in.known)-1]
	}
	if span := width(high.file) - width(low.file); span > 0 {
		return max(1, (width(high.model)-width(low.model))*in.fileStep/span)
	}
	if high.model == high.file && high.file != "" {
		return in.fileStep
	}
	// One level is known. Steps away from it in the new text say more than its
	// own depth does, since the model may have left off some of that.
	var steps []int
	for line := range strings.SplitSeq(after, "\n") {
		if p := splitLine(line); p.body != "" {
			step := width(p.indent) - width(high.model)
			steps = append(steps, max(step, -step))
		}
	}
	switch {
	case slices.Contains(steps, 2):
		return 2
	case slices.Contains(steps, 4):
		return 4
	case high.file != "":
		return max(2, width(high.model)*in.fileStep/width(high.file))
	}
	return in.fileStep
}

// indentStyle reports whether most indented lines start with a tab, and the
// commonest step between lines indented with spaces.
func indentStyle(text string) (tabs bool, step int) {
	var steps [9]int
	var balance, previous int
	for line := range strings.SplitSeq(unix(text), "\n") {
		p := splitLine(line)
		switch {
		case p.body == "":
			continue
		case strings.HasPrefix(p.indent, "\t"):
			balance++
		case len(p.indent) > 1: // A single space belongs to a block comment.
			balance--
			if d := len(p.indent) - previous; d > 1 && d < len(steps) {
				steps[d]++
			}
		}
		previous = width(p.indent)
	}
	return balance > 0, cmp.Or(slices.Index(steps[:], slices.Max(steps[:])), tabWidth)
}

func isIndented(text string) bool {
	return splitLine(text).indent != "" || strings.Contains(text, "\n ") || strings.Contains(text, "\n\t")
}

func width(indent string) int {
	return len(indent) + (tabWidth-1)*strings.Count(indent, "\t")
}
