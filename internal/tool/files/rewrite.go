package files

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// rewrite is the difference between two texts that the model wrote. It can be
// applied to the file's own form of the first, so that whatever the model left
// alone keeps its bytes.
type rewrite struct {
	old, new []string // Each text is split into lines, of which the last has no ending and may be empty.
	from     []int    // For each new line, from has the old line that it was, or -1.
}

func newRewrite(before, after string) rewrite {
	rw := rewrite{old: strings.Split(before, "\n"), new: strings.Split(after, "\n")}
	rw.from = make([]int, len(rw.new))
	var i, j int
	for _, d := range lcs.DiffLines(rw.old, rw.new) {
		for ; j < d.ReplStart; i, j = i+1, j+1 {
			rw.from[j] = i
		}
		rw.pair(d)
		i, j = d.End, d.ReplEnd
	}
	for ; j < len(rw.new); i, j = i+1, j+1 {
		rw.from[j] = i
	}
	return rw
}

// pair decides which lines of a changed block are old lines altered.
func (rw rewrite) pair(d lcs.Diff) {
	const lookAhead = 32 // The bound keeps a large block from costing its size squared.
	next := d.Start
	for j := d.ReplStart; j < d.ReplEnd; j++ {
		rw.from[j] = -1
		best, line := alike, sketchOf(rw.new[j])
		for i := next; i < min(d.End, next+lookAhead); i++ {
			if score := line.likeness(sketchOf(rw.old[i])); score > best {
				best, rw.from[j] = score, i
			}
		}
		next = max(next, rw.from[j]+1)
	}
}

// apply returns the new text in the form of raw, which has as many lines as the
// old. New lines get the ending given and, unless it is nil, indent's indentation.
func (rw rewrite) apply(raw, ending string, indent *indenter) string {
	rawLines := strings.Split(raw, "\n")
	var out strings.Builder
	for j := range rw.new {
		i, own, end := rw.from[j], "", ending
		if i >= 0 {
			own = rawLines[i]
			if i < len(rawLines)-1 {
				end = "\n"
				if rest, ok := strings.CutSuffix(own, "\r"); ok {
					own, end = rest, "\r\n"
				}
			}
		}
		out.WriteString(rw.line(j, own, indent))
		if j < len(rw.new)-1 {
			out.WriteString(end)
		}
	}
	return out.String()
}

// line returns new line j, given the file's form of the old line that it was.
func (rw rewrite) line(j int, own string, indent *indenter) string {
	i, now := rw.from[j], splitLine(rw.new[j])
	out := now
	if rw.new[j] != "" {
		out.indent = indent.convert(now.indent, j)
	}
	// A blank first or last line is only the edge of a longer one.
	edgeMoved := (i == 0) != (j == 0) || (i == len(rw.old)-1) != (j == len(rw.new)-1)
	if i >= 0 && (now.body != "" || !edgeMoved) {
		was, file := splitLine(rw.old[i]), splitLine(own)
		if now.indent == was.indent && indent.startsLine(i) == indent.startsLine(j) {
			out.indent = file.indent
		}
		if now.trail == was.trail {
			out.trail = file.trail
		}
		out.body = carryChange(file.body, was.body, now.body)
	}
	return out.indent + out.body + out.trail
}

// carryChange applies the change from was to now to the file's own line, which lines up with was rune by rune.
func carryChange(own, was, now string) string {
	if own == was {
		return now
	}
	var starts []int
	for at := range own {
		starts = append(starts, at)
	}
	starts = append(starts, len(own))

	var out strings.Builder
	runes, done := []rune(now), 0
	for _, d := range lcs.DiffRunes([]rune(was), runes) {
		out.WriteString(own[done:starts[d.Start]])
		out.WriteString(string(runes[d.ReplStart:d.ReplEnd]))
		done = starts[d.End]
	}
	return out.String() + own[done:]
}

// alike is the likeness above which two lines count as versions of one.
const alike = 0.4

// sketch is the set of a line's pairs of adjacent bytes, hashed.
type sketch [16]uint64

func sketchOf(line string) (s sketch) {
	var previous byte
	for _, b := range []byte(fold(line)) {
		h := (uint32(previous)<<8 | uint32(b)) * 2654435761 >> 22
		s[h/64] |= 1 << (h % 64)
		previous = b
	}
	return s
}

// likeness is Dice's coefficient, from 0 to 1.
func (s sketch) likeness(t sketch) float64 {
	var shared, total int
	for i := range s {
		shared += bits.OnesCount64(s[i] & t[i])
		total += bits.OnesCount64(s[i]) + bits.OnesCount64(t[i])
	}
	return 2 * float64(shared) / float64(max(total, 1))
}

// notFoundError says that the text to replace is not in the file.
type notFoundError string

func (e notFoundError) Error() string { return string(e) }

// missingText is a replacement whose old text is not in a file. The model knows the two texts as oldName and newName.
type missingText struct {
	name, old, new   string
	oldName, newName string
}

func (in editInput) notFound(text string) error {
	return notFound(missingText{name: in.Path, old: in.Old, new: in.New, oldName: "old_text", newName: "new_text"}, text)
}

// notFound shows the model what the file has in place of the old text, so that it
// can try again without another read.
func notFound(m missingText, text string) error {
	const maxShown, maxWidth = 20, 300
	text = unix(text)
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	old := strings.Split(strings.TrimSuffix(m.old, "\n"), "\n")

	msg := fmt.Appendf(nil, "%s is not in %s.", m.oldName, m.name)
	seemsMade := len(strings.TrimSpace(m.new)) > 8 && !strings.Contains(m.old, m.new) && strings.Contains(text, m.new)
	if !slices.ContainsFunc(old, lacksNumber) {
		msg = append(msg, " Leave out the line numbers that read adds."...)
	} else if seemsMade {
		msg = fmt.Appendf(msg, " %s is, so this edit may have been made already.", m.newName)
	}
	start, ok := nearest(lines, old)
	if !ok {
		return notFoundError(string(msg) + " Nothing there is close; read the file and copy the text exactly.")
	}
	end := min(start+len(old), len(lines))
	differs := max(start, 0)
	for differs < end && fold(lines[differs]) == fold(old[differs-start]) {
		differs++
	}
	from := max(0, start, min(differs-3, end-maxShown))
	show := func(line string) string { return line }
	if typed := strings.TrimSuffix(m.old, "\n"); !strings.Contains(text, typed) && strings.Contains(asSeen(text), asSeen(typed)) {
		msg = append(msg, " The file has text that only looks the same, so characters beyond ASCII are given here as JSON escapes."...)
		show = asEscapes
	}
	msg = append(msg, " Copy it exactly from the nearest text, where → is a tab:"...)
	for i := from; i < min(end, from+maxShown); i++ {
		line := show(excerpt([]byte(lines[i]), 0, maxWidth))
		msg = fmt.Appendf(msg, "\n%d\t%s", i+1, strings.ReplaceAll(line, "\t", "→"))
	}
	return notFoundError(msg)
}

func lacksNumber(line string) bool {
	number, _, ok := strings.Cut(strings.TrimLeft(line, " "), "\t")
	return !ok || number == "" || strings.Trim(number, "0123456789") != ""
}

// nearest returns where in lines old would best start, which may be before the
// first. Each line that is like one of old's longest votes for a start.
func nearest(lines, old []string) (start int, ok bool) {
	order := make([]int, len(old))
	for j := range order {
		order[j] = j
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(fold(old[b])) - len(fold(old[a])) })
	order = order[:min(len(order), 8)]
	probes := make([]sketch, len(order))
	for k, j := range order {
		probes[k] = sketchOf(old[j])
	}

	votes := make([]float64, len(old)+len(lines))
	for i, line := range lines {
		s := sketchOf(line)
		for k, j := range order {
			if score := s.likeness(probes[k]); score > alike {
				votes[len(old)+i-j] += score * score * float64(len(old[j]))
			}
		}
	}
	best := slices.Max(votes)
	return slices.Index(votes, best) - len(old), best > 0
}
