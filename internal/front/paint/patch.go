package paint

import (
	"strconv"
	"strings"
)

// A patchFile is one file's part of a diff. Text before the first file has no name.
type patchFile struct {
	name  string
	notes []string // A note is a word such as "new" or "binary".
	lines []patchLine
}

type patchLine struct {
	sign   byte // sign is one of "+- \", or '@' between hunks, or 0 for any other text.
	number int  // number counts in the old file for a removed line, else in the new file. It is 0 if unknown.
	text   string
}

type patchParser struct {
	files []*patchFile
	file  *patchFile

	old, new side
	gitHead  bool // The parser is between "diff --git" and the first hunk.
	binary   bool // The parser is in the data of a binary patch.
	lost     bool // Some of the hunk was left out, so its numbers are unknown.
}

// A side is the next line's number in one version, and how many lines the hunk has left.
type side struct{ next, left int }

func (s *side) take() (number int) {
	s.next++
	s.left--
	return s.next - 1
}

func parsePatch(patch string) []*patchFile {
	var p patchParser
	if patch == "" {
		return nil
	}
	lines := strings.Split(strings.TrimSuffix(patch, "\n"), "\n")
	for i := 0; i < len(lines); i++ {
		line := lines[i]
		inHunk := p.old.left > 0 || p.new.left > 0
		switch {
		case strings.HasPrefix(line, "diff --git "):
			p.begin(gitName(line[len("diff --git "):]))
			p.gitHead = true
		case p.binary && isBinaryData(line):
		case !inHunk && strings.HasPrefix(line, "--- ") && i+1 < len(lines) && strings.HasPrefix(lines[i+1], "+++ "):
			p.names(fileName(line[4:]), fileName(lines[i+1][4:]))
			i++
		case p.gitHead && p.note(line), p.hunk(line):
		default:
			p.content(line, inHunk)
		}
	}
	return p.files
}

func (p *patchParser) begin(name string) {
	f := &patchFile{name: name}
	*p = patchParser{files: append(p.files, f), file: f}
}

func (p *patchParser) add(l patchLine) {
	if p.file == nil {
		p.begin("")
	}
	p.file.lines = append(p.file.lines, l)
}

func (p *patchParser) names(from, to string) {
	switch {
	case p.gitHead:
	case from == "/dev/null":
		p.begin(to)
		p.file.notes = []string{"new"}
	case to == "/dev/null":
		p.begin(from)
		p.file.notes = []string{"deleted"}
	case strings.HasPrefix(from, "a/") && strings.HasPrefix(to, "b/"):
		p.begin(to[2:])
	case from != to:
		p.begin(to)
		p.file.notes = []string{"rename from " + from}
	default:
		p.begin(to)
	}
}

// isBinaryData recognises "literal 12", "delta 12" and base 85, which has no spaces.
func isBinaryData(line string) bool {
	kind, size, spaced := strings.Cut(line, " ")
	return !spaced || (kind == "literal" || kind == "delta") && only(size, "0123456789")
}

// gitName takes the second of `a/x b/x`, either of which may be quoted.
func gitName(names string) string {
	at := strings.LastIndex(names, ` "b/`)
	if half := len(names) / 2; at < 0 && strings.HasPrefix(names[half:], " b/") {
		at = half
	} else if at < 0 {
		at = strings.LastIndex(names, " b/")
	}
	return strings.TrimPrefix(fileName(names[at+1:]), "b/")
}

func fileName(text string) string {
	text, _, _ = strings.Cut(strings.TrimSuffix(text, "\r"), "\t")
	if name, err := strconv.Unquote(text); err == nil && text[0] == '"' {
		return name
	}
	return text
}

// note takes a line of git's extended header.
func (p *patchParser) note(line string) bool {
	note := ""
	switch has := func(prefix string) bool { return strings.HasPrefix(line, prefix) }; {
	case has("index "), has("similarity index "), has("rename to "), has("copy to "):
		return true
	case line == "new file mode 100644":
		note = "new"
	case line == "new file mode 100755":
		note = "new, executable"
	case line == "new file mode 120000":
		note = "new link"
	case has("deleted file mode "):
		note = "deleted"
	case has("GIT binary patch"), has("Binary files "):
		note, p.binary = "binary", has("GIT")
	case has("old mode "), has("new mode "), has("new file mode "), has("rename from "), has("copy from "):
		note = line
	default:
		return false
	}
	p.file.notes = append(p.file.notes, note)
	return true
}

// hunk takes a line such as "@@ -1,3 +1,4 @@ func main".
func (p *patchParser) hunk(line string) bool {
	if !strings.HasPrefix(line, "@@ -") {
		return false
	}
	ranges, context, closed := strings.Cut(line[4:], " @@")
	from, to, _ := strings.Cut(ranges, " +")
	old, oldOK := parseSide(from)
	now, nowOK := parseSide(to)
	if !closed || !oldOK || !nowOK {
		return false
	}
	if p.file == nil {
		p.begin("")
	} else if len(p.file.lines) > 0 {
		p.add(patchLine{sign: '@', text: strings.TrimSpace(context)})
	}
	p.old, p.new, p.gitHead, p.lost = old, now, false, false
	return true
}

func parseSide(text string) (side, bool) {
	start, count, ok := strings.Cut(text, ",")
	if !ok {
		count = "1"
	}
	next, err1 := strconv.ParseUint(start, 10, 31)
	left, err2 := strconv.ParseUint(count, 10, 31)
	return side{int(next), int(left)}, err1 == nil && err2 == nil
}

func (p *patchParser) content(line string, inHunk bool) {
	if line == "" && inHunk && !p.lost {
		line = " " // An editor may have trimmed the space.
	}
	switch {
	case strings.HasPrefix(line, `\ `):
		p.add(patchLine{sign: '\\', text: line[2:]})
	case !inHunk || line == "" || !strings.Contains("+- ", line[:1]):
		p.add(patchLine{text: line})
		p.lost = true
	default:
		l := patchLine{sign: line[0], text: line[1:]}
		if l.sign != '+' {
			l.number = p.old.take()
		}
		if l.sign != '-' {
			l.number = p.new.take()
		}
		if p.lost {
			l.number = 0
		}
		p.add(l)
	}
}
