package files

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/tool"
)

type editInput struct {
	Path       string `json:"path"`
	Old        string `json:"old_text"`
	New        string `json:"new_text"`
	ReplaceAll bool   `json:"replace_all"`
}

// region is a part of a file's text, in bytes, that matches old_text.
type region struct {
	start, end int
	line       int // The region starts on this line, counted from 1.
}

func prepareEdit(in editInput) (tool.Action, error) {
	switch {
	case in.Old == "":
		return tool.Action{}, errors.New("old_text is empty; to insert, give a neighbouring line in both old_text and new_text, and to create a file, use write")
	case in.Old == in.New:
		return tool.Action{}, errors.New("old_text and new_text are identical; put the changed text in new_text")
	case unix(in.Old) == unix(in.New):
		return tool.Action{}, errors.New("old_text and new_text differ only in line endings, which edit keeps; convert them with bash")
	}
	in.Old, in.New = unix(in.Old), unix(in.New)
	return change{name: in.Path, apply: in.apply}.action()
}

func (in editInput) apply(doc document, exists bool) (text, report string, err error) {
	if !exists {
		return "", "", fmt.Errorf("%s does not exist; check the path, or create the file with write", in.Path)
	}
	if doc.text == "" {
		return "", "", fmt.Errorf("%s is empty; fill it with write", in.Path)
	}
	// The read tool does not show that the last line has no ending, so the line is lent one.
	text = doc.text
	lent := strings.TrimRight(text, "\r\n") == text && strings.HasSuffix(in.Old, "\n") && strings.TrimSpace(in.Old) != ""
	if lent {
		text += endingAt(text, len(text))
	}
	plain := unix(text)
	in = in.inFormOf(plain)
	if strings.Contains(plain, in.Old) {
		text, report, err = in.replaceExact(text, findExact(text, in.Old, !in.ReplaceAll))
	} else {
		text, report, err = in.replaceTolerant(text)
	}
	if err != nil {
		return "", "", err
	}
	if rest, ok := strings.CutSuffix(text, "\n"); ok && lent {
		text = strings.TrimSuffix(rest, "\r")
	}
	if text == doc.text {
		return "", "", fmt.Errorf("this would leave %s as it is, since old_text matches only when spacing, quotes and the last line ending are ignored; read the file and copy old_text exactly", in.Path)
	}
	if in.ReplaceAll {
		report += in.otherFormNote(text)
	}
	return text, report, nil
}

func (in editInput) replaceExact(text string, regions iter.Seq[region]) (string, string, error) {
	count := 0
	for range regions {
		count++
	}
	if count > 1 && !in.ReplaceAll {
		return "", "", fmt.Errorf("old_text occurs %d times in %s, at %s; add surrounding lines to pick one, or set replace_all", count, in.Path, lineList(regions))
	}
	rw := newRewrite(in.Old, in.New)
	var out strings.Builder
	var done, line int
	var ending string
	for r := range regions {
		if r.line != line { // The ending is found once for a line, which may be long and full of matches.
			line, ending = r.line, endingAt(text, r.start)
		}
		raw := text[r.start:r.end]
		out.WriteString(text[done:r.start])
		out.WriteString(rw.apply(raw, usualEnding(raw, ending), nil))
		done = r.end
		if out.Len() > sizeLimit(in.Path) {
			return "", "", tooLarge(in.Path, "would be")
		}
	}
	out.WriteString(text[done:])
	if count > 1 {
		return out.String(), fmt.Sprintf("Edited %s in %d places, at %s.", in.Path, count, lineList(regions)), nil
	}
	return out.String(), fmt.Sprintf("Edited %s at %s.", in.Path, lineList(regions)), nil
}

func (in editInput) replaceTolerant(text string) (string, string, error) {
	regions := findTolerant(text, in.Old)
	if len(regions) > 1 {
		return "", "", fmt.Errorf("old_text is not in %s exactly, and matches at %s when spacing and quotes are ignored; read the file and copy the one you mean exactly", in.Path, lineList(slices.Values(regions)))
	}
	if len(regions) == 0 {
		return "", "", in.notFound(text)
	}
	r := regions[0]
	indent, ok := newIndenter(text, &r, in.Old, in.New)
	if !ok {
		return "", "", in.notFound(text)
	}
	raw := text[r.start:r.end]
	replacement := newRewrite(in.Old, in.New).apply(raw, usualEnding(raw, endingAt(text, r.start)), indent)
	report := fmt.Sprintf("Edited %s at %s. old_text matched only with spacing and quotes ignored; the file's own were kept.", in.Path, lineList(slices.Values(regions)))
	return text[:r.start] + replacement + text[r.end:], report, nil
}

// findExact finds old, whose endings are LF, whatever the endings of text.
// Matches that overlap count when the question is whether one is unique.
// There may be millions, so they are not kept.
func findExact(text, old string, overlap bool) iter.Seq[region] {
	plain := unix(text)
	// advance moves an offset in text over n bytes of plain.
	advance := func(at, n int) int {
		if len(plain) == len(text) {
			return at + n
		}
		for range n {
			if strings.HasPrefix(text[at:], "\r\n") {
				at++
			}
			at++
		}
		return at
	}
	step := len(old)
	if overlap {
		step = 1
	}
	return func(yield func(region) bool) {
		r, last := region{line: 1}, 0
		for at := range occurrences(plain, old, step) {
			r.line += strings.Count(plain[last:at], "\n")
			r.start = advance(r.start, at-last)
			last = at
			r.end = advance(r.start, len(old))
			if !yield(r) {
				return
			}
		}
	}
}

// endingAt returns the ending of the line at an offset, or of the line before
// it if it has none.
func endingAt(text string, at int) string {
	end := strings.LastIndexByte(text[:at], '\n')
	if i := strings.IndexByte(text[at:], '\n'); i >= 0 {
		end = at + i
	}
	if end > 0 && text[end-1] == '\r' {
		return "\r\n"
	}
	return "\n"
}

// lineList names the first few lines on which regions start.
func lineList(regions iter.Seq[region]) string {
	var lines []string
	for r := range regions {
		if n := strconv.Itoa(r.line); !slices.Contains(lines, n) {
			if len(lines) == 10 {
				return "lines " + strings.Join(lines, ", ") + " and later"
			}
			lines = append(lines, n)
		}
	}
	if len(lines) == 1 {
		return "line " + lines[0]
	}
	return "lines " + strings.Join(lines, ", ")
}
