package files

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/platform/patch"
)

// applyHunks changes a text by all of some hunks, or says why one has no sure place in it.
func applyHunks(name, text string, hunks []patch.Hunk) (changed, report string, err error) {
	// A last line with no ending is lent one, since the format cannot say that it has none.
	lent := text != "" && !strings.HasSuffix(text, "\n")
	if lent {
		text += endingAt(text, len(text))
	}
	if forms := formsIn(text); forms != nil {
		hunks = slices.Clone(hunks)
		for i, h := range hunks {
			hunks[i].Old, hunks[i].New = forms.lines(h.Old), forms.lines(h.New)
		}
	}
	file := newPatchedFile(name, text)
	places, err := file.placeAll(hunks)
	if err != nil {
		return "", "", err
	}

	var out strings.Builder
	var regions []region
	done := 0
	for _, p := range places {
		r := region{start: file.offsets[p.line], end: file.offsets[p.line+len(p.Old)], line: p.line + 1}
		replacement, err := file.replacement(p, r)
		if err != nil {
			return "", "", err
		}
		out.WriteString(text[done:r.start])
		out.WriteString(replacement)
		done = r.end
		regions = append(regions, r)
	}
	out.WriteString(text[done:])

	changed = out.String()
	if rest, ok := strings.CutSuffix(changed, "\n"); ok && lent {
		changed = strings.TrimSuffix(rest, "\r")
	}
	report = fmt.Sprintf("Edited %s at %s.", name, lineList(slices.Values(regions)))
	if slices.ContainsFunc(places, func(p placed) bool { return p.isLoose }) {
		report += " Some lines matched only with spacing and quotes ignored; the file's own were kept."
	}
	return changed, report, nil
}

// patchedFile is a text whose every line has an ending.
type patchedFile struct {
	name, text string

	exact   []string // The lines are here as the model sees them.
	folded  []string // The lines are here as a tolerant match compares them.
	offsets []int    // Each line starts at an offset, and the last offset is the text's end.
}

func newPatchedFile(name, text string) *patchedFile {
	f := &patchedFile{name: name, text: text, offsets: []int{0}}
	for line := range strings.Lines(text) {
		f.offsets = append(f.offsets, f.offsets[len(f.offsets)-1]+len(line))
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		f.exact = append(f.exact, shown(line))
		f.folded = append(f.folded, fold(line))
	}
	return f
}

// placed is a hunk and the index of the line at which it starts.
type placed struct {
	patch.Hunk
	line    int
	isLoose bool
}

func (p placed) end() int { return p.line + len(p.Old) }

// placeAll finds each hunk after the one before, and gives them in the file's order.
// A hunk that could as well go elsewhere is refused, where other agents take the first place.
func (f *patchedFile) placeAll(hunks []patch.Hunk) (places []placed, _ error) {
	from := 0
	for i, h := range hunks {
		if i > 0 {
			h = withoutSharedAnchors(h, hunks[i-1])
		}
		p, found := f.find(h, from)
		isOutOfOrder := !found
		if isOutOfOrder {
			h = hunks[i]
			p, found = f.find(h, 0)
		}
		if !found {
			return nil, f.notFound(i, h)
		}
		other, hasOther := f.find(h, p.line+1)
		isAsGood := hasOther && other.line != p.line && other.isLoose == p.isLoose
		if isAsGood && (isOutOfOrder || !f.rulesOut(hunks[i+1:], p, other)) {
			return nil, fmt.Errorf("hunk %d matches %s at lines %d and %d; add context, or name the enclosing function after @@", i+1, f.name, p.line+1, other.line+1)
		}
		places = append(places, p)
		from = p.end()
	}

	slices.SortStableFunc(places, func(a, b placed) int { return cmp.Compare(a.line, b.line) })
	for i := 1; i < len(places); i++ {
		if places[i].line < places[i-1].end() && !shareContext(&places[i-1], &places[i]) {
			return nil, fmt.Errorf("two hunks change %s at line %d; make them one", f.name, places[i].line+1)
		}
	}
	return places, nil
}

// shareContext separates two hunks that overlap only in lines that they leave as they are, and reports whether it could.
func shareContext(a, b *placed) bool {
	for b.line < a.end() {
		switch {
		case len(b.Old) > 0 && len(b.New) > 0 && b.Old[0] == b.New[0]:
			b.Old, b.New = b.Old[1:], b.New[1:]
			b.line++
		case len(a.Old) > 0 && len(a.New) > 0 && a.Old[len(a.Old)-1] == a.New[len(a.New)-1]:
			a.Old, a.New = a.Old[:len(a.Old)-1], a.New[:len(a.New)-1]
		default:
			return false
		}
	}
	return true
}

// withoutSharedAnchors drops the anchors that a hunk repeats from the one before it, since the search is past them already.
func withoutSharedAnchors(h, previous patch.Hunk) patch.Hunk {
	for _, anchor := range previous.Anchors {
		if len(h.Old) == 0 || len(h.Anchors) == 0 || h.Anchors[0] != anchor {
			break
		}
		h.Anchors = h.Anchors[1:]
	}
	return h
}

// rulesOut reports whether the later hunks fit after a hunk's first place, and not after its second.
func (f *patchedFile) rulesOut(later []patch.Hunk, first, second placed) bool {
	fitAfter := func(p placed) (found bool) {
		for _, h := range later {
			if p, found = f.find(withoutSharedAnchors(h, p.Hunk), p.end()); !found {
				return false
			}
		}
		return true
	}
	return !fitAfter(second) && fitAfter(first)
}

// find gives a hunk's first place from a line on. An exact match is better than
// a tolerant one, unless an anchor has said where to look.
func (f *patchedFile) find(h patch.Hunk, from int) (_ placed, found bool) {
	from, isAnchored, found := f.afterAnchors(h.Anchors, from)
	switch {
	case !found:
		return placed{}, false
	case len(h.Old) == 0 && isAnchored && !h.AtEnd:
		return placed{Hunk: h, line: from + 1}, true
	case len(h.Old) == 0:
		return placed{Hunk: h, line: len(f.exact)}, len(h.Anchors) == 0 || h.AtEnd
	case h.AtEnd:
		from = max(from, len(f.exact)-len(h.Old))
	}
	exact := indexLines(f.exact, h.Old, from)
	if exact >= 0 && !isAnchored {
		return placed{Hunk: h, line: exact}, true
	}
	folded := make([]string, len(h.Old))
	for i, line := range h.Old {
		folded[i] = fold(line)
	}
	line := indexLines(f.folded, folded, from)
	return placed{Hunk: h, line: line, isLoose: line != exact}, line >= 0
}

// afterAnchors gives the line of the last anchor, each being looked for from the one before.
// An anchor that is nowhere in the file is passed over, since the context alone may still be enough.
func (f *patchedFile) afterAnchors(anchors []string, from int) (line int, isAnchored, found bool) {
	for _, anchor := range anchors {
		want := fold(anchor)
		fits := func(line string) bool { return line == want }
		if !slices.ContainsFunc(f.folded, fits) {
			fits = func(line string) bool { return strings.Contains(line, want) }
		}
		if !slices.ContainsFunc(f.folded, fits) {
			continue
		}
		at := slices.IndexFunc(f.folded[min(from, len(f.folded)):], fits)
		if at < 0 {
			return 0, false, false
		}
		from, isAnchored = from+at, true
	}
	return from, isAnchored, true
}

func indexLines(lines, run []string, from int) int {
	for i := from; i+len(run) <= len(lines); i++ {
		if slices.Equal(lines[i:i+len(run)], run) {
			return i
		}
	}
	return -1
}

// replacement gives a hunk's new lines in the file's own form.
func (f *patchedFile) replacement(p placed, r region) (string, error) {
	before, after := joinLines(p.Old), joinLines(p.New)
	var indent *indenter
	if p.isLoose && before != "" {
		var isAlike bool
		if indent, isAlike = newIndenter(f.text, &r, before, after); !isAlike {
			return "", fmt.Errorf("a hunk nests its lines otherwise than %s does at line %d; copy their indentation exactly", f.name, r.line)
		}
	}
	raw := f.text[r.start:r.end]
	return newRewrite(before, after).apply(raw, usualEnding(raw, endingAt(f.text, r.start)), indent), nil
}

func joinLines(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}

func (f *patchedFile) notFound(i int, h patch.Hunk) error {
	if len(h.Old) == 0 || len(f.exact) == 0 {
		return fmt.Errorf("hunk %d has no place in %s; give it lines of the file as context", i+1, f.name)
	}
	if _, isElsewhere := f.find(patch.Hunk{Old: h.Old}, 0); isElsewhere {
		return fmt.Errorf("the lines of hunk %d are in %s, but not after its @@ line, or not at the end if it says so; read the file and place it again", i+1, f.name)
	}
	return notFound(missingText{name: f.name, old: joinLines(h.Old), new: joinLines(h.New), oldName: fmt.Sprint("the old text of hunk ", i+1), newName: "Its new text"}, f.text)
}
