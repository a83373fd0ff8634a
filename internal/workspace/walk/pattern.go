package walk

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// pattern is one line of an ignore file.
type pattern struct {
	glob string // glob is in doublestar's syntax.

	// Every match has this prefix and suffix, which rule out most paths cheaply.
	prefix, suffix string

	negated  bool
	dirOnly  bool
	anchored bool // The pattern matches the path from the ignore file's folder, and not the name.
}

// parsePattern reads a line of an ignore file. It reports false for a line that can match nothing.
func parsePattern(line string) (p pattern, ok bool) {
	if strings.HasPrefix(line, "#") {
		return p, false
	}
	line = trimUnescapedSpaces(line)
	line, p.negated = strings.CutPrefix(line, "!")
	line, p.dirOnly = strings.CutSuffix(line, "/")
	p.anchored = strings.Contains(line, "/")
	line = strings.TrimPrefix(line, "/")

	p.prefix = line
	if i := strings.IndexAny(line, `*?[\`); i >= 0 {
		// "**/a" matches "a", so the slash is no part of the suffix.
		p.prefix, p.suffix = line[:i], line[strings.LastIndexAny(line, `*?]\/`)+1:]
	}
	p.glob, ok = translate(line)
	return p, ok && line != "" && !strings.HasSuffix(line, "/")
}

func (p *pattern) match(rel, name string, isDir bool) bool {
	if p.anchored {
		name = rel
	}
	return (isDir || !p.dirOnly) && strings.HasSuffix(name, p.suffix) && strings.HasPrefix(name, p.prefix) &&
		doublestar.MatchUnvalidated(p.glob, name)
}

func trimUnescapedSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}

// translate rewrites git's syntax as doublestar's. In git, braces are plain
// characters, "a/**" does not match "a", and any run of stars counts as one or two.
func translate(s string) (string, bool) {
	var glob strings.Builder
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
			if i == len(s) {
				return "", false
			}
			glob.WriteString(s[i-1 : i+1])
		case '{', '}':
			glob.WriteString(`\` + s[i:i+1])
		case '[':
			class, rest, ok := translateClass(s[i+1:])
			if !ok {
				return "", false
			}
			glob.WriteString(class)
			i = len(s) - len(rest) - 1
		case '*':
			rest := strings.TrimLeft(s[i:], "*")
			deep := strings.HasPrefix(s[i:], "**") && (i == 0 || s[i-1] == '/')
			switch {
			case deep && rest == "":
				glob.WriteString("**/?*")
			case deep && rest[0] == '/':
				glob.WriteString("**")
			default:
				glob.WriteByte('*')
			}
			i = len(s) - len(rest) - 1
		default:
			glob.WriteByte(s[i])
		}
	}
	return glob.String(), true
}

// translateClass rewrites the class that s begins, after its "[". In git, a
// class may hold named classes, and a negated one does not match a slash.
func translateClass(s string) (class, rest string, ok bool) {
	class, end := "[", "]"
	if strings.HasPrefix(s, "!") || strings.HasPrefix(s, "^") {
		class, end, s = "[!", "/]", s[1:]
	}
	for first := true; s != ""; first = false {
		name, after, closed := strings.Cut(s, ":]")
		switch {
		case s[0] == ']' && !first:
			return class + end, s[1:], true
		case s[0] == '\\' && len(s) > 1:
			class, s = class+s[:2], s[2:]
		case s[0] == ']', s[0] == '-' && (first || strings.HasPrefix(s, "-]")):
			class, s = class+`\`+s[:1], s[1:]
		case closed && strings.HasPrefix(name, "[:"):
			members := namedClass(name[2:])
			if members == "" {
				return "", "", false
			}
			class, s = class+members, after
		default:
			class, s = class+s[:1], s[1:]
		}
	}
	return "", "", false
}

// namedClass returns the members of a POSIX class, less the slash.
func namedClass(name string) string {
	return map[string]string{
		"alnum": "0-9A-Za-z", "alpha": "A-Za-z", "blank": " \t", "cntrl": "\x01-\x1f\x7f",
		"digit": "0-9", "graph": `\!-.0-~`, "lower": "a-z", "print": " -.0-~",
		"punct": "\\!-.:-@[-`{-~", "space": " \t\n\r", "upper": "A-Z", "xdigit": "0-9A-Fa-f",
	}[name]
}

// FilePattern returns a test of whether a pattern in git's syntax matches a
// file, by its path from the folder where the pattern is written.
func FilePattern(line string) func(rel string) bool {
	p, ok := parsePattern(line)
	return func(rel string) bool {
		return ok && !p.negated && p.match(rel, rel[strings.LastIndexByte(rel, '/')+1:], false)
	}
}
