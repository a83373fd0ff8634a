package files

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// refuseSlips refuses a new text in which a model has plainly written something other than the file's content.
func refuseSlips(name, before, after string) error {
	removed, added := changedStretch(before, after)
	if remark := standIn(removed, added, examplesIn(name, after)); remark != "" {
		return fmt.Errorf("the text for %s has %q in place of lines that would be lost, so nothing was written; "+
			"give those lines in full, or edit only what changes. If the remark is meant, add it in an edit that removes nothing", name, remark)
	}
	if tag := strayTag(removed, added, after); tag != "" {
		return fmt.Errorf("the text for %s has a %s that closes nothing and looks like the markup of your call, so nothing was written; "+
			"leave it out, or use bash if it is meant", name, tag)
	}
	if hasEscapedEndings(name, after) && !hasEscapedEndings(name, before) {
		return fmt.Errorf("the text for %s is one line with a backslash and an n where its lines should end, so nothing was written; "+
			"send real line ends, or use bash if it is meant", name)
	}
	return nil
}

// changedStretch gives two texts without the lines that they both start and end with.
func changedStretch(before, after string) (removed, added string) {
	head := 0
	for head < min(len(before), len(after)) && before[head] == after[head] {
		head++
	}
	head = strings.LastIndexByte(before[:head], '\n') + 1
	before, after = before[head:], after[head:]

	tail := 0
	for tail < min(len(before), len(after)) && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	_, shared, _ := strings.Cut(before[len(before)-tail:], "\n")
	return before[:len(before)-len(shared)], after[:len(after)-len(shared)]
}

// lostLines counts the lines of before, other than blank ones, that after does not have with any indentation.
func lostLines(before, after string) (lost int) {
	kept := map[string]bool{"": true}
	for line := range strings.Lines(after) {
		kept[strings.TrimSpace(line)] = true
	}
	for line := range strings.Lines(before) {
		if !kept[strings.TrimSpace(line)] {
			lost++
		}
	}
	return lost
}

// standIn finds a new remark, such as "// ... rest of the code", that takes the place of several lines.
// It passes over the lines of examples.
func standIn(removed, added, examples string) string {
	const fewestLost = 3
	if strings.Count(removed, "\n") < fewestLost-1 {
		return ""
	}
	for line := range strings.Lines(added) {
		line = strings.TrimSpace(line)
		if !isStandIn(line) || strings.Contains(removed, line) || strings.Contains(examples, line) {
			continue
		}
		if lostLines(removed, added) < fewestLost {
			break
		}
		return line
	}
	return ""
}

// examplesIn gives the fenced code of a Markdown text, where an author may well leave the rest out.
func examplesIn(name, text string) string {
	if ext := strings.ToLower(filepath.Ext(name)); ext != ".md" && ext != ".mdx" {
		return ""
	}
	var examples strings.Builder
	for i, piece := range strings.Split(text, "```") {
		if isFenced := i%2 == 1; isFenced {
			examples.WriteString(piece)
		}
	}
	return examples.String()
}

// A remark that stands for code is made of these words.
var (
	restWords = []string{"rest", "existing", "remaining", "previous", "other", "original"}
	codeWords = []string{
		"code", "implementation", "implementations", "logic", "method", "methods", "function", "functions", "file", "content", "contents",
		"imports", "fields", "tests", "class", "component", "document", "sections", "lines", "properties", "styles", "config",
	}
	sameWords = []string{"unchanged", "no changes", "the same", "as before", "omitted"}
)

func isStandIn(line string) bool {
	const longest = 120
	if line == "" || len(line) > longest {
		return false
	}
	isComment := strings.ContainsAny(line[:1], "/#;%") || strings.HasPrefix(line, "--") || strings.HasPrefix(line, "<!--") || strings.HasPrefix(line, "{/*")
	// In code, as in "[...rest, other]" or "...unchanged", dots spread a value.
	opensAside := strings.ContainsAny(line[:1], "([.") || strings.HasPrefix(line, "…")
	isAside := opensAside && strings.Contains(line, " ") && !strings.ContainsAny(line, `,;={"'`)
	if !isComment && !isAside {
		return false
	}
	remark := strings.ToLower(strings.Trim(strings.ReplaceAll(line, "…", "..."), "/#;%-<!>{}*()[] \t"))
	words := strings.FieldsFunc(remark, func(r rune) bool { return !unicode.IsLetter(r) })
	if len(words) == 0 {
		return false
	}
	namesCode := slices.Contains(restWords, words[0]) && slices.ContainsFunc(words, func(word string) bool { return slices.Contains(codeWords, word) })
	saysSame := slices.ContainsFunc(sameWords, func(phrase string) bool { return strings.Contains(remark, phrase) })
	if strings.HasPrefix(remark, "...") || strings.HasSuffix(remark, "...") {
		return namesCode || saysSame
	}
	isBare := words[0] == "rest" && len(words) <= 5
	// A sentence that goes on, as "Other fields are omitted when empty" does, says something about the code.
	sentence := strings.TrimSuffix(strings.TrimRight(remark, ". "), " for brevity")
	endsSame := slices.ContainsFunc(sameWords, func(phrase string) bool { return strings.HasSuffix(sentence, phrase) })
	return namesCode && (endsSame || isBare)
}

// callTags are the elements in which models write calls and the arguments of the file tools.
var callTags = []string{"content", "new_text", "new_string", "parameter", "invoke", "function", "function_calls", "tool_call", "arg_value"}

// strayTag finds a new closing tag of a call's markup that ends a line, and that nothing in the file opens.
func strayTag(removed, added, file string) string {
	if !strings.Contains(added, "</") {
		return ""
	}
	added = unix(added) + "\n"
	for _, name := range callTags {
		tag := "</" + name + ">"
		isNew := strings.Contains(added, tag+"\n") && strings.Count(added, tag) > strings.Count(removed, tag)
		if !isNew {
			continue
		}
		// The markup that leaks after a closing tag may open the next argument.
		earlier := file[:strings.LastIndex(file, tag)+len(tag)]
		if strings.Count(earlier, tag) > strings.Count(earlier, "<"+name) {
			return tag
		}
	}
	return ""
}

// linedFormats are the formats in which a backslash and an n outside quotes mean nothing.
var linedFormats = []string{
	".md", ".txt", ".py", ".js", ".jsx", ".ts", ".tsx", ".go", ".rs", ".java", ".kt", ".c", ".h", ".cpp", ".cs", ".rb", ".php", ".swift",
	".sh", ".sql", ".html", ".css", ".xml", ".json", ".yaml", ".yml", ".toml", ".csv",
}

// hasEscapedEndings reports whether a file's text is one line that was escaped once too often.
func hasEscapedEndings(name, text string) bool {
	isOneLine := !strings.Contains(strings.TrimRight(text, "\r\n"), "\n")
	if !isOneLine || !slices.Contains(linedFormats, strings.ToLower(filepath.Ext(name))) {
		return false
	}
	startsWithComment := strings.HasPrefix(text, "#!") || strings.HasPrefix(text, "//")
	var quote byte
	endings := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
			if quote == 0 && strings.HasPrefix(text[i:], "n") {
				endings++
			}
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\'' || c == '`'):
			quote = c
		case quote == 0 && c == ':' && endsInDriveLetter(text[:i]):
			return false // The colon starts a Windows path, such as C:\new\notes.
		case quote == 0 && c == '/' && endings == 0 && !startsWithComment:
			return false // The slash may open a regular expression, after which quotes cannot be followed.
		}
	}
	return endings >= 2
}

// endsInDriveLetter reports whether a text ends in a capital letter that stands alone.
func endsInDriveLetter(text string) bool {
	end := text[max(0, len(text)-2):]
	word := end[strings.LastIndexAny(end, " =,")+1:]
	return len(word) == 1 && unicode.IsUpper(rune(word[0]))
}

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
	had := map[string]bool{}
	for line := range strings.SplitSeq(unix(before), "\n") {
		had[line] = true
	}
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
			numbered++
			if numbered == 1 {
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
