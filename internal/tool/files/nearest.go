package files

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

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

// missingText is a replacement whose old text is not in a file. The last two fields are what the model knows the texts as.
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
	if !slices.ContainsFunc(old, lacksNumber) {
		msg = append(msg, " Leave out the line numbers that read adds."...)
	} else if len(strings.TrimSpace(m.new)) > 8 && !strings.Contains(m.old, m.new) && strings.Contains(text, m.new) {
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
