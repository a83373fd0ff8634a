// Package patch reads the format of apply_patch, on which OpenAI's models are trained:
//
//	*** Begin Patch
//	*** Update File: main.go
//	@@ func main() {
//	-	old()
//	+	new()
//	*** End Patch
//
// It has no line numbers. A hunk is placed by its context, and by the anchors after "@@".
package patch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Op is what a patch does to a file.
type Op string

// The operations, by the words that head their sections.
const (
	Add    Op = "*** Add File:"
	Update Op = "*** Update File:"
	Delete Op = "*** Delete File:"
)

const (
	begin     = "*** Begin Patch"
	end       = "*** End Patch"
	moveTo    = "*** Move to:"
	endOfFile = "*** End of File"
)

// maxSections is the most files that one patch may name.
const maxSections = 200

// Section is the part of a patch that is about one file.
type Section struct {
	Op     Op
	Path   string
	MoveTo string // MoveTo is set if an update also renames the file.
	Body   string // Body is an added file's content, or an update's text for [Hunks].
}

// Parse splits a patch into its sections, and checks their form.
func Parse(text string) ([]Section, error) {
	lines, err := between(strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n"))
	if err != nil {
		return nil, err
	}
	var sections []Section
	var bodies [][]string
	for _, line := range lines {
		section, isHeading := heading(line)
		last := len(sections) - 1
		switch {
		case isHeading:
			sections = append(sections, section)
			bodies = append(bodies, nil)
		case last < 0 && strings.TrimSpace(line) == "", line == begin, line == end: // Several patches may have been joined.
		case last < 0:
			return nil, fmt.Errorf("%.80q comes before any file; start each with %q, %q or %q and its path", line, Add, Update, Delete)
		case strings.HasPrefix(line, moveTo) && sections[last].Op == Update:
			sections[last].MoveTo = strings.TrimSpace(line[len(moveTo):])
		default:
			bodies[last] = append(bodies[last], line)
		}
	}
	if len(sections) == 0 || len(sections) > maxSections {
		return nil, fmt.Errorf("the patch names %d files, and must name from 1 to %d", len(sections), maxSections)
	}
	for i := range sections {
		if err := sections[i].fill(withoutLastBlanks(bodies[i])); err != nil {
			return nil, fmt.Errorf("%s %s: %w", sections[i].Op, sections[i].Path, err)
		}
	}
	return sections, nil
}

// Paths lists the files that a patch has sections for, whether or not it is well formed.
func Paths(text string) (paths []string) {
	for line := range strings.Lines(text) {
		if s, isHeading := heading(line); isHeading && !slices.Contains(paths, s.Path) {
			paths = append(paths, s.Path)
		}
	}
	return paths
}

// between gives the lines within a patch's first and last, leaving out any fence or here-document around it.
func between(lines []string) ([]string, error) {
	first, last := -1, -1
	for i, line := range lines {
		switch line = strings.TrimRight(line, " \t"); {
		case first < 0 && strings.TrimSpace(line) == begin:
			first = i
		case first >= 0 && line == end:
			last = i
		}
	}
	if first < 0 {
		return nil, fmt.Errorf("the patch must start with the line %q", begin)
	}
	if last < 0 {
		return nil, fmt.Errorf("the patch must end with the line %q, and may have been cut off", end)
	}
	for _, line := range lines[last+1:] {
		if _, isHeading := heading(line); isHeading {
			return nil, fmt.Errorf("%.80q comes after the last %q, so the patch may have been cut off", line, end)
		}
	}
	return lines[first+1 : last], nil
}

func heading(line string) (Section, bool) {
	for _, op := range []Op{Add, Update, Delete} {
		if path, ok := strings.CutPrefix(line, string(op)); ok {
			return Section{Op: op, Path: strings.TrimSpace(path)}, true
		}
	}
	return Section{}, false
}

// withoutLastBlanks drops the empty lines that only part one section or hunk from the next.
func withoutLastBlanks(lines []string) []string {
	for len(lines) > 0 && lines[len(lines)-1] == "" {
		lines = lines[:len(lines)-1]
	}
	return lines
}

func (s *Section) fill(lines []string) (err error) {
	switch {
	case s.Path == "":
		return errors.New("the path is missing")
	case s.Op == Add:
		s.Body, err = content(lines)
	case s.Op == Update:
		s.Body = strings.Join(lines, "\n")
		var hunks []Hunk
		if hunks, err = Hunks(s.Body); err == nil && len(hunks) == 0 && s.MoveTo == "" {
			return errors.New(`no line starts with "+" or "-", so nothing would change`)
		}
	case len(lines) > 0 && !strings.ContainsAny(lines[0], "-@"): // Some models repeat what they delete.
		return errors.New("a deletion takes no lines")
	}
	return err
}

// content gives the text of an added file.
func content(lines []string) (string, error) {
	var text strings.Builder
	for i, line := range lines {
		switch {
		case line == endOfFile, i == 0 && strings.HasPrefix(line, "@@"):
		case strings.HasPrefix(line, `\ No newline`) && i == len(lines)-1:
			return strings.TrimSuffix(text.String(), "\n"), nil
		case line == "" || line[0] == '+':
			text.WriteString(strings.TrimPrefix(line, "+") + "\n")
		default:
			return "", fmt.Errorf(`each line of a new file must start with "+", and %.80q does not`, line)
		}
	}
	return text.String(), nil
}
