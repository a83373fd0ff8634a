package files

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// refuseCutLines refuses a new text that has a line as read or grep cut it, the note that ends a page, or the gap in long output.
func refuseCutLines(name, before, after string) error {
	lines := strings.TrimRight(after, "\r\n")
	last := lines[strings.LastIndexByte(lines, '\n')+1:]
	isNote := strings.HasPrefix(last, "[Lines ") && (strings.Contains(last, ". Continue with offset=") || strings.Contains(last, " were cut at "))
	if isNote && !strings.Contains(before, last) {
		return fmt.Errorf("the text for %s ends in a note that read adds to a file that was not seen whole, so nothing was written; change the file with edit, or copy it with bash", name)
	}
	if gap := outputGap(after); gap != "" && !strings.Contains(before, gap) {
		return fmt.Errorf("the text for %s has %q, which stands for the middle of some long output, so nothing was written; copy the whole with bash", name, gap)
	}
	if !strings.Contains(after, cutMark) {
		return nil
	}
	had := lineSet(before)
	for line := range strings.SplitSeq(unix(after), "\n") {
		if !had[line] && isCutLine(line, before) {
			return fmt.Errorf("the text for %s has a long line that was not seen whole, with the %s where read or grep cut it, so nothing was written; "+
				"change a part of the line with edit, or copy it with bash", name, cutMark)
		}
	}
	return nil
}

// outputGap finds the line that a result has in place of the middle of long output. A short text only quotes one.
func outputGap(text string) string {
	const shortest, ending = 4 << 10, " bytes omitted ...]"
	if len(text) < shortest || !strings.Contains(text, ending) {
		return ""
	}
	for line := range strings.SplitSeq(unix(text), "\n") {
		if strings.HasPrefix(line, "[... ") && strings.HasSuffix(line, ending) {
			return line
		}
	}
	return ""
}

// isCutLine tells the tools' mark from an author's by the length of the line, or by the text that goes on in the file.
func isCutLine(line, file string) bool {
	const (
		leeway = 100 // The model may have changed the line a little.
		probe  = 60
	)
	kept, cutAtEnd := strings.CutSuffix(line, cutMark)
	kept, cutAtStart := strings.CutPrefix(kept, cutMark)
	switch {
	case !cutAtEnd && !cutAtStart || len(kept) < maxMatchBytes-2*leeway:
		return false
	case cutAtEnd && len(kept) > maxLineBytes-leeway && len(kept) < maxLineBytes+leeway:
		return true
	case cutAtEnd:
		_, rest, found := strings.Cut(file, kept[len(kept)-probe:])
		return found && rest != "" && !strings.HasPrefix(rest, cutMark) && !strings.ContainsAny(rest[:1], "\r\n")
	}
	rest, _, found := strings.Cut(file, kept[:probe])
	return found && rest != "" && !strings.HasSuffix(rest, cutMark) && !strings.HasSuffix(rest, "\n")
}

func lineSet(text string) map[string]bool {
	set := map[string]bool{}
	for line := range strings.SplitSeq(unix(text), "\n") {
		set[line] = true
	}
	return set
}

// refuseLineNumbers refuses a new text whose lines still have the numbers that read puts before them.
func refuseLineNumbers(name, before, after string) error {
	ext := strings.ToLower(filepath.Ext(name))
	if ext == ".tsv" || ext == ".tab" {
		return nil
	}
	first, numbered, inPlace := numberedLines(after)
	if numbered == 0 {
		return nil
	}
	if _, already, _ := numberedLines(before); already > 0 {
		return nil
	}
	// In a file of data, a first column may count the rows. There the numbers must come with the file's own lines.
	mayBeData := slices.Contains([]string{"", ".txt", ".csv", ".dat", ".data", ".in", ".out", ".log", ".golden", ".expected", ".bed", ".conll", ".conllu"}, ext)
	isWholePage := numbered > 1 && numbered == lineCount(after)
	if !mayBeData && (inPlace || isWholePage) || repeatsLines(before, after) {
		return fmt.Errorf("the text for %s has the line numbers that read adds, as in %.40q, so nothing was written; leave them out, or use bash if they are meant", name, first)
	}
	return nil
}

// cutNumber splits a line as read shows it.
func cutNumber(line string) (number int, rest string, ok bool) {
	if line == "" || line[0] < '1' || line[0] > '9' {
		return 0, "", false
	}
	digits, rest, ok := strings.Cut(line, "\t")
	number, err := strconv.Atoi(digits)
	return number, rest, ok && err == nil
}

// numberedLines counts the lines that start with a number and a tab, and reports whether any has its own number.
func numberedLines(text string) (first string, numbered int, inPlace bool) {
	at := 0
	for line := range strings.Lines(text) {
		at++
		if number, _, ok := cutNumber(line); ok {
			if numbered++; numbered == 1 {
				first = strings.TrimRight(line, "\r\n")
			}
			inPlace = inPlace || number == at
		}
	}
	return first, numbered, inPlace
}

// repeatsLines reports whether after has a line of before behind its number there.
func repeatsLines(before, after string) bool {
	old := strings.Split(unix(before), "\n")
	for line := range strings.SplitSeq(unix(after), "\n") {
		if number, rest, ok := cutNumber(line); ok && rest != "" && number <= len(old) && old[number-1] == rest {
			return true
		}
	}
	return false
}
